"""News for outside agents, written in the transaction that causes it and sent by whoever has the stream."""

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from foundation.database.leases import from_now
from tasks import queries
from tasks.external.models import Elicitation, Permission, Push
from tasks.models import Event, Run
from workspaces.models import lock_workspace
from workspaces.needs.models import Need
from workspaces.tokens.models import AgentSession
from workspaces.tokens.sessions import Agent

# A gateway listens for a permission's answer only once its own POST has returned.
PERMISSION_DELAY_SECONDS = 0.2


def push_message(event: Event) -> None:
    run = queries.live_run(event.task)
    if run and run.token_id:
        _push(Push.Kind.MESSAGE, run, seq=event.seq)


def push_answer(permission: Permission) -> None:
    Push.objects.create(
        kind=Push.Kind.PERMISSION,
        token_id=permission.token_id or "",
        session_id=permission.session_id,
        data={"request_id": permission.request_id, "behavior": permission.answer},
        not_before=from_now(PERMISSION_DELAY_SECONDS),
    )


def settle_permission(permission: Permission, answer: Permission.Answer, by_name: str) -> None:
    permission.answer, permission.answered_by, permission.answered_at = answer, by_name, timezone.now()
    permission.save()
    Need.objects.filter(subject_id=permission.id).delete()
    if permission.token_id:
        push_answer(permission)


def close_run(run: Run, interruption: str) -> None:
    """Withdraw what the run was waiting for, and tell its agent to stop if it did not end the run itself."""
    run.pushes.all().delete()
    for permission in run.permissions.filter(answer=""):
        settle_permission(permission, Permission.Answer.DENY, "The end of its run")
    unanswered = run.elicitations.filter(action="")
    Need.objects.filter(subject_id__in=unanswered.values("id")).delete()
    unanswered.update(action=Elicitation.Action.CANCEL)
    if interruption:
        _push(Push.Kind.STOP, run, reason=interruption)


def due_pushes(agent: Agent) -> list[Push]:
    """Take the session's pushes, and those of its token's sessions that have no stream any more."""
    due = agent.token.pushes.filter(not_before__lte=Now())
    if _orphans(due).exists():
        with transaction.atomic():
            lock_workspace(agent.token.workspace_id or "")
            _orphans(due).update(session=agent.session)
    if pushes := list(due.filter(session=agent.session).select_related("run__task")):
        Push.objects.filter(pk__in=[push.pk for push in pushes]).update(is_sent=True)
    return pushes


def _orphans(pushes: QuerySet[Push]) -> QuerySet[Push]:
    """Keep the pushes that no stream carries, except permissions' answers: request ids can repeat."""
    is_heard = Q(session__in=AgentSession.objects.streaming())
    return pushes.exclude(kind=Push.Kind.PERMISSION).filter(Q(session=None) | ~is_heard)


def _push(kind: Push.Kind, run: Run, **data: object) -> None:
    # The session that was given the task is the one that can start or stop a turn: the gateway, if any.
    session_id = run.given_to_id or run.owner_id
    Push.objects.create(
        kind=kind, token_id=run.token_id or "", session_id=session_id, run=run, data=data, not_before=Now()
    )
