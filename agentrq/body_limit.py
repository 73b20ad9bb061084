"""Refuses an oversized request as it arrives. Django would first spool all of it to disk."""

from collections.abc import Awaitable, Callable
from typing import Any

from agentrq.api.errors import is_api, too_large
from foundation import limits

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Message, Receive, Send], Awaitable[None]]

TOO_LARGE = (
    f"This request is over the limit of {limits.FORM_BYTES:,} bytes of text "
    f"and {limits.FILE_BYTES_A_MESSAGE:,} of files. Go back and send less."
)


def limit_body(application: Callable[..., Awaitable[None]]) -> Application:
    async def limited(scope: Message, receive: Receive, send: Send) -> None:
        received = 0

        async def counting() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            return {"type": "http.disconnect"} if received > limits.REQUEST_BYTES else message

        await application(scope, counting, send)
        if received > limits.REQUEST_BYTES:
            kind, body = b"text/plain; charset=utf-8", TOO_LARGE.encode()
            if is_api(scope["path"]):
                kind, body = b"application/json", too_large().body
            headers = [(b"content-type", kind)]
            await send({"type": "http.response.start", "status": 413, "headers": headers})
            await send({"type": "http.response.body", "body": body})

    return limited
