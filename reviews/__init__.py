"""Verdicts on outputs, and all that follows from them."""
