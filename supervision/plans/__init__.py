"""The model plans; code advances the plan."""
