"""Reruns of reviewed tasks under variants."""
