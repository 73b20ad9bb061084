"""Search across the team's work, the list of all tasks, and its export."""
