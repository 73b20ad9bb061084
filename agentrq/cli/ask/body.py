"""Puts the text, the files and standard input together as the body of a call."""

import base64
import json
import re
from collections.abc import Sequence
from pathlib import Path

from agentrq.cli.ask.server import Exit, Json, Stop
from agentrq.cli.ask.streams import Streams
from foundation import limits
from foundation.text import fence_for, one_line, storable

# Beside a text, longer input is attached, so that the text is not lost in it.
LONGEST_ADDED = 50_000
_MOST_BYTES = limits.FILE_BYTES_A_MESSAGE
_DIFF = re.compile(r"diff --git a/.+? b/(.+)|--- .+\n\+\+\+ (?:b/)?([^\t\n]+)")
_NO_TEXT = 'Say what you need, as in: agentrq ask "Summarise this." --file notes.md, or pipe it in.'


def piped_input(streams: Streams) -> bytes | None:
    return streams.read_input(_MOST_BYTES + 1)


def body_of(text: str, title: str, paths: Sequence[Path], piped: bytes | None, *, is_follow_up: bool) -> Json:
    # By custom, "-" stands for standard input.
    brief = "" if text == "-" else storable(text).strip()
    files = [(path.name, _read(path)) for path in paths]
    if piped is not None:
        if not piped.strip():
            advice = " To send only the text, add --no-stdin." if brief else ""
            raise Stop(Exit.USAGE, f"Standard input is empty, so nothing was submitted.{advice}")
        diff = _DIFF.match(piped[:4000].decode(errors="replace"))
        if diff and not brief:
            title = title or one_line(f"Diff starting with {diff[1] or diff[2]}", limits.TITLE)
        brief = _with_input(
            brief, piped, bool(diff), files, limits.FOLLOW_UP if is_follow_up else limits.BRIEF
        )
    if not brief:
        raise Stop(Exit.USAGE, _NO_TEXT)
    if len(files) > limits.FILES_A_MESSAGE:
        raise Stop(Exit.REFUSED, f"There are {len(files)} files; the limit is {limits.FILES_A_MESSAGE}.")
    if sum(len(content) for _, content in files) > _MOST_BYTES:
        raise Stop(Exit.REFUSED, f"The input and files have more than {_MOST_BYTES // 10**6} MB together.")
    attachments = [{"filename": name, "data": base64.b64encode(data).decode()} for name, data in files]
    return {"brief": brief, "title": title, "attachments": attachments}


def metadata_of(entries: Sequence[str]) -> Json:
    metadata: Json = {}
    for entry in entries:
        name, has_value, value = entry.partition("=")
        if entry.lstrip().startswith("{"):
            try:
                metadata |= json.loads(entry)
                json.dumps(metadata, allow_nan=False)
            except (ValueError, RecursionError) as error:
                raise Stop(Exit.USAGE, f"--metadata is not valid JSON: {error}.") from None
        elif name and has_value:
            metadata[name] = value
        else:
            raise Stop(Exit.USAGE, f"--metadata takes NAME=VALUE or a JSON object, not “{entry}”.")
    return metadata


def _with_input(brief: str, piped: bytes, is_diff: bool, files: list[tuple[str, bytes]], longest: int) -> str:
    """Add standard input to the brief, or else to `files`."""
    text = _as_text(piped)
    if text is not None and not (brief and len(text) > LONGEST_ADDED):
        joined = f"{brief}\n\n{_fenced_diff(text) if is_diff else text}".strip()
        if len(joined) <= longest:
            return joined
    name = "stdin.diff" if is_diff else "stdin" if text is None else "stdin.txt"
    files.append((name, piped))
    return brief or f"The work is in the attached file, {name}."


def _as_text(data: bytes) -> str | None:
    try:
        return None if b"\0" in data else data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return None


def _fenced_diff(diff: str) -> str:
    """Put a diff in a code fence, since Markdown would turn its lines into lists."""
    fence = fence_for(diff)
    return "\n".join([f"{fence}diff", diff.removesuffix("\n"), fence])


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise Stop(Exit.USAGE, f"Cannot read {path} ({error.strerror}).") from None
