"""The ways in which a call to a code host fails. Each message is fit to be shown, and holds no token."""


class HostError(Exception):
    pass


class Unavailable(HostError):
    """No usable answer came, so a call with side effects may have had them."""


class RateLimited(HostError):
    def __init__(self, seconds: float) -> None:
        super().__init__("The code host's rate limit has been reached.")
        self.seconds = seconds


class BadToken(HostError):
    """No call can work until an admin mends the repository's settings."""


class Rejected(HostError):
    """The host said no to this one call, and did nothing."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_missing(self) -> bool:
        return self.status in (404, 410)
