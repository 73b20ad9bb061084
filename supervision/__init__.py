"""Whatever chooses between workspaces."""
