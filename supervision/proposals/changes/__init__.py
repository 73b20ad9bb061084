"""Makes a proposal's change to the team, and reverses it."""
