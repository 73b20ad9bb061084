"""Sampled review."""
