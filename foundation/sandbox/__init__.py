"""Runs Python that a model wrote in Monty, an interpreter with no way to the host but the calls we give it."""
