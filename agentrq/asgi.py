"""The ASGI application: /mcp goes to the MCP endpoint, and all else to Django."""

import asyncio
import os
from importlib import import_module

from django.conf import settings
from django.core.asgi import get_asgi_application

from agentrq.http import Message, OneThreadHandler, Receive, Send, limit_body, observed

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "agentrq.settings")
_files = limit_body(get_asgi_application())
_pages = limit_body(OneThreadHandler())


@observed
async def application(scope: Message, receive: Receive, send: Send) -> None:
    if scope["type"] == "http" and f"{scope['path']}/".startswith("/mcp/"):
        # The SDK takes a second to import, which a start need not wait for.
        mcp = await asyncio.to_thread(import_module, "agentrq.mcp.endpoint")
        await mcp.endpoint(scope, receive, send)
    elif scope["type"] != "http" or scope["path"].startswith(settings.STATIC_URL):
        await _files(scope, receive, send)
    else:
        await _pages(scope, receive, send)
