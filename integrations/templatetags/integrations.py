from typing import Any

from django import template
from django.template.context import RequestContext

from integrations.automations.events import Consequences, consequences_of, may_have_consequences
from integrations.code_hosts.services import is_held_up, posting_of
from integrations.shipping.status import status_of
from tasks.models import Output, Task

register = template.Library()


@register.inclusion_tag("integrations/code_hosts/_posting.html", takes_context=True)
def posting_status(context: RequestContext, task: Task) -> dict[str, Any]:
    """Say where the review of a pull request will be posted, or what holds it up."""
    shared, posting = {name: context.get(name) for name in ("actor", "here")}, posting_of(task)
    return shared | {"posting": posting, "task": task, "is_held_up": posting and is_held_up(posting, task)}


@register.simple_tag(takes_context=True)
def consequences(context: RequestContext, task: Task, output: Output) -> Consequences | None:
    """Return what approving an output fires. Most fire nothing, which is looked up once for a list."""
    known = vars(context.request)
    if "may_fire" not in known:
        known["may_fire"] = may_have_consequences()
    is_in_queue = task.awaits_verdict and not task.awaits_judge
    if is_in_queue and known["may_fire"].isdisjoint([task.id, task.workspace_id]):
        return None
    return consequences_of(task, output)


@register.inclusion_tag("integrations/shipping/_status.html", takes_context=True)
def delivery_status(context: RequestContext, task: Task, output: Output | None) -> dict[str, Any]:
    """Say what approving a change will do, or what has become of it. An output without one costs nothing."""
    shared = {name: context.get(name) for name in ("actor", "here")}
    return shared | {"status": status_of(task, output), "task": task, "output": output}
