"""Checks and stores what an automation is to start, and says who may see and change it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from foundation import limits
from foundation.accounts.actors import COMMAND_LINE, Actor, ActorKind, Role
from foundation.accounts.models import User
from foundation.errors import NotAllowed, Refused, checked_text
from foundation.text import one_line
from integrations.automations.models import STUCK, Errand, ErrandFile, Launch, PayloadCopy, Trigger
from integrations.automations.queries import schedules_seen_by
from supervision.merges import heir_of
from supervision.plans.models import SavedPlan
from supervision.requests.models import Request
from supervision.requests.services import require_may_ask
from supervision.saved_plans.services import is_visible
from tasks.files.models import FileContent
from tasks.files.services import File, checked_size, plain_name, stored_fields
from tasks.models import Origin, Priority
from tasks.services import DERIVED_TITLE
from workspaces.members.services import actor_for
from workspaces.models import Need, Workspace
from workspaces.tokens.models import Token

Kind = Errand.Kind
_KEPT_AS_GIVEN = ("kind", "planning", "workspace", "priority", "is_for_person", "event", "plan")


@dataclass(frozen=True)
class Work:
    kind: Kind
    # Without one, the start of the text or the plan's name serves.
    title: str = ""
    text: str = ""
    # By file name or, for a saved plan, by the name of the input.
    files: Mapping[str, File | ErrandFile] = field(default_factory=dict)
    origin: Origin = field(default_factory=Origin)
    planning: Request.Planning = Request.Planning.AUTO
    workspace: Workspace | None = None
    criteria: str = ""
    priority: Priority = Priority.NORMAL
    is_for_person: bool = False
    event: Trigger | None = None
    plan: SavedPlan | None = None
    inputs: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, errand: Errand) -> "Work":
        names = (*_KEPT_AS_GIVEN, "title", "text", "origin", "criteria", "inputs")
        files = {file.key: file for file in errand.files.all()}
        return cls(files=files, **{name: getattr(errand, name) for name in names})


def by_name(files: Sequence[File]) -> dict[str, File]:
    named = {plain_name(file.name): file for file in files}
    if len(named) < len(files):
        raise Refused("Two files have the same name. Rename one.", field="attachments")
    return named


def describe(errand: Errand, work: Work, *, by: Actor) -> None:
    """Saves it. The actor becomes its author, so that nobody's words run with another's rights."""
    _check_target(work, by)
    text = checked_text(work.text, "text", limits.BRIEF, required=work.kind != Kind.PLAN)
    title = " ".join(checked_text(work.title, "title", limits.TITLE, required=False).split())
    inputs = {name: checked_text(v, name, limits.BRIEF, required=False) for name, v in work.inputs.items()}
    checked_size(list(work.files.values()))
    fields = {
        **{name: getattr(work, name) for name in _KEPT_AS_GIVEN},
        "title": title or one_line(work.plan.name if work.plan else text.partition("\n")[0], DERIVED_TITLE),
        "text": text,
        "criteria": checked_text(work.criteria, "criteria", limits.CRITERIA, required=False),
        "inputs": {name: value for name, value in inputs.items() if value},
        **work.origin.checked_fields(),
        **by.signature,
    }
    for name, value in fields.items():
        setattr(errand, name, value)
    errand.save()
    _drop_files(errand, kept=[file.id for file in work.files.values() if isinstance(file, ErrandFile)])
    for key, file in work.files.items():
        if isinstance(file, File):
            errand.files.create(key=key, **stored_fields(file))


def discard(errand: Errand) -> None:
    """What it has started stays."""
    unstarted = Launch.objects.filter(errand=errand, state__in=(Launch.State.PENDING, *STUCK))
    # Waits for one that is starting, which may yet ask for a person.
    unstarted.update(note="")
    Need.objects.filter(subject_id__in=unstarted.values("id")).delete()
    fired = Launch.objects.filter(errand=errand, firing__isnull=False).exclude(task=None, request=None)
    PayloadCopy.objects.bulk_create(
        PayloadCopy(firing_id=firing_id, source_id=source_id, task_id=task_id, request_id=request_id)
        for firing_id, source_id, task_id, request_id in fired.exclude(
            firing__payload="", firing__is_erased=False
        ).values_list("firing", "firing__task", "task", "request")
    )
    _drop_files(errand, kept=[])
    errand.delete()


def lock(errand: Errand) -> None:
    """In a transaction. Brings it up to date."""
    if not Errand.objects.filter(pk=errand.pk).update(created_at=errand.created_at):
        raise Refused("It has just been deleted.")
    errand.refresh_from_db()


def _check_target(work: Work, by: Actor) -> None:
    if work.kind == Kind.TASK:
        if work.workspace is None:
            raise Refused("Choose a workspace.", field="workspace")
        workspace = work.workspace if by.kind == ActorKind.WORKER else heir_of(work.workspace)
        by.require(Role.VIEWER if by.kind == ActorKind.WORKER else Role.REVIEWER, workspace.id)
        if workspace.why_closed:
            raise Refused(workspace.why_closed, field="workspace")
        return
    require_may_ask(by)
    if work.kind == Kind.PLAN:
        if work.plan is None:
            raise Refused("Choose a saved plan.")
        if not is_visible(work.plan, by):
            raise NotAllowed("You have no access to this plan.")
        for given, declared in ((work.inputs, work.plan.text_inputs), (work.files, work.plan.file_inputs)):
            if unknown := sorted(set(given) - set(declared)):
                raise Refused(
                    f"This plan has no such input as “{one_line(unknown[0], limits.NAME)}”. "
                    f"It has: {', '.join(declared) or 'none of that kind'}."
                )


def _drop_files(errand: Errand, kept: Sequence[str]) -> None:
    """Each start is given its own copy, so nothing else points at their content."""
    dropped = errand.files.exclude(pk__in=kept)
    contents = list(dropped.values_list("stored", flat=True))
    dropped.delete()
    FileContent.objects.filter(pk__in=contents).delete()


def author_of(errand: Errand) -> Actor:
    """With the rights that they have now."""
    if errand.by_kind == ActorKind.SYSTEM:
        return COMMAND_LINE
    if errand.by_kind == ActorKind.PERSON:
        if user := User.objects.filter(pk=errand.by_id, is_active=True).first():
            return actor_for(user)
        raise Refused(f"Its author, {errand.by_name}, can no longer log in. Save it again to make it yours.")
    token = Token.objects.filter(pk=errand.by_id, revoked_at=None).first()
    if token is None:
        raise Refused(
            f"The token of its author, {errand.by_name}, is revoked. Save it again to make it yours."
        )
    if token.workspace and token.workspace.is_merged:
        # The heir's worker can read this name, and must not learn the other's.
        return replace(token.actor, name="Worker", workspace_ids=frozenset([heir_of(token.workspace).id]))
    return token.actor


def is_in_charge(errand: Errand, actor: Actor) -> bool:
    """Of one that they can see."""
    if actor.kind == ActorKind.WORKER:
        return errand.by_kind == ActorKind.WORKER
    return actor.is_admin or (actor.is_reviewer and actor.id == errand.by_id)


def require_in_charge(errand: Errand, by: Actor) -> None:
    if not (by.is_account_admin or schedules_seen_by(by).filter(pk=errand.pk).exists()):
        raise NotAllowed("You have no access to this.")
    if not is_in_charge(errand, by):
        raise NotAllowed("Only its author, as a reviewer, or an admin can do this.")
