"""Erases a task or a request everywhere."""
