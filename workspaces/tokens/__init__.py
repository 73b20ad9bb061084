"""The tokens and sessions of outside agents."""
