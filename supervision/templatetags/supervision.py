"""Template tags for merged workspaces, held-up work and the supervisor's replies."""

from typing import Any

from django import template

from foundation.accounts.actors import Actor
from supervision.cards.models import Card, cards_of
from supervision.merges import visible_merge_target
from supervision.requests.holds import Hold
from supervision.requests.models import Request
from supervision.requests.queries import request_ids_of
from supervision.services import moved_to
from supervision.talk.queries import reply_for
from tasks.models import Task
from workspaces.privacy import ERASED

register = template.Library()
register.filter("merged_into", visible_merge_target)
register.simple_tag(moved_to)


@register.simple_tag
def request_id_of(task: Task, actor: Actor) -> str | None:
    """Return the id of the request that a task is a piece of, if the actor may see it."""
    return request_ids_of([task.id], actor).get(task.id)


@register.simple_tag(takes_context=True)
def reply_to(context: template.RequestContext, asked: Request) -> dict[str, Any]:
    """Return what the reader may see of a request's reply and its cards."""
    actor = context["actor"]
    reply, cards = reply_for(asked, actor), cards_of(asked, actor)
    return {
        "cards": cards,
        "reply": reply,
        "text": reply and reply.text_at(context.request.build_absolute_uri("/")),
        "may_give_to_worker": asked.is_talk
        and asked.state != Request.State.CANCELLED
        and asked.text != ERASED
        and not any(card.state == Card.State.CONFIRMED for card in cards),
    }


@register.filter
def of_request(holds: dict[str, Hold | None], request_id: str) -> Hold | None:
    return holds[request_id]
