"""Runs Python that a model wrote in Monty, whose only way to the host is the calls that we give it."""
