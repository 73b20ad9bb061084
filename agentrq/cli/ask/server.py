"""What the command needs of a server, here or elsewhere, and the ways in which it ends."""

import uuid
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal, Protocol

Collection = Literal["tasks", "requests"]
Json = dict[str, Any]


class Unavailable(Exception):
    """The server cannot answer now, and trying again may help."""


class Throttled(Exception):
    def __init__(self, seconds: int) -> None:
        super().__init__(f"The token is over its rate limit. Trying again in {seconds} s.")
        self.seconds = seconds


@dataclass(frozen=True)
class Post:
    # An address of the REST API. Any {id} in it stands for `request_id`.
    route: str
    body: Json
    request_id: str = ""
    key: str = field(default_factory=lambda: str(uuid.uuid4()))


class Server(Protocol):
    """A server, here or elsewhere, that answers as the REST API does within the caller's `seconds`."""

    def post(self, post: Post, seconds: float) -> Json:
        """Send it. It is safe to send the same again after `Unavailable`."""

    def read(self, collection: Collection, work_id: str, seconds: float) -> Json: ...

    def may_review(self, seconds: float) -> bool:
        """Whether the caller may approve plans and outputs."""

    def why_idle(self) -> str:
        """Say why the work cannot start, if it is known that nothing is running to do it."""


class Exit(IntEnum):
    """The ways in which the command ends. docs/cli.md lists them."""

    DONE = 0
    USAGE = 2
    REFUSED = 3
    UNREACHABLE = 4
    REJECTED = 5
    FAILED = 6
    CANCELLED = 7
    TIMED_OUT = 8
    ASKING = 9


class Stop(Exception):
    """Ends the command. `work` is the task or the request as it was last seen, if it was submitted."""

    def __init__(self, exit: Exit, message: str, work: Json | None = None) -> None:
        super().__init__(message)
        self.exit, self.work = exit, work


class Unknown(Stop):
    """The server has no such thing, or the token cannot see it."""

    def __init__(self, message: str) -> None:
        super().__init__(Exit.REFUSED, message)
