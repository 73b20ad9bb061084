"""Keeps one task's personal details out of another's prompt and output."""
