"""Drives a coding agent over the Agent Client Protocol. Only this package imports its SDK."""
