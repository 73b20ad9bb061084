"""Starts an automation's work once for each launch, or says in "Needs you" why it has not."""

import logging
import re
from dataclasses import dataclass, replace
from datetime import date
from zoneinfo import ZoneInfo

from django.db import InterfaceError, OperationalError, transaction
from django.db.models import F

from foundation import limits
from foundation.accounts.actors import Actor, ActorKind, Role
from foundation.accounts.models import audit
from foundation.errors import NotAllowed, Refused
from foundation.prompts import render_prompt
from foundation.text import fence_for, one_line
from integrations.automations.models import STUCK, Chain, Errand, Launch, Publication, Schedule
from integrations.automations.services import author_of, require_in_charge
from supervision.merges import after_merges
from supervision.requests.lifecycle import CRASHED
from supervision.requests.models import Request
from supervision.requests.services import NewRequest, require_may_ask, submit_request
from supervision.saved_plans.services import PlanInputs, is_visible, run_saved_plan
from tasks.files.models import StoredFile
from tasks.files.services import File, files_of_output
from tasks.models import Origin, Priority, Task
from tasks.services import NewTask, create_task
from workspaces.needs.models import Need

logger = logging.getLogger(__name__)
State = Launch.State
_DATE = re.compile(r"\{\{ *date *\}\}", re.IGNORECASE)
_PAYLOAD = re.compile(r"\{\{ *payload *\}\}", re.IGNORECASE)
# A longer one would crowd out the brief, so it is attached.
LONGEST_QUOTED = 20_000


class InputsMissing(Refused):
    pass


class ChainEnds(Refused):
    pass


def start_next_launch() -> bool:
    launch = Launch.objects.filter(state=State.PENDING).order_by("created_at").first()
    if launch:
        attempt(launch)
    return launch is not None


@transaction.atomic
def attempt(launch: Launch) -> None:
    """Try to start a launch. The work and its record are written together, so a crash repeats nothing."""
    if not _claim(launch, State.PENDING):
        return
    try:
        with transaction.atomic():
            _count_in_chain(launch)
            _start(launch, PlanInputs())
    except InputsMissing as refusal:
        _mark_stuck(launch, State.WAITING, str(refusal))
    except ChainEnds as refusal:
        _mark_stuck(launch, State.HELD, str(refusal))
    except Refused as refusal:
        _mark_stuck(launch, State.FAILED, str(refusal))
    except (InterfaceError, OperationalError):
        raise
    except Exception:  # Left pending, it would hold up every launch behind it.
        logger.exception("Could not start launch %s", launch.id)
        _mark_stuck(launch, State.FAILED, CRASHED)


@transaction.atomic
def start_stuck(launch: Launch, answers: PlanInputs, *, by: Actor) -> None:
    """Answer a stuck launch, or try it again. One that was held back begins a new chain."""
    _take_stuck(launch, by, "start_launch")
    if launch.state == State.HELD:
        by.require_person()
        launch.chain, launch.depth = Chain.objects.create(), 1
    Chain.objects.filter(pk=launch.chain_id or 0).update(started=F("started") + 1)
    _start(launch, answers)


@transaction.atomic
def skip_stuck(launch: Launch, *, by: Actor) -> None:
    _take_stuck(launch, by, "skip_launch")
    launch.state, launch.note = State.SKIPPED, f"Skipped by {by.name}. {launch.note}"
    launch.save()


def _claim(launch: Launch, *states: State) -> bool:
    if is_ours := Launch.objects.filter(pk=launch.pk, state__in=states).update(state=F("state")):
        launch.refresh_from_db()
    return bool(is_ours)


def _take_stuck(launch: Launch, by: Actor, action: str) -> None:
    require_in_charge(launch.errand, by)
    if not _claim(launch, *STUCK):
        raise Refused("This has been dealt with already.")
    Need.objects.filter(subject_id=launch.id).delete()
    audit(by, action, launch.id)


def _count_in_chain(launch: Launch) -> None:
    if launch.chain_id is None:
        return
    if launch.depth > limits.CHAIN_DEPTH:
        raise ChainEnds(
            f"Triggers have led to one another {limits.CHAIN_DEPTH} times in a row, which is the limit. "
            "They may be going round in a circle."
        )
    with_room = Chain.objects.filter(pk=launch.chain_id, started__lt=limits.STARTS_A_CHAIN)
    if not with_room.update(started=F("started") + 1):
        raise ChainEnds(
            f"One chain of triggers has started {limits.STARTS_A_CHAIN} pieces of work, which is the limit."
        )


def _start(launch: Launch, answers: PlanInputs) -> None:
    started = start(launch, answers)
    if isinstance(started, Task):
        launch.task = started
    else:
        launch.request = started
    launch.state, launch.note = State.STARTED, ""
    launch.save()
    if launch.firing_id is None:
        _withdraw_needs(launch, State.FAILED)


def _mark_stuck(launch: Launch, state: State, note: str) -> None:
    """Put a launch in "Needs you", where one row stands for all stuck alike, but for payloads' questions."""
    automation, is_scheduled = launch.errand, launch.firing_id is None
    if is_scheduled:
        _withdraw_needs(launch, *STUCK)
    elif state != State.WAITING:
        _withdraw_needs(launch, state)
    launch.state, launch.note, launch.task, launch.request = state, note, None, None
    launch.save()
    # Of no workspace, because the needs of an archived one are hidden.
    Need.objects.create(
        kind=Need.Kind.SCHEDULE if is_scheduled else Need.Kind.TRIGGER,
        subject_id=launch.id,
        role=Role.ADMIN,
        owner_id=automation.by_id if is_scheduled and automation.by_kind == ActorKind.PERSON else "",
    )


