"""Makes a task or a request of each row of a file."""
