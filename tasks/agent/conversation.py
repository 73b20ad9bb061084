"""Turns a transcript back into chat turns, and takes our prompt's marks out of what a worker wrote."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from foundation import limits
from foundation.llm.json_text import is_json
from foundation.llm.types import AnswerFormat, Message, ToolCall
from foundation.prompts import render_prompt
from tasks.models import Event

Kind = Event.Kind
SPOKEN = (
    Kind.MESSAGE,
    Kind.REVISION,
    Kind.REPLY,
    Kind.TOOL_RESULT,
    Kind.QUESTION,
    Kind.OUTPUT,
    Kind.TRY,
    Kind.RETRY,
    Kind.UNDO,
)
_REMARKS = ("approach", "assumptions")
# These enclose material in the prompt. Without their attributes, they are ordinary words.
_ENCLOSING = {"file", "passage"}
# Code is matched only so that a mark which it quotes is passed over.
_MARK = re.compile(
    r"^[ \t]*```(?s:.*?)(?:^[ \t]*```|\Z)|`[^`\n]+`"
    r"|(?P<mark>(?P<bold>\*\*)?(?:<|&lt;)(?P<closes>/?)(?P<name>approach|assumptions?|file|passage)"
    r'(?P<attributes> name="[^"\n]*"| file="[^"\n]*" start="\d+"(?: in="[^"\n]*")?)?'
    r" ?(?P<empty>/?)(?:>|&gt;)(?(bold)\*\*))",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True)
class SentMessage(Message):
    """A message to the worker, which files may have come with."""

    event_id: int = 0


@dataclass(frozen=True)
class RevisionRequest(Message):
    """A reviewer's note on the worker's last version."""


@dataclass(frozen=True)
class Postscript(Message):
    """Words for the end of the task's own turn, where a worker starts again without its draft."""


def conversation(
    events: Iterable[Event], answer_format: AnswerFormat | None, briefing: str = ""
) -> list[Message]:
    """Write the turns. `briefing` is said with the latest request for a revision."""
    standing = without_undone(events)
    results = {(e.data["reply"], e.data["call"]): e.text for e in standing if e.kind == Kind.TOOL_RESULT}
    # A reply goes before any message that arrived while the model was writing it.
    standing.sort(key=lambda event: (event.data.get("after", event.seq), event.seq))
    # Only the latest version and the work on it are shown, or each revision would cost more than the last.
    revisions = [at for at, event in enumerate(standing) if event.kind == Kind.REVISION]
    start = revisions[-2] + 1 if len(revisions) > 1 else 0
    turns = _calls_made(standing[:start])
    last_try = _last_try(standing)
    for at, event in enumerate(standing):
        match event.kind:
            case Kind.MESSAGE:
                text = event.text or ("" if event.data.get("action") else "See the attached files.")
                turns.append(SentMessage("user", text, event_id=event.id))
            case Kind.REVISION if at < start:
                turns.append(Message("user", render_prompt("worker/earlier_revision", note=event.text)))
            case Kind.OUTPUT | Kind.REPLY if at < start:
                continue
            case Kind.TRY | Kind.RETRY if event in last_try:
                turns.append(_of_a_try(event, answer_format))
            case Kind.REVISION:
                request = render_prompt("worker/revision", note=event.text, **event.data)
                said = f"{request}\n\n{briefing}" if briefing and at == revisions[-1] else request
                turns.append(RevisionRequest("user", said))
            case Kind.QUESTION:
                turns.append(Message("assistant", event.text))
            case Kind.OUTPUT if event.output and not event.data.get("repeats_reply"):
                text, is_shaped = event.output.text, event.output.is_complete
                turns.append(
                    Message("assistant", answer_format.write(text) if answer_format and is_shaped else text)
                )
            case Kind.REPLY:
                turns += _reply(event, results)
    return [turn for turn in turns if turn.content or turn.tool_calls]


def last_reply(events: Iterable[Event]) -> tuple[Event | None, list[ToolCall]]:
    """Return the worker's last words, and those of the calls in them that have no result yet."""
    standing = without_undone(events)
    own = [event for event in standing if event.kind in (Kind.REPLY, Kind.QUESTION, Kind.OUTPUT)]
    if not own:
        return None, []
    reply = own[-1]
    done = {e.data["call"] for e in standing if e.kind == Kind.TOOL_RESULT and e.data["reply"] == reply.seq}
    return reply, [ToolCall(**call) for call in reply.data.get("calls", ()) if call["id"] not in done]


def without_undone(events: Iterable[Event]) -> list[Event]:
    """Leave out undone verdicts and the work that they led to. What people wrote meanwhile still holds."""
    standing: list[Event] = []
    for event in events:
        if event.kind == Kind.UNDO:
            standing = [
                earlier
                for earlier in standing
                if earlier.seq < event.data["since"] or earlier.kind == Kind.MESSAGE
            ]
        else:
            standing.append(event)
    return standing


def _last_try(events: Sequence[Event]) -> list[Event]:
    """Find the try that went back last since an output, and why it did. Earlier ones would only be copied."""
    start = max((event.seq for event in events if event.kind == Kind.OUTPUT), default=0)
    retries = [event for event in events if event.kind == Kind.RETRY and event.seq > start]
    if not retries:
        return []
    # One for another task's details has no try, and its reason is not said again.
    tries = {event.seq + 1: event for event in events if event.kind == Kind.TRY}
    shown = [event for event in retries if event.seq not in tries or event is retries[-1]]
    last = tries.get(retries[-1].seq)
    return [*shown, last] if last and not retries[-1].data.get("afresh") else shown


