"""Instructions about the team, as cards that show the exact change and wait for a person to confirm it."""
