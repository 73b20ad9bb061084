"""Lessons' checks at work: which apply to a task, and what became of an output under them."""
