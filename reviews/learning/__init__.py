"""What verdicts teach a workspace, and how its lessons fare."""
