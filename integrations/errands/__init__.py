"""What schedules and triggers share: a stored description of work, and starting it."""
