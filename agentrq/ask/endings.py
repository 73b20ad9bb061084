"""The ways in which the command ends. docs/cli.md lists them."""

from enum import IntEnum
from typing import Any

Json = dict[str, Any]


class Exit(IntEnum):
    DONE = 0
    USAGE = 2
    REFUSED = 3
    UNREACHABLE = 4
    REJECTED = 5
    FAILED = 6
    CANCELLED = 7
    TIMED_OUT = 8


class Stop(Exception):
    """`work` is the task or the request as it was last seen, if it was submitted."""

    def __init__(self, exit: Exit, message: str, work: Json | None = None) -> None:
        super().__init__(message)
        self.exit, self.work = exit, work
