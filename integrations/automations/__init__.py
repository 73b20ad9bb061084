"""Work that starts by itself: on a schedule, or when a trigger fires."""
