"""One HTTP call to a model server."""
