"""Turns an errand into a task or a request, with its author's rights."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from zoneinfo import ZoneInfo

from foundation.accounts.actors import Actor
from foundation.errors import NotAllowed, Refused
from integrations.errands.payloads import Filling
from integrations.errands.rights import author_of
from integrations.models import Errand, Launch, Publication, Schedule
from supervision.heirs import heir_of
from supervision.models import Request
from supervision.plans.saved import is_visible, run_saved_plan
from supervision.requests.submitting import NewRequest, require_may_ask, submit_request
from tasks.attachments import File
from tasks.inbox import NewTask, create_task
from tasks.models import Origin, Priority, Task
from tasks.output_files import files_of_output


@dataclass(frozen=True)
class Answers:
    """A person's values for the inputs of a saved plan that the errand leaves open."""

    texts: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, File] = field(default_factory=dict)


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


def start(launch: Launch, answers: Answers) -> Task | Request:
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


def _run_plan(launch: Launch, filling: Filling, answers: Answers, author: Actor) -> Request:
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
