"""The card that schedules work: new work, or the last work of its thread with its worker or plan."""

from datetime import datetime
from itertools import count
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from django.conf import settings
from django.utils import timezone
from pydantic import Field

from foundation import limits
from foundation.accounts.actors import Actor, Role
from foundation.errors import Refused, checked_text
from foundation.text import one_line
from integrations.automations.launches import copy_of
from integrations.automations.models import Errand, Schedule
from integrations.automations.schedules import save_schedule
from integrations.automations.services import Changes
from integrations.automations.timing import Timing, checked_timing
from supervision.cards.change import Change, Detail
from supervision.cards.services import draft
from supervision.merges import visible_merge_target
from supervision.plans.models import SavedPlan, Step
from supervision.plans.progress import Plan
from supervision.requests.models import Request, RequestFile
from supervision.saved_plans.services import DeclaredInputs, save_plan
from supervision.talk.facts.names import worker_named
from supervision.talk.tools import Asker, Draft, card_tool
from tasks.files.models import Attachment, StoredFile
from tasks.files.services import checked_size
from tasks.models import Event, Task
from workspaces.models import Workspace
from workspaces.privacy import ERASED

DATES_SHOWN = 3
TURNS_REPEATED = 10
_FORM = "%Y-%m-%dT%H:%M"


class NewSchedule(Change):
    kind = "schedule"
    result_label = "See the schedule"
    outdated = "The plan has changed, or its name has been taken, since the card was made."

    zone: str
    cron: str = ""
    # In that zone.
    once_at: str = ""
    text: str
    criteria: str = ""
    planning: Request.Planning = Request.Planning.AUTO
    # The tasks and requests that it repeats, and their files: the id of each by its name.
    repeats: tuple[str, ...] = ()
    files: dict[str, str] = {}
    # The instruction itself, if the work or a file came with that.
    told_in: str = ""
    # Set where it saves and runs the plan of the one request that it repeats.
    plan_name: str = ""
    steps: tuple[str, ...] = ()
    plan_version: int = 0

    @property
    def editable(self) -> tuple[str, ...]:
        return (*(() if self.plan_name else ("text",)), "cron" if self.cron else "once_at", "zone")

    @property
    def source_ids(self) -> tuple[str, ...]:
        return (*self.repeats, self.told_in) if self.told_in else self.repeats

    def role(self, workspace: Workspace | None) -> Role:
        return Role.REVIEWER

    def checked(self, by: Actor) -> Self:
        if self.workspace_id:
            self.open_workspace()
        timing = self._timing()
        if timing.next_after(timezone.now()) is None:
            raise Refused("That time has passed.", field="once_at")
        checked_size(self._files())
        return self.having(
            zone=timing.zone,
            cron=timing.cron,
            once_at=timing.once_at.astimezone(ZoneInfo(timing.zone)).strftime(_FORM)
            if timing.once_at
            else "",
            text=checked_text(self.text, "text", limits.BRIEF),
            **(self._plan() if self.plan_name else {}),
        )

    def title(self, worker: str) -> str:
        return f"Schedule {'a plan' if self.plan_name else f'a task for {worker}' if worker else 'a request'}"

    def summary(self, worker: str) -> str:
        return f"{self.title(worker)}, “{one_line(self.text, 80)}”: {self._timing().words}"

    def details(self) -> list[Detail]:
        timing = self._timing()
        dates = timing.upcoming(timezone.now(), DATES_SHOWN) if self.cron else []
        texts = {
            "When": timing.words,
            "Next": "\n".join(map(timing.spelled, dates)),
            "Work": self.text,
            "Criteria": self.criteria,
            "Steps": "\n".join(self.steps),
            "Saves the plan as": self.plan_name,
            "The same files each time": "\n".join(sorted(self.files)),
        }
        return [Detail(label, text) for label, text in texts.items() if text]

    def apply(self, by: Actor) -> str:
        files = {file.filename: copy_of(file) for file in self._files()}
        fields: dict[str, Any] = {"text": self.text, "criteria": self.criteria}
        if self.plan_name:
            inputs = DeclaredInputs(keeps_items=True, keeps_request=True)
            plan = save_plan(Request(pk=self.repeats[0]), self.plan_name, inputs, by=by)
            # A plan's file inputs are in the order of the files' names.
            files = dict(zip(plan.file_inputs, (files[name] for name in sorted(files)), strict=True))
            fields = {"kind": Errand.Kind.PLAN, "plan": plan}
        elif self.workspace_id:
            fields |= {"kind": Errand.Kind.TASK, "workspace": self.open_workspace()}
        else:
            fields |= {"kind": Errand.Kind.REQUEST, "planning": self.planning}
        schedule = Schedule(sources=" ".join(self.source_ids))
        return save_schedule(schedule, Changes(fields, files), self._timing(), by=by).get_absolute_url()

    def _timing(self) -> Timing:
        try:
            moment = datetime.fromisoformat(self.once_at) if self.once_at else None
        except ValueError:
            raise Refused("Write the date and time like 2030-01-31T09:00.", field="once_at") from None
        return checked_timing(self.zone, self.cron, moment)

    def _files(self) -> list[StoredFile]:
        ids = list(self.files.values())
        found = [*RequestFile.objects.filter(pk__in=ids), *Attachment.objects.filter(pk__in=ids)]
        if len(found) < len(ids):
            raise Refused("One of its files has been deleted.")
        return found

    def _plan(self) -> dict[str, Any]:
        """Describe the plan as it is now, with a name that no saved plan has."""
        request = Request.objects.get(pk=self.repeats[0])
        steps, start = _steps_of(request), one_line(request.title, limits.NAME - 7)
        names = (start if number == 1 else f"{start} ({number})" for number in count(1))
        named = {name for step in steps for name in step.filenames}
        return {
            "plan_name": next(name for name in names if not SavedPlan.objects.filter(name__iexact=name)),
            "plan_version": request.plan_version,
            "steps": [f"{step.title} ({step.specialist_role or step.workspace})" for step in steps],
            "files": dict(request.files.filter(filename__in=named).values_list("filename", "id")),
        }


