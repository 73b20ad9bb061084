"""Keeps a person's answer to a worker's question as a lesson."""

from django.contrib import messages
from django.http import HttpResponse
from django.views.decorators.http import require_POST

from foundation.pages.http import Request, back
from reviews.answers.services import keep_answer
from tasks.shortcuts import get_task


@require_POST
def keep(request: Request, task_id: str, seq: str) -> HttpResponse:
    task = get_task(request, task_id)
    item = keep_answer(task, int(seq), request.POST.get("lesson", ""), by=request.actor)
    waits = "The lesson waits for an admin's approval."
    messages.success(request, waits if item.is_suggested else "Kept the answer as a lesson.")
    return back(request, task)
