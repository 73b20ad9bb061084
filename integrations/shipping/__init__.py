"""What follows the approval of a change: its push, its pull request, and what people say there."""
