"""Tells talk about the team from work, and replies to it."""
