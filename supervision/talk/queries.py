"""Reads replies, the rights of whoever asked, and the turns that came before."""

from dataclasses import dataclass

from django.db.models import Max

from foundation.accounts.actors import COMMAND_LINE, Actor, ActorKind
from foundation.accounts.models import AuditLine, User
from supervision.requests.models import Request
from supervision.talk.models import Reply
from tasks.models import Task
from workspaces.members.services import actor_for
from workspaces.tokens.models import Token

TURNS_SHOWN = 4


def reply_for(request: Request, reader: Actor) -> Reply | None:
    """Return a request's reply, if it has one that this reader may read."""
    if request.state != Request.State.REPLIED:
        return None
    reply = Reply.objects.filter(request=request).first()
    return reply if reply and reply.is_readable_by(reader) else None


def requester_now(request: Request) -> Actor | None:
    """Return who made a request, with the rights that they have now. None if they may no longer ask."""
    if request.by_kind == ActorKind.SYSTEM:
        return COMMAND_LINE
    if request.by_kind == ActorKind.PERSON:
        user = User.objects.filter(pk=request.by_id, is_active=True).first()
        actor = actor_for(user) if user else None
    else:
        token = Token.objects.filter(pk=request.by_id, revoked_at=None, is_submit_only=False).first()
        actor = token.actor if token else None
    return actor if actor and actor.is_reviewer else None


@dataclass(frozen=True)
class EarlierTurn:
    id: str
    # "task" or "request".
    noun: str
    text: str
    state: str
    # The supervisor's, if it was about the team and the asker may read that.
    reply: Reply | None = None
    # The asker wrote it, to the supervisor.
    is_own_talk: bool = False


def recent_turns(request: Request, actor: Actor) -> list[EarlierTurn]:
    """List the last turns before a request, oldest first, as far back as the actor may see."""
    turns: list[EarlierTurn] = []
    visible = Request.objects.visible_to(actor).defer("embedding")
    while request.follows_request_id and len(turns) < TURNS_SHOWN:
        if (earlier := visible.filter(pk=request.follows_request_id).first()) is None:
            return turns[::-1]
        request, is_own = earlier, earlier.is_talk and earlier.by_id == actor.id
        turns.append(
            EarlierTurn(request.id, "request", request.text, request.state, reply_for(request, actor), is_own)
        )
    if request.follows_task_id and len(turns) < TURNS_SHOWN:
        tasks = Task.objects.visible_to(actor).filter(pk=request.follows_task_id)
        turns += [EarlierTurn(task.id, "task", task.brief, task.state) for task in tasks]
    return turns[::-1]


def turn_before(request: Request) -> Request.About | None:
    """Say whether a request follows work or talk about the team. None if it is no follow-up."""
    earlier = request.follows_request_id
    if earlier and Request.objects.filter(pk=earlier, about=Request.About.TEAM).exists():
        return Request.About.TEAM
    return Request.About.WORK if earlier or request.follows_task_id else None


def last_erasure() -> int:
    """Return a number that rises with each erasure."""
    erasures = AuditLine.objects.filter(action__in=("erase_task", "erase_request"))
    return int(erasures.aggregate(last=Max("id", default=0))["last"])
