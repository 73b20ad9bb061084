"""What a workspace's built-in agent may use. The tools themselves are in `tasks/tools/`."""
