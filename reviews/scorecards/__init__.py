"""How each worker is doing."""
