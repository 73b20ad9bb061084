"""Runs database work for the MCP endpoints, which live outside Django's request handling."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from foundation.leases import release_connection

T = TypeVar("T")

# Waiting happens on the event loop, so a few threads serve any number of streams.
_pool = ThreadPoolExecutor(16, thread_name_prefix="mcp")


async def in_thread(action: Callable[[], T]) -> T:
    def run() -> T:
        try:
            return action()
        finally:
            release_connection()

    return await asyncio.get_running_loop().run_in_executor(_pool, copy_context().run, run)
