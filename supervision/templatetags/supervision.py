"""Template filters for merged workspaces and held-up work."""

from django import template

from foundation.accounts.actors import Actor
from supervision.merges import visible_merge_target
from supervision.requests.holds import Hold
from supervision.requests.queries import request_ids_of
from supervision.services import moved_to
from tasks.models import Task

register = template.Library()
register.filter("merged_into", visible_merge_target)
register.simple_tag(moved_to)


@register.simple_tag
def request_id_of(task: Task, actor: Actor) -> str | None:
    """Return the id of the request that a task is a piece of, if the actor may see it."""
    return request_ids_of([task.id], actor).get(task.id)


@register.filter
def of_request(holds: dict[str, Hold | None], request_id: str) -> Hold | None:
    return holds[request_id]
