"""What schedules and subscriptions share: saving and deleting one, and whose rights it uses."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from foundation import limits
from foundation.accounts.actors import COMMAND_LINE, Actor, ActorKind, Role
from foundation.accounts.models import User, audit
from foundation.errors import NotAllowed, Refused, checked_text
from foundation.text import one_line
from integrations.automations.models import STUCK, Errand, ErrandFile, Launch, PayloadCopy
from integrations.automations.queries import schedules_seen_by
from supervision.merges import after_merges
from supervision.requests.services import require_may_ask
from supervision.saved_plans.services import is_visible
from tasks.files.models import FileContent
from tasks.files.services import File, checked_size, plain_name, stored_fields
from tasks.services import DERIVED_TITLE
from workspaces.members.services import actor_for
from workspaces.needs.models import Need
from workspaces.tokens.models import Token

Kind = Errand.Kind


class Changes(NamedTuple):
    """New values for an automation. What is left out stays as it is."""

    fields: Mapping[str, Any]
    # All its files, by file name or, for a saved plan, by the name of the input.
    files: Mapping[str, File | ErrandFile] | None = None


def by_name(files: Sequence[File]) -> dict[str, File]:
    named = {plain_name(file.name): file for file in files}
    if len(named) < len(files):
        raise Refused("Two files have the same name. Rename one.", field="attachments")
    return named


def save_automation(automation: Errand, changes: Changes, *, by: Actor) -> None:
    """Check and save it. The actor becomes its author, so that nobody's words run with another's rights."""
    for name, value in {**changes.fields, **by.signature}.items():
        setattr(automation, name, value)
    files = automation.files_by_key() if changes.files is None else changes.files
    _check_target(automation, files, by)
    plan, inputs = automation.plan, automation.inputs
    text = automation.text = checked_text(automation.text, "text", limits.BRIEF, required=not plan)
    title = " ".join(checked_text(automation.title, "title", limits.TITLE, required=False).split())
    automation.title = title or one_line(plan.name if plan else text.partition("\n")[0], DERIVED_TITLE)
    automation.criteria = checked_text(automation.criteria, "criteria", limits.CRITERIA, required=False)
    inputs = {name: checked_text(value, name, limits.BRIEF, required=False) for name, value in inputs.items()}
    automation.inputs = {name: value for name, value in inputs.items() if value}
    checked_size(list(files.values()))
    automation.save()
    _drop_files(automation, kept=[file.id for file in files.values() if isinstance(file, ErrandFile)])
    for key, file in files.items():
        if isinstance(file, File):
            automation.files.create(key=key, **stored_fields(file))


def delete_automation(automation: Errand) -> None:
    """Delete an automation with its files and launches. What it has started stays."""
    unstarted = Launch.objects.filter(errand=automation, state__in=(Launch.State.PENDING, *STUCK))
    # Waits for one that is starting, which may yet ask for a person.
    unstarted.update(note="")
    Need.objects.filter(subject_id__in=unstarted.values("id")).delete()
    fired = Launch.objects.filter(errand=automation, firing__isnull=False).exclude(task=None, request=None)
    PayloadCopy.objects.bulk_create(
        PayloadCopy(firing_id=firing_id, source_id=source_id, task_id=task_id, request_id=request_id)
        for firing_id, source_id, task_id, request_id in fired.exclude(
            firing__payload="", firing__is_erased=False
        ).values_list("firing", "firing__task", "task", "request")
    )
    _drop_files(automation, kept=[])
    automation.delete()


def lock_automation(automation: Errand) -> None:
    """Lock an automation and bring it up to date. The caller is in a transaction."""
    if not Errand.objects.filter(pk=automation.pk).update(created_at=automation.created_at):
        raise Refused("It has just been deleted.")
    automation.refresh_from_db()


def _check_target(automation: Errand, files: Collection[str], by: Actor) -> None:
    if automation.kind == Kind.TASK:
        if automation.workspace is None:
            raise Refused("Choose a workspace.", field="workspace")
        is_worker = by.kind == ActorKind.WORKER
        workspace = automation.workspace if is_worker else after_merges(automation.workspace)
        by.require(Role.VIEWER if is_worker else Role.REVIEWER, workspace.id)
        if workspace.why_closed:
            raise Refused(workspace.why_closed, field="workspace")
        return
    require_may_ask(by)
    plan = automation.plan
    if automation.kind == Kind.PLAN:
        if plan is None:
            raise Refused("Choose a saved plan.")
        if not is_visible(plan, by):
            raise NotAllowed("You have no access to this plan.")
        for given, declared in ((automation.inputs, plan.text_inputs), (files, plan.file_inputs)):
            if unknown := sorted(set(given) - set(declared)):
                raise Refused(
                    f"This plan has no such input as “{one_line(unknown[0], limits.NAME)}”. "
                    f"It has: {', '.join(declared) or 'none of that kind'}."
                )


def _drop_files(automation: Errand, kept: Sequence[str]) -> None:
    """Delete its other files with their content. Each start has its own copy, so nothing points at it."""
    dropped = automation.files.exclude(pk__in=kept)
    contents = list(dropped.values_list("stored", flat=True))
    dropped.delete()
    FileContent.objects.filter(pk__in=contents).delete()


def take_for_change(automation: Errand, by: Actor, action: str) -> None:
    """Lock an automation, check the actor's right to change it, and audit the action."""
    lock_automation(automation)
    require_in_charge(automation, by)
    audit(by, action, automation.id)


def author_of(automation: Errand) -> Actor:
    """Return its author, with the rights that they have now."""
    if automation.by_kind == ActorKind.SYSTEM:
        return COMMAND_LINE
    if automation.by_kind == ActorKind.PERSON:
        if user := User.objects.filter(pk=automation.by_id, is_active=True).first():
            return actor_for(user)
        raise Refused(
            f"Its author, {automation.by_name}, can no longer log in. Save it again to make it yours."
        )
    token = Token.objects.filter(pk=automation.by_id, revoked_at=None).first()
    if token is None:
        raise Refused(
            f"The token of its author, {automation.by_name}, is revoked. Save it again to make it yours."
        )
    if token.workspace and token.workspace.is_merged:
        # The worker that took over can read this name, and must not learn the other's.
        return replace(
            token.actor, name="Worker", workspace_ids=frozenset([after_merges(token.workspace).id])
        )
    return token.actor


def is_in_charge(automation: Errand, actor: Actor) -> bool:
    """Say whether the actor may change an automation that they can see."""
    if actor.kind == ActorKind.WORKER:
        return automation.by_kind == ActorKind.WORKER
    return actor.is_admin or (actor.is_reviewer and actor.id == automation.by_id)


def require_in_charge(automation: Errand, by: Actor) -> None:
    if not (by.is_account_admin or schedules_seen_by(by).filter(pk=automation.pk).exists()):
        raise NotAllowed("You have no access to this.")
    if not is_in_charge(automation, by):
        raise NotAllowed("Only its author, as a reviewer, or an admin can do this.")
