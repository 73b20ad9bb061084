from django import template

from foundation.accounts.actors import Actor
from supervision.heirs import visible_heir
from supervision.redirects import moved_to
from supervision.requests.links import request_ids_of
from tasks.models import Task

register = template.Library()
register.filter("heir", visible_heir)
register.simple_tag(moved_to)


@register.simple_tag
def request_id_of(task: Task, actor: Actor) -> str | None:
    """Return the id of the request that a task is a piece of, if the actor may see it."""
    return request_ids_of([task.id], actor).get(task.id)
