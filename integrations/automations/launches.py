"""A launch's life: it starts its errand once, or says in "Needs you" why it has not."""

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
from foundation.text import one_line
from integrations.automations.models import STUCK, Chain, Errand, Launch, Publication, Schedule
from integrations.automations.services import author_of, require_in_charge
from supervision.merges import heir_of
from supervision.requests.lifecycle import CRASHED
from supervision.requests.models import Request
from supervision.requests.services import NewRequest, require_may_ask, submit_request
from supervision.saved_plans.services import PlanInputs, is_visible, run_saved_plan
from tasks.files.services import File, files_of_output
from tasks.models import Origin, Priority, Task
from tasks.services import NewTask, create_task
from workspaces.models import Need

logger = logging.getLogger(__name__)
State = Launch.State
_DATE = re.compile(r"\{\{ *date *\}\}", re.IGNORECASE)
_PAYLOAD = re.compile(r"\{\{ *payload *\}\}", re.IGNORECASE)
# A longer one would crowd out the brief, so it is attached.
LONGEST_QUOTED = 20_000


class ChainEnds(Refused):
    pass


def start_next_launch() -> bool:
    launch = Launch.objects.filter(state=State.PENDING).order_by("created_at").first()
    if launch:
        attempt(launch)
    return launch is not None


@transaction.atomic
def attempt(launch: Launch) -> None:
    """The work and the record of it are written together, so a crash neither loses nor repeats it."""
    if not _claim(launch, State.PENDING):
        return
    try:
        with transaction.atomic():
            _count_in_chain(launch)
            _start(launch, PlanInputs())
    except InputsMissing as refusal:
        _stick(launch, State.WAITING, str(refusal))
    except ChainEnds as refusal:
        _stick(launch, State.HELD, str(refusal))
    except Refused as refusal:
        _stick(launch, State.FAILED, str(refusal))
    except (InterfaceError, OperationalError):
        raise
    except Exception:  # Left pending, it would hold up every launch behind it.
        logger.exception("Could not start launch %s", launch.id)
        _stick(launch, State.FAILED, CRASHED)


@transaction.atomic
def start_stuck(launch: Launch, answers: PlanInputs, *, by: Actor) -> None:
    """Answers it, or tries it again. One that was held back begins a new chain, since somebody has looked."""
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


def _stick(launch: Launch, state: State, note: str) -> None:
    """One row in "Needs you" stands for all that are stuck alike, but each payload has its own question."""
    errand, is_scheduled = launch.errand, launch.firing_id is None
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
        owner_id=errand.by_id if is_scheduled and errand.by_kind == ActorKind.PERSON else "",
    )


def _withdraw_needs(launch: Launch, *states: State) -> None:
    """The earlier launches can still be started from the history."""
    earlier = Launch.objects.filter(errand=launch.errand_id, state__in=states)
    Need.objects.filter(subject_id__in=earlier.values("id")).delete()


class _Copy(File):
    def __post_init__(self) -> None:
        """It was checked when it was stored, and a transaction is no place to do that again."""


class InputsMissing(Refused):
    pass


def open_inputs(errand: Errand) -> tuple[list[str], list[str]]:
    """The names of the texts and of the files."""
    if errand.plan is None:
        return [], []
    kept = {file.key for file in errand.files.all()}
    return (
        [name for name in errand.plan.text_inputs if name not in errand.inputs],
        [name for name in errand.plan.file_inputs if name not in kept],
    )


def start(launch: Launch, answers: PlanInputs) -> Task | Request:
    errand = launch.errand
    author = author_of(errand)
    try:
        if errand.kind == Errand.Kind.PLAN:
            return _run_plan(launch, _filling(launch), answers, author)
        return _submit(launch, _filling(launch), author)
    except NotAllowed:
        raise Refused(
            f"Its author, {errand.by_name}, no longer has the right to start this. "
            "Give it back, or save this again to make it yours."
        ) from None


@dataclass(frozen=True)
class Filling:
    day: date
    # None for a schedule.
    payload: str | None

    def title(self, text: str) -> str:
        return one_line(self._with(text, "…"), limits.TITLE)

    def input(self, text: str) -> str:
        return self._with(text, _quoted(self.payload) if self.payload else "(no data)")

    def brief(self, text: str) -> tuple[str, list[File]]:
        """The payload goes where the text has its blank, or else at the end."""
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


def _filling(launch: Launch) -> Filling:
    if launch.firing and launch.firing.is_erased:
        raise Refused("Its payload has been erased.")
    zone = Schedule.objects.filter(pk=launch.errand_id).values_list("zone", flat=True).first()
    day = launch.created_at.astimezone(ZoneInfo(zone or "UTC")).date()
    return Filling(day, launch.firing.payload if launch.firing else None)


def _submit(launch: Launch, filling: Filling, author: Actor) -> Task | Request:
    errand = launch.errand
    text, payload_files = filling.brief(errand.text)
    title = filling.title(errand.title)
    files, origin = [*_copies(errand).values(), *payload_files, *_output_files(launch)], _origin(launch)
    if errand.workspace is None:
        return submit_request(
            NewRequest(text, files, Request.Planning(errand.planning), origin=origin, title=title), by=author
        )
    new = NewTask(
        text, title, errand.criteria, Priority(errand.priority), files, errand.is_for_person, origin=origin
    )
    task = create_task(heir_of(errand.workspace), new, by=author)
    if errand.event:
        Publication.objects.create(trigger=errand.event, task=task, **author.signature)
    return task


def _run_plan(launch: Launch, filling: Filling, answers: PlanInputs, author: Actor) -> Request:
    errand, plan = launch.errand, launch.errand.plan
    if plan is None:
        raise Refused("Its saved plan has been deleted. Edit it to choose another.")
    require_may_ask(author)
    if not is_visible(plan, author):
        raise NotAllowed
    texts = {**answers.texts, **{name: filling.input(value) for name, value in errand.inputs.items()}}
    files = {**answers.files, **_copies(errand)}
    missing = [name for name in plan.text_inputs if name not in texts]
    if missing := missing + [name for name in plan.file_inputs if name not in files]:
        raise InputsMissing(f"The plan needs: {', '.join(missing)}.")
    return run_saved_plan(
        plan,
        {name: texts[name] for name in plan.text_inputs},
        {name: files[name] for name in plan.file_inputs},
        by=author,
        # A plan names its run after its first input, which a quoted payload would spoil.
        title="" if errand.title == plan.name and not launch.firing else filling.title(errand.title),
        origin=_origin(launch),
    )


def _copies(errand: Errand) -> dict[str, File]:
    """Copies, so that erasing one task and deleting the errand leave each other whole."""
    return {file.key: _Copy(file.filename, file.content, file.mime_type) for file in errand.files.all()}


def _output_files(launch: Launch) -> list[File]:
    output = launch.firing.output if launch.firing else None
    files = files_of_output(output) if output else []
    return [_Copy(file.filename, file.content, file.mime_type) for file in files]


def _origin(launch: Launch) -> Origin:
    errand = launch.errand
    cause = {"trigger": launch.firing.trigger.name} if launch.firing else {"schedule": errand.title}
    return replace(errand.origin, metadata=errand.metadata or cause)


def _quoted(payload: str) -> str:
    """In a fence that nothing in it can close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", payload)), default=0))
    return render_prompt("triggers/quoted", fence=fence, payload=payload) + "\n"
