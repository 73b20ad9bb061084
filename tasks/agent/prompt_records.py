"""Keeps exactly what a model was given, as references to the texts in it rather than copies of them."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from foundation import limits
from foundation.llm.client.quirks import without_image_data
from foundation.llm.types import Json
from tasks.files.text import starts_of
from tasks.models import Event, Run
from tasks.privacy.masked_memory import as_given
from workspaces.memory.index import EXAMPLE_TASK_CHARACTERS
from workspaces.memory.models import MemoryVersion

# Shorter texts turn up by chance, and take less room than a reference.
SHORTEST_REFERENCE = 12
# Erasure must reach a short lesson or example too, so it is sought where prompts put one.
_TEXT_PLACE = r"(?<=^- ){0}$|(?<=\n){0}$|(?<=^<task>){0}(?=</task>)"
_OUTPUT_PLACE = r"(?<=^<result>){0}(?=</result>)"
_FILE_PLACE = re.compile(r'^<file name=".*">\n((?s:.+?))(?:\n</file>|\Z)', re.MULTILINE)

# Literal text, or a reference: the name of a source and how many of its characters were used. None is all
# of them, however long the source is after an erasure.
Part = str | tuple[str, int | None]


def pack(body: Json, sources: Mapping[str, str]) -> str:
    body = without_image_data(body)
    starts = [(name, text[:EXAMPLE_TASK_CHARACTERS]) for name, text in sources.items()]
    starts += _starts_of_files(body, sources)
    longest_first = sorted({*sources.items(), *starts}, key=lambda source: (-len(source[1]), source[0]))
    messages = [
        message | {"content": _split(message["content"], longest_first, sources)}
        if message.get("content")
        else message
        for message in body["messages"]
    ]
    return json.dumps(body | {"messages": messages}, ensure_ascii=False)


def unpack(event: Event) -> Json:
    body: Json = json.loads(event.text)
    run = event.task.runs.get(pk=event.data["run"])
    sources = sources_of(
        run, as_given(run.recalled.all(), run.masks, run.mends), event.task.events.select_related("output")
    )
    for message in body["messages"]:
        if parts := message.get("content"):
            message["content"] = "".join(p if isinstance(p, str) else sources[p[0]][: p[1]] for p in parts)
    return body


def sources_of(
    run: Run, recalled: Iterable[MemoryVersion], events: Iterable[Event], *, has_files: bool = True
) -> dict[str, str]:
    task = run.task
    sources = {
        "mission": run.mission.text,
        "title": task.title,
        "brief": task.brief,
        "criteria": task.criteria,
    }
    starts = starts_of(task, limits.FILE_BYTES_A_PROMPT + 1) if has_files else {}
    for stored_id, start in starts.items():
        sources[f"file {stored_id}"] = start
    for version in recalled:
        sources[f"memory {version.id}"] = version.as_told
        sources[f"memory output {version.id}"] = version.output
    for event in events:
        if event.kind != Event.Kind.PROMPT:
            sources[f"event {event.seq}"] = event.output.text if event.output else event.text
    return sources


def _starts_of_files(body: Json, sources: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Find how much of each file the prompt has, which for a long one is only its start."""
    files = {name: text for name, text in sources.items() if name.startswith("file ")}
    for message in body["messages"] if files else ():
        for shown in _FILE_PLACE.findall(message.get("content") or ""):
            yield from ((name, shown) for name, text in files.items() if text.startswith(shown))


def _split(content: str, sources: list[tuple[str, str]], whole: Mapping[str, str]) -> list[Part]:
    parts: list[Part] = [content]
    for name, text in sources:
        if text and text in content:
            reference = (name, None if text == whole[name] else len(text))
            split = _splitter(name, text, is_all=text == content)
            parts = [piece for part in parts for piece in _around(part, split, reference)]
    return parts


def _splitter(name: str, text: str, *, is_all: bool) -> Callable[[str], list[str]]:
    if is_all or len(text) >= SHORTEST_REFERENCE:
        return lambda part: part.split(text)
    if not name.startswith("memory"):
        return lambda part: [part]
    place = _OUTPUT_PLACE if name.startswith("memory output") else _TEXT_PLACE
    return re.compile(place.format(re.escape(text)), re.MULTILINE).split


def _around(part: Part, split: Callable[[str], list[str]], reference: Part) -> list[Part]:
    if not isinstance(part, str):
        return [part]
    pieces: list[Part] = []
    for literal in split(part):
        pieces += [literal, reference]
    return [piece for piece in pieces[:-1] if piece]
