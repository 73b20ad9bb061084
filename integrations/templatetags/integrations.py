from django import template
from django.template.context import RequestContext

from integrations.automations.events import Consequences, consequences_of, may_have_consequences
from tasks.models import Output, Task

register = template.Library()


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
