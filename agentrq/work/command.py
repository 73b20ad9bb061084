"""The command that does the work, checked once at the start."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from agentrq.work.agents import KnownAgent
from agentrq.work.errors import Fatal


@dataclass(frozen=True)
class Command:
    arguments: list[str]
    folder: Path
    timeout: float
    environment: dict[str, str] = field(repr=False)
    speaks_acp: bool = False
    # For one that does: which agent it is, if `--agent` said, and the mode that `--mode` chose.
    agent: KnownAgent | None = None
    mode: str = ""

    @classmethod
    def checked(cls, arguments: list[str], folder: Path, timeout: float, *, secret: str) -> "Command":
        if os.name != "posix":
            raise Fatal("`agentrq work` needs process groups. On Windows, run it in WSL.")
        if not os.access(folder, os.X_OK) or not folder.is_dir():
            raise Fatal(f"There is no folder {folder}, or it cannot be entered.")
        folder = folder.resolve()
        _check_program(arguments[0], folder)
        return cls(arguments, folder, timeout, _environment_without(secret) | {"PWD": str(folder)})


def _check_program(name: str, folder: Path) -> None:
    # The process starts in the folder, so that is where a relative path leads from.
    program = str(folder / name) if "/" in name else name
    if not shutil.which(program):
        raise Fatal(f"The command {program} was not found, or is not executable.")


def _environment_without(secret: str) -> dict[str, str]:
    """Any variable may hold the token, as part of a URL for example."""
    return {
        name: value for name, value in os.environ.items() if name != "AGENTRQ_TOKEN" and secret not in value
    }
