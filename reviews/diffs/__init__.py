"""Shows a change as a diff."""
