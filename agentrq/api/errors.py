"""The one shape of every error."""

import json

from foundation import limits

PREFIX = "/api/v1"
CODES = {
    400: "bad_request",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    409: "conflict",
    413: "too_large",
    422: "invalid",
    429: "rate_limited",
    500: "server_error",
    503: "unavailable",
}


class ApiError(Exception):
    def __init__(self, status: int, message: str, field: str | None = None, **headers: str) -> None:
        super().__init__(message)
        self.status, self.field = status, field
        self.headers = {name.replace("_", "-"): value for name, value in headers.items()}

    @property
    def body(self) -> bytes:
        error = {"code": CODES[self.status], "message": str(self), "field": self.field}
        return json.dumps({"error": error}).encode()


def too_large() -> ApiError:
    return ApiError(413, f"The body is over the limit of {limits.REQUEST_BYTES:,} bytes.")


def is_api(path: str) -> bool:
    return f"{path}/".startswith(f"{PREFIX}/")
