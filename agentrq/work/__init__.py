"""`agentrq work`: makes any command a workspace's worker. It is a plain MCP client, and needs no Django."""

import asyncio
import logging
import os
import sys
from pathlib import Path

from agentrq.work.address import Address
from agentrq.work.command import Command
from agentrq.work.console import Console
from agentrq.work.errors import Fatal
from agentrq.work.worker import Worker


def work(url: str, command: list[str], folder: Path, timeout: float, concurrency: int) -> int:
    """Works until it is interrupted, and returns the exit status."""
    # The SDK would print a traceback for each network failure that we report in a line.
    logging.getLogger("mcp").setLevel(logging.CRITICAL)
    logging.getLogger("client").setLevel(logging.CRITICAL)
    console = Console()
    try:
        address = Address.parse(url, os.environ.get("AGENTRQ_TOKEN", ""))
        console = Console(secret=address.token)
        checked = Command.checked(command, folder, timeout, secret=address.token)
        asyncio.run(Worker(address, checked, concurrency, console).run())
    except Fatal as error:
        print(f"agentrq: {console.printable(str(error))}", file=sys.stderr)
        return 1
    return 0
