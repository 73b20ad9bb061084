"""Runs database work for the MCP endpoints, which live outside Django's request handling."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from foundation.database.leases import release_connection

T = TypeVar("T")

# Waiting happens on the event loop, so a few threads serve any number of streams.
_pool = ThreadPoolExecutor(16, thread_name_prefix="mcp")
# For work that goes one at a time anyway, and would otherwise hold every thread while it waits.
_queue = ThreadPoolExecutor(1, thread_name_prefix="mcp-queue")


async def in_thread(action: Callable[[], T], *, is_queued: bool = False) -> T:
    def run() -> T:
        try:
            return action()
        finally:
            release_connection()

    pool = _queue if is_queued else _pool
    result = asyncio.get_running_loop().run_in_executor(pool, copy_context().run, run)
    # A caller that gives up waiting is told that the work goes on, so it keeps its place.
    return await (asyncio.shield(result) if is_queued else result)
