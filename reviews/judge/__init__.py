"""Automatic review by a model."""
