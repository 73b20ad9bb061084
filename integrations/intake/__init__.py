"""Takes in tasks and requests from other programs."""