def _of_a_try(event: Event, answer_format: AnswerFormat | None) -> Message:
    if event.kind == Kind.RETRY:
        return (Postscript if event.data.get("afresh") else Message)("user", event.text)
    return Message("assistant", answer_format.write(event.text) if answer_format else event.text)


def _calls_made(events: Sequence[Event]) -> list[Message]:
    """List the calls of earlier versions, so that the worker does not send the same e-mail again."""
    counts = Counter(e.data["name"] for e in events if e.kind == Kind.TOOL_RESULT and not e.data["failed"])
    calls = [name if count == 1 else f"{name} ({count} times)" for name, count in counts.items()]
    return [Message("user", render_prompt("worker/earlier_calls", calls=calls))] if calls else []


def _reply(event: Event, results: dict[tuple[int, str], str]) -> list[Message]:
    calls = tuple(ToolCall(**call) for call in event.data.get("calls", ()))
    answers = [
        Message(
            "tool",
            results.get((event.seq, call.id)) or render_prompt("worker/tool_interrupted"),
            tool_call_id=call.id,
        )
        for call in calls
    ]
    return [Message("assistant", event.text, tool_calls=calls, sealed=event.data.get("sealed", "")), *answers]


def split_remarks(text: str, given: Iterable[str] = ()) -> tuple[str, dict[str, str]]:
    """Split an output into its text without our marks, and the worker's approach and assumptions.

    A tag that the texts `given` to the worker use is the work's own, apart from a remark at the very end.
    """
    marks = _marks(text)
    # A cut would break JSON, whose prompt asks for no remarks.
    if not marks or is_json(text):
        return text, {}
    theirs = _own_tags(text, marks, given)
    closing = _closing_remarks(text, marks)
    parts = _parts(text, [mark for mark in marks if _name(mark) not in theirs or mark in closing])
    # A small model may put its whole answer between the marks.
    if not any(part.strip() for name, part in parts if not name):
        longest = max(parts, key=lambda part: len(part[1].strip()))
        parts = [("", part[1]) if part is longest else part for part in parts]
    remarks = {
        name: said[: limits.MESSAGE]
        for name in _REMARKS
        if (said := "\n".join(part.strip() for kind, part in parts if kind == name).strip())
    }
    return _joined([part for name, part in parts if not name]), remarks


def _marks(text: str) -> list[re.Match[str]]:
    return [mark for mark in _MARK.finditer(text) if mark["mark"]]


def _own_tags(text: str, marks: list[re.Match[str]], given: Iterable[str]) -> set[str]:
    """Name the tags that belong to the work, although our prompt has them too."""
    # The results of our own tools come in a bare <file>, or in a <passage>.
    used = {
        _name(mark)
        for each in given
        for mark in _marks(each)
        if _name(mark) in _REMARKS or (_name(mark) == "file" and mark["attributes"])
    }
    is_xml = text[: marks[0].start()].lstrip().startswith("<")
    copied = set() if is_xml else {_name(mark) for mark in marks if mark["attributes"]}
    return used | (_ENCLOSING - copied)


def _name(mark: re.Match[str]) -> str:
    name = mark["name"].lower()
    return "assumptions" if name == "assumption" else name


def _closing_remarks(text: str, marks: list[re.Match[str]]) -> list[re.Match[str]]:
    """Find the marks of the one or two remarks with which the text ends."""
    found: list[re.Match[str]] = []
    end = len(text)
    for closing, opening in zip(marks[:-5:-2], marks[-2:-5:-2], strict=False):
        is_pair = _name(opening) == _name(closing) in _REMARKS and closing["closes"] and not opening["closes"]
        if not is_pair or text[closing.end() : end].strip() or not text[: opening.start()].strip():
            break
        found += [opening, closing]
        end = opening.start()
    return found


def _parts(text: str, marks: list[re.Match[str]]) -> list[tuple[str, str]]:
    """Cut the text at the marks. Each part has the name of its remark, or none if it is output."""
    parts = [("", text[: marks[0].start() if marks else None])]
    for mark, following in zip(marks, [*marks[1:], None], strict=False):
        is_opening = _name(mark) in _REMARKS and not (mark["closes"] or mark["empty"])
        part = text[mark.end() : following.start() if following else None]
        if is_opening and not (following and following["closes"]):
            # Left open, a remark is one paragraph. More than that may be the work, which must not be hidden.
            remark, gap, rest = part.lstrip().partition("\n\n")
            has_begun = len(parts) > 1 or parts[0][1].strip()
            parts += [(_name(mark), remark), ("", gap + rest)] if has_begun else [("", part)]
        else:
            parts.append((_name(mark) if is_opening else "", part))
    return parts


def _joined(parts: list[str]) -> str:
    """Join the parts. Where a mark was, the wider of the gaps around it stays."""
    pieces, gap = [], ""
    for part in parts:
        lead = part[: len(part) - len(part.lstrip())]
        gap = max(gap, lead, key=lambda space: (space.count("\n"), len(space)))
        if words := part.strip():
            pieces += [gap, words]
            gap = part[len(part.rstrip()) :]
    return "".join(pieces).strip()
