"""Turns a transcript back into chat turns, so that any process can carry a task on."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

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
    Kind.RETRY,
    Kind.UNDO,
)


@dataclass(frozen=True)
class Sent(Message):
    """A message to the worker, which files may have come with."""

    event_id: int = 0


def conversation(events: Iterable[Event], answer_format: AnswerFormat | None) -> list[Message]:
    standing = without_undone(events)
    results = {(e.data["reply"], e.data["call"]): e.text for e in standing if e.kind == Kind.TOOL_RESULT}
    # A reply goes before any message that arrived while the model was writing it.
    standing.sort(key=lambda event: (event.data.get("after", event.seq), event.seq))
    # Only the latest version and the work on it are shown, or each revision would cost more than the last.
    revisions = [at for at, event in enumerate(standing) if event.kind == Kind.REVISION]
    start = revisions[-2] + 1 if len(revisions) > 1 else 0
    turns = _calls_made(standing[:start])
    for at, event in enumerate(standing):
        match event.kind:
            case Kind.MESSAGE:
                text = event.text or ("" if event.data.get("action") else "See the attached files.")
                turns.append(Sent("user", text, event_id=event.id))
            case Kind.REVISION if at < start:
                turns.append(Message("user", render_prompt("worker/earlier_revision", note=event.text)))
            case Kind.OUTPUT | Kind.REPLY | Kind.RETRY if at < start:
                continue
            case Kind.RETRY:
                turns.append(Message("user", event.text))
            case Kind.REVISION:
                request = render_prompt("worker/revision", note=event.text, files=event.data.get("files"))
                turns.append(Message("user", request))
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
    """The worker's last words, and those of the calls in them that have no result yet."""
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


def _calls_made(events: Sequence[Event]) -> list[Message]:
    """So that the worker does not send the same e-mail again."""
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
