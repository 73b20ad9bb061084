"""What is waiting for a person."""
