"""Files that a workspace keeps for all its tasks, and the search in them."""
