"""Outside agents as workers. They go through the same runs, states and transcripts as the built-in one."""
