"""Runs code once, in a process of its own that ends with it."""

import os
import re
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import pydantic_monty as monty

from foundation.errors import Refused
from foundation.files.reader import read_sheets
from foundation.files.tables.numbers import Cell
from foundation.sandbox import limits
from foundation.sandbox.dialect import adapted, as_written
from foundation.sandbox.folder import Folder

_LIMITS: monty.ResourceLimits = {
    "max_feed_duration_secs": limits.SECONDS,
    "max_memory": limits.MEMORY_BYTES,
    "max_suspensions": limits.CALLS_TO_THE_HOST,
}
# Rows cross as lists, and get their keys inside, which is far less to copy. Text is decoded on our side.
_PRELUDE = """
def read_table(name, sheet=None):
    columns, rows = _read_table(str(name), sheet)
    return [dict(zip(columns, row)) for row in rows]
def _opener(plain):
    def open_(file, mode="r", buffering=-1, encoding=None, errors=None, newline=None):
        _name_encoding(encoding)
        return plain(file, mode, newline=newline)
    return open_
def _show(value):
    if value is not None:
        print(repr(value))
"""
_SETUP = (_PRELUDE, "_plain_open = open", "open = _opener(_plain_open)")
_places = threading.Semaphore(limits.AT_ONCE)
MODULES = (
    "base64 bisect collections copy csv dataclasses datetime decimal functools hashlib itertools json math "
    "os pathlib random re statistics time typing unicodedata"
).split()

# What to write instead, after an error that ordinary Python would not have given. The first match is used.
_ADVICE = {
    r"No module named '(pandas|polars|openpyxl|xlrd)": "Use read_table(name), and plain lists and dicts.",
    r"No module named '(matplotlib|seaborn|plotly|PIL)": "For a chart, write SVG text to a .svg file.",
    r"No module named": f"You can import only these: {', '.join(MODULES)}.",
    r"attribute 'isocalendar'": "Use strftime('%G-W%V') for the ISO week.",
    r"'statistics'": "It has mean, median, mode, stdev, variance and quantiles. Calculate the rest yourself.",
    r"the 'del' statement": "Use pop().",
    r"print\(\) 'file' argument": "Use file.write().",
    r"'list' object is not an iterator": "Generator expressions, map and zip give lists here. Use iter().",
    r"^AttributeError: (type object )?'(dict|list|set|str)'": (
        "If Python has that method, call it inside a lambda: here it cannot be passed on."
    ),
    r"(write|read)_text\(\) takes|'encoding' argument": "Use open(name, mode, encoding=...).",
    r"^NameError": "Each call starts afresh: only files outside /tmp are left from earlier ones.",
}


@dataclass
class Outcome:
    printed: list[str] = field(default_factory=list)
    characters: int = 0
    # What was assumed in reading a table.
    notes: dict[str, None] = field(default_factory=dict)
    error: str = ""
    # Empty after an error.
    files: dict[str, bytes] = field(default_factory=dict)

    def print(self, stream: str, text: str) -> None:
        if (room := limits.PRINTED_CHARACTERS - self.characters) > 0:
            self.printed.append(text[:room])
        self.characters += len(text)

    @property
    def is_cut(self) -> bool:
        return self.characters > limits.PRINTED_CHARACTERS


def run_code(
    code: str, given: Mapping[str, Callable[[], bytes]], own: Mapping[str, bytes], stop: threading.Event
) -> Outcome:
    outcome, folder = Outcome(), Folder(given, own)
    with _place(stop), _session() as session, _watched(session, stop):
        try:
            for part in _SETUP:
                session.feed_run(part)
            session.feed_run(
                adapted(code),
                os=folder,
                print_callback=outcome.print,
                external_lookup={
                    "_read_table": lambda name, sheet: _read_table(folder, name, sheet, outcome),
                    "_name_encoding": folder.name_encoding,
                },
            )
            outcome.files = folder.written()
        except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
            outcome.error = _explained(error.display("traceback"), code, folder)
        except monty.MontyError:
            outcome.error = "The code was stopped: it took too much time or memory."
        except OSError as error:
            outcome.error = f"Its files could not be written: {error.strerror}."
    return outcome


@contextmanager
def _place(stop: threading.Event) -> Iterator[None]:
    while not _places.acquire(timeout=0.2):
        if stop.is_set():
            raise Refused("The work was stopped.")
    try:
        yield
    finally:
        _places.release()


@contextmanager
def _session() -> Iterator[monty.MontySession]:
    pool = monty.Monty(
        min_processes=0,
        max_processes=1,
        request_timeout=limits.SECONDS_IN_ALL,
        execution_clock="cpu" if sys.platform == "linux" else "wall",
    )
    with pool, pool.checkout(limits=_LIMITS, os_policy={"sleep": "zero"}) as session:
        yield session


@contextmanager
def _watched(session: monty.MontySession, stop: threading.Event) -> Iterator[None]:
    """Kill the code on a stop or at the deadline. Monty's clocks stand still during a call to the host."""
    ended, pid, deadline = threading.Event(), session.worker_pid, time.monotonic() + limits.SECONDS_IN_ALL

    def watch() -> None:
        while not ended.wait(0.1):
            if pid and (stop.is_set() or time.monotonic() > deadline):
                with suppress(OSError):
                    os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))
                return

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()


def _explained(traceback: str, code: str, folder: Folder) -> str:
    error = as_written(traceback, code, len(_SETUP))[-3000:]
    last_line = error.rpartition("\n")[2]
    advice = next((text for pattern, text in _ADVICE.items() if re.search(pattern, last_line)), "")
    if last_line.startswith("FileNotFoundError"):
        advice = f"The files are: {folder.listing() or 'none'}."
    return f"{error}\n{advice}".rstrip()


def _read_table(
    folder: Folder, name: str, wanted: object, outcome: Outcome
) -> tuple[list[str], list[list[Cell]]]:
    try:
        sheets = read_sheets(name, folder.content_of(name))
    except Refused as refusal:
        raise ValueError(str(refusal)) from None
    names = [sheet.name for sheet in sheets]
    if isinstance(wanted, int) and 0 <= wanted < len(names):
        wanted = names[wanted]
    if wanted is None:
        # Not a cover sheet, if another has a table.
        wanted = next((each.name for each in sheets if each.is_table), names[0])
        if others := [repr(other) for other in names if other != wanted]:
            outcome.notes[f"{name}: Read the sheet {wanted!r}. The others: {', '.join(others)}."] = None
    elif not (isinstance(wanted, str) and wanted in names):
        raise ValueError(
            f"{name} has no such sheet. It has: {', '.join(map(repr, filter(None, names))) or 'none'}."
        )
    sheet = sheets[names.index(wanted)]
    outcome.notes |= dict.fromkeys(f"{name}: {note}" for note in sheet.notes)
    return sheet.columns, sheet.rows
