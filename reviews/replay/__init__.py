"""Reruns reviewed tasks under variants, and compares the outputs with the approved ones."""
