"""What asking needs of a server, here or elsewhere. Both answer in the shapes of the REST API."""

from typing import Literal, Protocol

from agentrq.ask.endings import Json

Collection = Literal["tasks", "requests"]


class Unavailable(Exception):
    """Trying again may help."""


class Throttled(Exception):
    def __init__(self, seconds: int) -> None:
        super().__init__(f"The token is over its rate limit. Trying again in {seconds} s.")
        self.seconds = seconds


class Server(Protocol):
    """`seconds` is the longest that the caller can wait for an answer."""

    def submit(self, collection: Collection, body: Json, seconds: float) -> Json:
        """Safe to call again after `Unavailable`."""

    def read(self, collection: Collection, work_id: str, seconds: float) -> Json: ...

    def why_idle(self) -> str:
        """Empty unless it is known that nothing is running to do the work."""
