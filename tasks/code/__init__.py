"""Code work: a workspace's repository, a task's branch, and the change that an output makes."""
