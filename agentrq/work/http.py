"""The HTTP client under the SDK, which by itself hides status codes and a broken stream of pushes."""

from collections.abc import Callable
from typing import Any

import httpx2

from agentrq.work.address import Address

SESSION_HEADER = "Mcp-Session-Id"
UNAVAILABLE = (429, 502, 503, 504)


class Http(httpx2.AsyncClient):
    def __init__(self, address: Address, on_trouble: Callable[[], None]) -> None:
        super().__init__(
            headers={"Authorization": f"Bearer {address.token}"},
            timeout=httpx2.Timeout(15, write=120, read=300),
            limits=httpx2.Limits(max_connections=None, keepalive_expiry=2),
        )
        self.session_id = ""
        self.problem = ""
        self.is_denied = False
        self._on_trouble = on_trouble

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            response = await super().send(request, **options)
        except httpx2.RequestError as error:
            self._note(str(error) or type(error).__name__)
            raise
        self.session_id = response.headers.get(SESSION_HEADER, self.session_id)
        status = response.status_code
        self.is_denied = self.is_denied or status == 401
        if status in (401, *UNAVAILABLE) or (status >= 400 and not self.session_id):
            await response.aclose()
            self._note(f"HTTP {status} {response.reason_phrase}")
            raise httpx2.RequestError(self.problem)
        return response

    def _note(self, problem: str) -> None:
        self.problem = problem
        self._on_trouble()
