"""What an outside agent is told with a task: the same as the built-in agent, as one text."""

from dataclasses import dataclass

from foundation.llm.types import Json, Message
from foundation.prompts import render_prompt, today
from tasks import runs
from tasks.agent.conversation import SPOKEN, conversation
from tasks.agent.prompt_records import pack, sources_of
from tasks.checks.examples import recall_for
from tasks.checks.scope import scope_text
from tasks.lifecycle import append_event
from tasks.models import Event, Run, Task
from tasks.privacy.masked_memory import GivenMemory, as_given, record_given
from workspaces.memory.index import EXAMPLE_TASK_CHARACTERS
from workspaces.memory.models import MemoryVersion
from workspaces.memory.recall import Recall, general_first

TURNS_SHOWN = 12
# A later lesson overrides an earlier one, and a briefing that is read in pages must be the same each time.
_OLDEST_FIRST = ("item__created_at", "id")


@dataclass(frozen=True)
class Briefing:
    task: Task
    # All that goes with the title and the brief: criteria, mission, memory, and the task so far.
    context: str

    @property
    def prompt(self) -> str:
        return render_prompt("outside/prompt", task=self.task, context=self.context)


def brief_for(run: Run) -> Briefing:
    """Make a run's briefing. The first call recalls memory, and records what was given."""
    task, events = run.task, _spoken(run.task)
    prompts = task.events.filter(kind=Event.Kind.PROMPT, data__run=run.id)
    if prompts.exists():
        # Another call may have written them since this one read the run.
        run.refresh_from_db(fields=["masks", "mends"])
        recalled = general_first(as_given(run.recalled.order_by(*_OLDEST_FIRST), run.masks, run.mends))
        return _briefing(task, run.mission.text, recalled, events)
    given = GivenMemory.of(run)
    memory = given.recall(recall_for(run.workspace, scope_text(task)))
    recalled = _in_order(memory)
    briefing = _briefing(task, run.mission.text, recalled, events)
    record = pack(
        {"messages": [{"role": "user", "content": briefing.prompt}]}, sources_of(run, recalled, events)
    )
    counts: Json = {"lessons": len(memory.lessons), "examples": len(memory.examples)}
    with runs.writing(run):
        record_given(run, recalled, given)
        append_event(
            task, Event.Kind.PROMPT, record, by=run.worker, run=run.id, model=run.worker.name, **counts
        )
    return briefing


def preview_for(task: Task) -> Briefing:
    """Make a briefing for a task that the agent does not hold, and record nothing."""
    memory = recall_for(task.workspace, scope_text(task))
    memory = GivenMemory(task.workspace, task).recall(memory)
    return _briefing(task, task.workspace.mission.text, _in_order(memory), _spoken(task))


def _in_order(memory: Recall) -> list[MemoryVersion]:
    versions = (*memory.lessons, *memory.examples)
    return general_first(sorted(versions, key=lambda each: (each.item.created_at, each.id)))


def _spoken(task: Task) -> list[Event]:
    return list(task.events.filter(kind__in=SPOKEN).select_related("output"))


def _briefing(task: Task, mission: str, recalled: list[MemoryVersion], events: list[Event]) -> Briefing:
    turns = [turn for turn in conversation(events, None) if turn.role != "tool" and turn.content]
    context = render_prompt(
        "outside/context",
        criteria=task.criteria,
        mission=mission,
        shape=task.workspace.shape,
        lessons=[version.as_told for version in recalled if not version.output],
        examples=[(v.text[:EXAMPLE_TASK_CHARACTERS], v.output) for v in recalled if v.output],
        has_reference=task.workspace.reference_files.exists(),
        today=today(),
        turns=_shown(turns),
    )
    return Briefing(task, context)


def _shown(turns: list[Message]) -> list[Message]:
    """Choose the latest turns. A note or a message stays, with the turn that it answers."""
    theirs = [place for place, turn in enumerate(turns) if turn.role == "user"][-TURNS_SHOWN:]
    kept = {*theirs, *(place - 1 for place in theirs), *range(len(turns))[-TURNS_SHOWN:]}
    return [turn for place, turn in enumerate(turns) if place in kept]
