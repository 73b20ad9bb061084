"""`agentrq work`: makes a coding agent or any command a workspace's worker. It needs no Django."""

import asyncio
import logging
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from agentrq.work.agents import AGENTS
from agentrq.work.code.project import Options, Project
from agentrq.work.connection import Address
from agentrq.work.errors import Console, Fatal
from agentrq.work.process import Command
from agentrq.work.worker import Worker


def work(
    url: str,
    command: list[str],
    folder: Path,
    timeout: float,
    concurrency: int,
    agent: str | None,
    acp: bool,
    mode: str,
    in_place: bool,
    **for_worktrees: Any,
) -> int:
    """Work until interrupted, and return the exit status."""
    # The SDKs would print a traceback for each failure that we report in a line.
    for name in ("mcp", "client", "acp"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    console = Console()
    try:
        address = Address.parse(url, os.environ.get("AGENTRQ_TOKEN", ""))
        console = Console(secret=address.token)
        if known := AGENTS.get(agent or ""):
            known.check_installed()
            command = [*known.command, *command]
        checked = Command.checked(command, folder, timeout, secret=address.token)
        checked = replace(checked, speaks_acp=acp or bool(known), agent=known, mode=mode)
        project = (
            None if in_place else Project.around(checked, Options(**for_worktrees), address.url, console)
        )
        asyncio.run(Worker(address, checked, project, concurrency, console).run())
    except Fatal as error:
        print(f"agentrq: {console.printable(str(error))}", file=sys.stderr)
        return 1
    return 0
