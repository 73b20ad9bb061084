"""An outside agent keeps its runs for as long as it shows signs of life."""

import time

from django.conf import settings
from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Now
from django.utils import timezone

from foundation.leases import from_now
from tasks.models import Permission, Run
from tasks.outside.protocol import WORK_COMMAND
from tasks.runs import agent_lease_end
from tasks.states import State
from workspaces.sessions import Agent, beat_seconds, mark_seen

# For an agent that has no stream, so that only its calls show it, and for one that waits on a person.
PATIENCE = 10
_started_at = time.monotonic()


def note_call(agent: Agent) -> None:
    seen_at = agent.session.last_seen_at if agent.session else agent.token.last_seen_at
    is_new = agent.session is not None and agent.session.present_until is None
    if is_new or seen_at is None or (timezone.now() - seen_at).total_seconds() >= beat_seconds():
        show_life(agent)


def show_life(agent: Agent) -> None:
    """A reservation is not renewed: it must be started in time, connected or not."""
    mark_seen(agent)
    # A gateway vouches for an agent of its own that has no stream to be seen by.
    vouched_for = Q(given_to=agent.session) & _has_no_stream() if agent.session else Q(pk=None)
    runs = Run.objects.live().filter(Q(owner=agent.session) | vouched_for, token=agent.token)
    for run_id in list(runs.filter(task__state=State.RUNNING).values_list("pk", flat=True)):
        Run.objects.filter(pk=run_id).update(lease_until=agent_lease_end())


def abandoned_runs() -> list[Run]:
    outside = Run.objects.live().exclude(token=None)
    revoked = outside.exclude(token__revoked_at=None)
    if revoked.exists():
        revoked.update(lease_until=Now())
    # After a restart, agents get time to reconnect.
    if time.monotonic() - _started_at < settings.AGENT_TIMEOUT_SECONDS:
        return list(revoked)
    is_asking = Exists(Permission.objects.filter(run=OuterRef("pk"), answer=""))
    # `agentrq work` checks in by itself, whatever its agent is doing.
    may_be_silent = (_has_no_stream() | Q(is_asking)) & ~Q(owner__client_name=WORK_COMMAND)
    deserves_patience = may_be_silent & Q(task__state=State.RUNNING, token__revoked_at=None)
    is_long_gone = Q(lease_until__lte=from_now((1 - PATIENCE) * settings.AGENT_TIMEOUT_SECONDS))
    return list(outside.filter(~deserves_patience | is_long_gone, lease_until__lte=Now()))


def _has_no_stream() -> Q:
    return Q(owner=None) | Q(owner__stream_id="")
