"""Work in a git repository: a worktree and a branch for each task, and the change that it hands in."""
