"""A task's life: the inbox, the queue, runs and transcripts."""
