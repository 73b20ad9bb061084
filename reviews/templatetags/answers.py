"""The template tag that offers answers as lessons, on the pages where questions are answered."""

from typing import Any

from django import template

from reviews.answers.services import AnswerOffer, offers_on
from tasks.models import Task
from tasks.shortcuts import just_answered

register = template.Library()


@register.simple_tag(takes_context=True)
def answer_offers(context: Any, task: Task | str) -> list[AnswerOffer]:
    """List a task's offers. `task` is an empty string on a page that is not about one."""
    request = context.request
    answered = task if isinstance(task, Task) else just_answered(request)
    return offers_on(answered) if answered and request.actor.is_reviewer else []