@card_tool
def schedule_work(
    asker: Asker,
    cron: Annotated[str, Field(description="Such as 0 9 * * MON. With no hour named, take 9.")] = "",
    once_at: Annotated[str, Field(description="In place of cron. Such as 2030-01-31T09:00.")] = "",
    time_zone: Annotated[str, Field(description="Only if they named one. Such as Europe/Berlin.")] = "",
    work: Annotated[str, Field(description='Leave it out for "this": the last work in this thread.')] = "",
    worker: Annotated[str, Field(description="Only if they named one.")] = "",
) -> Draft:
    """Have work done regularly or later, as in "do this every Monday"."""
    zone = time_zone or settings.LOCAL_TIME_ZONE
    change = NewSchedule(zone=zone, cron=cron, once_at=once_at, text=work)
    if not work.strip():
        change = _repeating(change, _last_work(asker), asker.actor)
    if worker:
        change = change.having(workspace_id=worker_named(asker.actor, worker).id, plan_name="")
    own = dict(asker.request.files.values_list("filename", "id"))
    if own and change.plan_name:
        # The plan's steps name the files that it had.
        change = change.having(plan_name="", planning=Request.Planning.ALWAYS)
    told_in = asker.request.id if own or not change.repeats else ""
    return draft(asker, change.having(files=change.files | own, told_in=told_in))


def _last_work(asker: Asker) -> list[Task | Request]:
    """List the last work of the thread after the work that it carried on from, without the talk between."""
    turns: list[Task | Request] = []
    turn: Task | Request | None = asker.request
    while isinstance(turn, Request) and (turn := turn.follows_request or turn.follows_task):
        visible = type(turn).objects.visible_to(asker.actor).filter(pk=turn.pk)
        if turn.title == ERASED or not visible.exists():
            raise Refused("Part of the earlier work is erased, or not yours to see. Say what is to be done.")
        if isinstance(turn, Task) or turn.state not in (Request.State.CONSULTING, Request.State.REPLIED):
            turns.insert(0, turn)
        if len(turns) > TURNS_REPEATED:
            raise Refused("This thread has too many turns to repeat. Say in one brief what is to be done.")
    if not turns:
        raise Refused("There is no earlier work in this thread. Say what is to be done.")
    return turns


def _repeating(change: NewSchedule, turns: list[Task | Request], actor: Actor) -> NewSchedule:
    """Fill in what these turns asked for. A follow-up's few words mean nothing without those before it."""
    first, last = turns[0], turns[-1]
    files = {file.filename: file.id for turn in turns for file in _given_files(turn)}
    change = change.having(
        text="\n\nThen: ".join(
            turn.brief if isinstance(turn, Task) else turn.clarified_text for turn in turns
        ),
        criteria=first.criteria if isinstance(first, Task) and first is last else "",
        repeats=[turn.id for turn in turns],
        files=files,
    )
    if isinstance(last, Task):
        return _for_worker(change, last.workspace, actor)
    if (plan := Plan(last)).is_single_task:
        return _for_worker(change, plan.steps[0].workspace, actor)
    if first is last and last.plan_approved_at and not last.earlier_plan and _steps_of(last):
        return change.having(plan_name=last.title)
    return change.having(planning=last.planning)


def _for_worker(change: NewSchedule, workspace: Workspace | None, actor: Actor) -> NewSchedule:
    """Give it to the worker that did it or, if that has gone, leave it to be routed."""
    workspace = workspace and (visible_merge_target(workspace, actor) or workspace)
    if workspace is None or workspace.why_closed or workspace.is_temporary:
        return change.having(criteria="")
    return change.having(workspace_id=workspace.id)


def _given_files(turn: Task | Request) -> list[StoredFile]:
    if isinstance(turn, Request):
        return list(turn.files.all())
    return list(turn.attachments.filter(event__kind=Event.Kind.CREATED))


def _steps_of(request: Request) -> list[Step]:
    return [step for step in Plan(request).steps if not step.is_skipped]
