"""The sessions of outside agents: who is connected, and on which stream."""

import secrets
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.db.models import Expression, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import Actor
from foundation.database.leases import from_now
from foundation.ids import new_id
from foundation.text import one_line, storable
from workspaces.models import Workspace, lock_workspace
from workspaces.tokens.models import AgentSession, Token

KEPT_IDLE = timedelta(days=7)
SESSIONS_A_TOKEN = 1000
# A gateway asks for its first task just after it opens its stream; a push then would be lost or doubled.
STARTING_SECONDS = 1
LONGEST_BACK_OFF_SECONDS = 900


@dataclass(frozen=True)
class Agent:
    """Who is calling over MCP. A plain HTTP client may have no session."""

    token: Token
    session: AgentSession | None = None
    # The address by which it reached us.
    origin: str = ""
    # Its client hands results to a model, so they come in pages and in time.
    is_model: bool = False

    @property
    def actor(self) -> Actor:
        return self.token.actor

    @property
    def is_read_only(self) -> bool:
        return self.token.is_read_only

    @property
    def workspace(self) -> Workspace:
        return Workspace.objects.get(pk=self.token.workspace_id or "")

    @property
    def session_row(self) -> QuerySet[AgentSession]:
        return AgentSession.objects.filter(pk=self.session.pk if self.session else "")


def beat_seconds() -> float:
    """Return how often a sign of life is written down."""
    return min(5, float(settings.AGENT_TIMEOUT_SECONDS) / 6)


def open_session(token: Token, client_name: str) -> AgentSession:
    surplus = token.sessions.order_by("-last_seen_at").values_list("pk", flat=True)[SESSIONS_A_TOKEN:]
    AgentSession.objects.filter(pk__in=list(surplus)).delete()
    name = one_line(storable(client_name), limits.NAME)
    return token.sessions.create(id=secrets.token_hex(16), client_name=name)


def find_session(token: Token, session_id: str) -> AgentSession | None:
    return token.sessions.filter(pk=storable(session_id), is_closed=False).first()


def close_session(agent: Agent) -> None:
    agent.session_row.update(is_closed=True, present_until=None, stream_until=None)
    _refresh_pages(agent.token)


def mark_seen(agent: Agent) -> None:
    Token.objects.filter(pk=agent.token.pk).update(last_seen_at=timezone.now())
    was_away = agent.session_row.filter(present_until=None).exists()
    agent.session_row.filter(is_closed=False).update(
        last_seen_at=timezone.now(), present_until=_presence_end()
    )
    if was_away:
        _refresh_pages(agent.token)


def open_stream(agent: Agent) -> str:
    stream_id = new_id()
    agent.session_row.update(
        stream_id=stream_id, stream_until=_presence_end(), quiet_until=from_now(STARTING_SECONDS)
    )
    mark_seen(agent)
    return stream_id


def keep_stream(agent: Agent, stream_id: str) -> None:
    agent.session_row.filter(stream_id=stream_id, is_closed=False).update(stream_until=_presence_end())


def close_stream(agent: Agent, stream_id: str) -> None:
    if agent.session_row.filter(stream_id=stream_id).update(stream_until=None, present_until=None):
        _refresh_pages(agent.token)


def back_off(session: AgentSession | None) -> None:
    """Push to this session less and less often, since it has ignored a task."""
    if session:
        seconds = min(5 * 4**session.ignored_pushes, LONGEST_BACK_OFF_SECONDS)
        AgentSession.objects.filter(pk=session.pk).update(
            ignored_pushes=min(session.ignored_pushes + 1, 10), quiet_until=from_now(seconds)
        )


def sweep_sessions() -> None:
    for session in AgentSession.objects.filter(present_until__lte=Now()).select_related("token"):
        AgentSession.objects.filter(pk=session.pk, present_until__lte=Now()).update(present_until=None)
        _refresh_pages(session.token)
    idle = AgentSession.objects.filter(last_seen_at__lt=timezone.now() - KEPT_IDLE)
    if ids := list(idle.values_list("pk", flat=True)[:100]):
        AgentSession.objects.filter(pk__in=ids).delete()


def _presence_end() -> Expression:
    return from_now(3 * beat_seconds())


def _refresh_pages(token: Token) -> None:
    if token.workspace_id:
        lock_workspace(token.workspace_id)
