"""What can go wrong, by how far it reaches."""


class Fatal(Exception):
    """No task can be done until a person changes something."""


class Refusal(Exception):
    """The server said no to one call."""


class Failure(Exception):
    """The command gave no result for one task."""
