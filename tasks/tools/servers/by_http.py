"""Streamable HTTP, with a bound on what is read, and with the status codes that the SDK hides."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import anyio
import httpx2
from mcp.client.streamable_http import streamable_http_client

from foundation import limits
from foundation.public_addresses import public_address
from tasks.tools.servers.targets import Target
from tasks.tools.servers.traffic import Traffic

_HINTS = {
    401: "Check its headers.",
    403: "Check its headers.",
    404: "Check its address, which often ends in /mcp.",
    405: "It must speak streamable HTTP, not the older SSE transport.",
}


@asynccontextmanager
async def http_transport(target: Target, traffic: Traffic) -> AsyncIterator[Any]:
    async with (
        _Http(target, traffic) as http,
        streamable_http_client(
            target.url, http_client=http, max_sse_event_size=limits.SERVER_BYTES_A_CALL
        ) as streams,
    ):
        yield streams


class _Http(httpx2.AsyncClient):
    def __init__(self, target: Target, traffic: Traffic) -> None:
        super().__init__(
            # Compression would get past the count of bytes.
            headers={**target.secrets, "Accept-Encoding": "identity"},
            # The connection has one deadline for the whole call.
            timeout=None,
            transport=None if target.may_be_private else _PublicOnly(),
            event_hooks={"response": [self._watch]},
        )
        self._traffic = traffic

    async def _watch(self, response: httpx2.Response) -> None:
        if response.headers.get("Content-Encoding", "identity") != "identity":
            raise self._traffic.failure("It compressed its answer, though it was asked not to.")
        if response.request.method == "POST" and response.is_error:
            status, is_in_session = response.status_code, "Mcp-Session-Id" in response.request.headers
            hint = "It has ended the session." if status == 404 and is_in_session else _HINTS.get(status, "")
            self._traffic.problem = f"It answered with HTTP {status}. {hint}".strip()
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Counted(response.stream, self._traffic)


class _Counted(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, traffic: Traffic) -> None:
        self._stream, self._traffic = stream, traffic

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for piece in self._stream:
            self._traffic.count(piece)
            yield piece

    async def aclose(self) -> None:
        await self._stream.aclose()


class _PublicOnly(httpx2.AsyncHTTPTransport):
    """Connects to the very address that was checked, so that a second look-up cannot give another."""

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        host = request.url.raw_host.decode()
        address = await anyio.to_thread.run_sync(public_address, host, abandon_on_cancel=True)
        pinned = httpx2.Request(
            request.method,
            request.url.copy_with(host=address),
            headers=request.headers,
            stream=request.stream,
            extensions={**request.extensions, "sni_hostname": host},
        )
        return await super().handle_async_request(pinned)
