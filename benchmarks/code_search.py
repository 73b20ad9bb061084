"""Compares the built-in agent's search of a repository with `git grep` in a checkout of it.

python -m benchmarks.code_search [FILES]
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import harness  # noqa: F401 (It sets Django up.)

# isort: split
from foundation.accounts.actors import COMMAND_LINE
from foundation.git import Git
from foundation.llm.models import ChatModel
from foundation.llm.types import Json
from tasks.code.mirror import Mirror
from tasks.code.services import connect_repository
from tasks.code.upkeep import fetch_next
from tasks.code.workbench import Workbench
from tasks.services import NewTask, create_task
from tasks.tools.base import ToolContext
from tasks.tools.calls import tools_for
from workspaces.memory.recall import Recall
from workspaces.models import Workspace
from workspaces.services import create_workspace

FILES, LINES, ROUNDS = 50_000, 60, 3
PATTERNS = {
    "A name in one file": "rare_needle",
    "A word that is absent": "nowhere_at_all",
    "A regular expression": r"def \w+_needle\(",
    "Everything": ".",
}


def build(folder: Path, count: int) -> Git:
    """Make a packed repository of made-up code, and check it out."""
    git, draw = Git(folder), random.Random(1)
    words = ["".join(draw.choices("abcdefghijklmnopqrstuvwxyz", k=draw.randint(3, 9))) for _ in range(5_000)]
    lines = ["    {} = {}({}, {})\n".format(*draw.choices(words, k=4)) for _ in range(100_000)]
    stream = ["commit refs/heads/main\ncommitter A <a@example.com> 0 +0000\ndata 0\n"]
    for number in range(count):
        name = "rare_needle" if number == count - 1 else draw.choice(words)
        text = f"def {name}():\n" + "".join(draw.choices(lines, k=LINES))
        path = f"src/{number // 1000:02}/{number // 50 % 20:02}/{number:05}.py"
        stream.append(f"M 100644 inline {path}\ndata {len(text)}\n{text}\n")
    git.run("init", "--initial-branch=main")
    git.run("fast-import", "--quiet", given="".join(stream).encode(), seconds=1800)
    git.run("reset", "--hard", seconds=1800)
    return git


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def grep(git: Git, pattern: str, *tree: str) -> None:
    command = ["git", "-C", str(git.folder), "grep", "-I", "-n", "-P", "-e", pattern, *tree]
    subprocess.run(command, stdout=subprocess.DEVNULL, env={**git.environment, "LC_ALL": "C"}, check=False)


def new_search(workspace: Workspace) -> Callable[[Json], str]:
    """Return the tool of a new task, which reads the commit that was last fetched."""
    bench = Workbench(create_task(workspace, NewTask(brief="Search."), by=COMMAND_LINE))
    context = ToolContext(
        workspace, ChatModel(), threading.Event(), list, print, Recall(), list, workbench=bench
    )
    return next(tool.run for tool in tools_for(context, None) if tool.spec.name == "search_code")


def main(count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        git = build(Path(folder), count)
        size = sum(path.stat().st_size for path in Path(folder, "src").rglob("*.py"))
        print(f"{count:,} files, {size / 1e6:.0f} MB, {git.text('version')}, {os.cpu_count()} cores")
        workspace = create_workspace("Code", mission="Fix the code.", by=COMMAND_LINE)
        repository = connect_repository(workspace, folder, by=COMMAND_LINE)
        print(f"Connecting, in the background: {timed(fetch_next):.1f} s")
        search = new_search(workspace)
        assert "def rare_needle" in search({"pattern": "rare_needle"})
        print(f"Medians of {ROUNDS} rounds, in seconds.\n")
        print("| Pattern | search_code | git grep | git grep in the objects |\n|---|---|---|---|")
        for name, pattern in PATTERNS.items():
            ways = (
                partial(search, {"pattern": pattern}),
                partial(grep, git, pattern),
                partial(grep, git, pattern, "main"),
            )
            # In turns, so that a change of load meets them all.
            rounds = [[timed(way) for way in ways] for _ in range(ROUNDS)]
            print(f"| {name} |", *(f"{statistics.median(each):.2f} |" for each in zip(*rounds, strict=True)))
        tracemalloc.start()
        result = search({"pattern": "."})
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(
            f"\nMatching everything: {len(result):,} characters, and {peak / 1e6:.1f} MB of Python's memory"
        )

        (Path(folder) / "src/new.py").write_text("moved_needle\n")
        git.run("add", "src/new.py")
        git.run("-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "--message", "Move on")
        Mirror(repository).fetch()
        seconds = timed(partial(new_search(workspace), {"pattern": "moved_needle"}))
        print(f"A new task's first search, at another commit: {seconds:.2f} s")
        print("Load averages: {:.1f}, {:.1f}, {:.1f}".format(*os.getloadavg()))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else FILES)
