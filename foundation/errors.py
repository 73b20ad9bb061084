"""The ways in which an operation says no. Each door shows the message as it is."""

from django.core.exceptions import PermissionDenied

from foundation.text import tidy


class Refused(Exception):
    """The input is bad, or the thing is in the wrong state. `field` names the input at fault, if one is."""

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class NotFound(Refused):
    """The same whether the thing does not exist or is in a workspace that the actor cannot see."""


class NotAllowed(PermissionDenied):
    """The actor lacks the right."""


def checked_text(text: str, field: str, limit: int, *, required: bool = True) -> str:
    text = tidy(text)
    if required and not text:
        raise Refused(f"The {field} cannot be empty.", field=field)
    if len(text) > limit:
        raise Refused(f"The {field} has {len(text):,} characters; the limit is {limit:,}.", field=field)
    return text
