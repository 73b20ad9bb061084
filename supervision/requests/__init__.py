"""A request from the box to its answer."""
