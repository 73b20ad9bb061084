"""Finds tables in files, as people really save them."""
