"""How alike texts are, with an embedder or by words alone."""
