"""Exports memory to files, and imports it from them."""
