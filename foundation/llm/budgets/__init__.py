"""Limits on tokens and money, and what calls cost."""
