"""Comments on an output's lines or passages."""
