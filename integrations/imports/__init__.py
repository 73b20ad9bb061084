"""Makes tasks, requests or examples from the rows of a file."""
