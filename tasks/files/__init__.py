"""The files of tasks and outputs."""
