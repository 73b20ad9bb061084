"""Sampled review: a worker with a good record has only some outputs reviewed."""
