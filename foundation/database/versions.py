"""Refuses a save that would undo what somebody else saved since the form was shown.

A version is a digest of each value that a form showed, so nothing has to count changes, and a refusal can
name them. An operation takes a `VersionCheck` and calls it once it holds its lock.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from decimal import Decimal
from hashlib import sha256
from urllib.parse import parse_qsl, urlencode

from django.db.models import Model

from foundation.errors import Refused
from foundation.text import tidy

VersionCheck = Callable[[], None]


class Stale(Refused):
    """Somebody else has saved meanwhile. `version` is the one that the message has now shown."""

    def __init__(self, changes: Collection[str], version: str) -> None:
        super().__init__(
            "Somebody changed this while you were editing, so nothing was saved. "
            f"{' '.join(changes)} What you typed is kept; check it and save again."
        )
        self.version = version


def any_version() -> None:
    """Pass the check for a caller that was shown nothing, such as a program."""


def version_of(values: Mapping[str, object]) -> str:
    return urlencode({name: _digest(value) for name, value in values.items()})


def changed_since(version: str, values: Mapping[str, object]) -> list[str]:
    """Name the values that differ from that version. Those that it lacks are not compared."""
    shown = dict(parse_qsl(version))
    return [name for name, value in values.items() if name in shown and shown[name] != _digest(value)]


def as_posted(value: object) -> list[str]:
    """Write a stored or cleaned value as a browser would send it."""
    match value:
        case None:
            return [""]
        case Model():
            return [str(value.pk)]
        case str():
            return [tidy(value)]
        case float() | Decimal():
            return [f"{Decimal(str(value)).normalize():f}"]
        case Iterable():
            return sorted(text for each in value for text in as_posted(each))
    return [str(value)]


def _digest(value: object) -> str:
    return sha256("\0".join(as_posted(value)).encode()).hexdigest()[:12]
