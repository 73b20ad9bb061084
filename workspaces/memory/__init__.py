"""A workspace's lessons and examples."""
