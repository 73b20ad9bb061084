"""How the workers and the supervisor did in a period. It only reads."""
