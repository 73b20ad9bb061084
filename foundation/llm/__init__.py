"""Models: their catalogue, budgets and calls."""
