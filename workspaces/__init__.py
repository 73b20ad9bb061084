"""A workspace: its mission, settings, members, tokens and memory."""
