"""One review queue shared by several people: who has what, what is overdue, and verdicts in batches."""
