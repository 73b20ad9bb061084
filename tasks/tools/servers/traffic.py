"""What a transport notices, and the SDK would hide."""

from foundation import limits
from tasks.tools.servers.targets import ServerFailed


class Traffic:
    def __init__(self) -> None:
        self.problem = ""
        self._bytes = 0

    def begin_call(self) -> None:
        self.problem, self._bytes = "", 0

    def count(self, received: bytes) -> None:
        self._bytes += len(received)
        if self._bytes > limits.SERVER_BYTES_A_CALL:
            raise self.failure(f"It sent more than {limits.SERVER_BYTES_A_CALL:,} bytes.")

    def failure(self, problem: str) -> ServerFailed:
        self.problem = problem
        return ServerFailed(problem)
