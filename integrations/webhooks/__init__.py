"""Signed webhooks, delivered at least once."""
