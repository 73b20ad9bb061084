"""What can go wrong, by how far it reaches."""


class Fatal(Exception):
    """No task can be done until a person changes something."""


class UsageLimit(Exception):
    """No task can be done for a while: for `seconds`, if the agent said how long."""

    def __init__(self, message: str, seconds: float | None) -> None:
        super().__init__(message)
        self.seconds = seconds


class Refusal(Exception):
    """The server said no to one call."""


class Failure(Exception):
    """The command gave no result for one task."""
