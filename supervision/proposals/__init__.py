"""The supervisor's second loop: it watches all workers, and proposes how the team should change."""
