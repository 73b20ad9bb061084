"""The template tag that shows a task's open questions on its page."""

from django import template
from django.db.models import Q

from agentrq.dashboard.needs import NeedCard, need_cards
from foundation.accounts.actors import Actor
from tasks.external.models import Elicitation
from tasks.models import Task
from tasks.states import State
from workspaces.needs.models import Need

register = template.Library()


@register.simple_tag
def open_questions(task: Task, actor: Actor) -> list[NeedCard]:
    """Return a card for each permission request and form that the task's agent waits for."""
    if task.state != State.RUNNING and not task.awaits_permission:
        return []
    permissions = task.permissions.filter(answer="")
    forms = Elicitation.objects.filter(run__task=task, action="")
    is_asked = Q(subject_id__in=permissions.values("id")) | Q(subject_id__in=forms.values("id"))
    return need_cards(list(Need.objects.filter(is_asked)), actor)
