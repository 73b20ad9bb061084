"""Finds personal details in text, and masks them."""

# What stands where an erasure has removed text.
ERASED = "[erased]"
