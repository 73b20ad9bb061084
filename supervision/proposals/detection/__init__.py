"""Finds in recent work how the team should change."""
