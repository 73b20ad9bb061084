"""Chooses the worker for a text."""