def _withdraw_needs(launch: Launch, *states: State) -> None:
    """Take earlier launches out of "Needs you". They can still be started from the history."""
    earlier = Launch.objects.filter(errand=launch.errand_id, state__in=states)
    Need.objects.filter(subject_id__in=earlier.values("id")).delete()


class _CheckedFile(File):
    def __post_init__(self) -> None:
        """Skip the check. It was made when the file was stored, and is too slow for a transaction."""


def open_inputs(automation: Errand) -> tuple[list[str], list[str]]:
    """Name the plan's text inputs and file inputs that the automation leaves open."""
    if automation.plan is None:
        return [], []
    kept = {file.key for file in automation.files.all()}
    return (
        [name for name in automation.plan.text_inputs if name not in automation.inputs],
        [name for name in automation.plan.file_inputs if name not in kept],
    )


def start(launch: Launch, answers: PlanInputs) -> Task | Request:
    """Turn an automation into a task or a request, with its author's rights."""
    automation = launch.errand
    author = author_of(automation)
    if launch.firing and launch.firing.is_erased:
        raise Refused("Its payload has been erased.")
    zone = Schedule.objects.filter(pk=automation.pk).values_list("zone", flat=True).first()
    day = launch.created_at.astimezone(ZoneInfo(zone or "UTC")).date()
    blanks = Blanks(day, launch.firing.payload if launch.firing else None)
    try:
        if automation.kind == Errand.Kind.PLAN:
            return _run_plan(launch, blanks, answers, author)
        return _submit(launch, blanks, author)
    except NotAllowed:
        raise Refused(
            f"Its author, {automation.by_name}, no longer has the right to start this. "
            "Give it back, or save this again to make it yours."
        ) from None


@dataclass(frozen=True)
class Blanks:
    """Puts the date and a payload into an automation's words. A payload is quoted, and never filled in."""

    day: date
    # None for a schedule.
    payload: str | None

    def title(self, text: str) -> str:
        return one_line(self._with(text, "…"), limits.TITLE)

    def input(self, text: str) -> str:
        return self._with(text, _quoted(self.payload) if self.payload else "(no data)")

    def brief(self, text: str) -> tuple[str, list[File]]:
        """Fill in a brief. The payload goes where the text has its blank, or else at the end."""
        if not self.payload:
            return self.input(text), []
        text = text if _PAYLOAD.search(text) else text + "\n\n{{payload}}"
        if len(self.payload) <= LONGEST_QUOTED:
            return self.input(text), []
        file = File("trigger-payload.txt", self.payload.encode(), "text/plain")
        return self._with(text, render_prompt("triggers/attached", filename=file.name)), [file]

    def _with(self, text: str, words: str) -> str:
        text = _DATE.sub(self.day.isoformat(), text)
        return text if self.payload is None else _PAYLOAD.sub(lambda _: words, text, count=1)


def _submit(launch: Launch, blanks: Blanks, author: Actor) -> Task | Request:
    automation = launch.errand
    text, payload_files = blanks.brief(automation.text)
    title = blanks.title(automation.title)
    approved = files_of_output(launch.firing.output) if launch.firing and launch.firing.output else []
    files = [*map(copy_of, automation.files.all()), *payload_files, *map(copy_of, approved)]
    planning, priority, origin = (
        Request.Planning(automation.planning),
        Priority(automation.priority),
        _origin(launch),
    )
    if automation.workspace is None:
        return submit_request(NewRequest(text, files, planning, origin=origin, title=title), by=author)
    new = NewTask(text, title, automation.criteria, priority, files, automation.is_for_person, origin=origin)
    task = create_task(after_merges(automation.workspace), new, by=author)
    if automation.event:
        Publication.objects.create(trigger=automation.event, task=task, **author.signature)
    return task


def _run_plan(launch: Launch, blanks: Blanks, answers: PlanInputs, author: Actor) -> Request:
    automation, plan = launch.errand, launch.errand.plan
    if plan is None:
        raise Refused("Its saved plan has been deleted. Edit it to choose another.")
    require_may_ask(author)
    if not is_visible(plan, author):
        raise NotAllowed
    texts = {**answers.texts, **{name: blanks.input(value) for name, value in automation.inputs.items()}}
    files = {**answers.files, **{file.key: copy_of(file) for file in automation.files.all()}}
    missing = [name for name in plan.text_inputs if name not in texts]
    if missing := missing + [name for name in plan.file_inputs if name not in files]:
        raise InputsMissing(f"The plan needs: {', '.join(missing)}.")
    inputs = PlanInputs(
        {name: texts[name] for name in plan.text_inputs}, {name: files[name] for name in plan.file_inputs}
    )
    # A plan names its run after its first input, which a quoted payload would spoil.
    title = "" if automation.title == plan.name and not launch.firing else blanks.title(automation.title)
    return run_saved_plan(plan, inputs, by=author, title=title, origin=_origin(launch))


def copy_of(file: StoredFile) -> File:
    """Copy a file, so that erasing one task and deleting the automation leave each other whole."""
    return _CheckedFile(file.filename, file.content, file.mime_type)


def _origin(launch: Launch) -> Origin:
    automation = launch.errand
    cause = {"trigger": launch.firing.trigger.name} if launch.firing else {"schedule": automation.title}
    return replace(automation.origin, metadata=automation.metadata or cause)


def _quoted(payload: str) -> str:
    """Quote a payload in a fence that nothing in it can close."""
    fence = fence_for(payload)
    return render_prompt("triggers/quoted", fence=fence, payload=payload) + "\n"
