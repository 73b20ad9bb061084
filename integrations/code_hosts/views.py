"""The buttons of a review that is held up on its way to a pull request."""

from django.http import HttpResponse
from django.views.decorators.http import require_POST

from foundation.pages.http import Request, back
from integrations.code_hosts import services
from tasks.shortcuts import get_task


@require_POST
def post_review(request: Request, task_id: str) -> HttpResponse:
    task = get_task(request, task_id)
    services.post_review(task, request.POST.get("output_id", ""), by=request.actor)
    return back(request, task)


@require_POST
def leave_review(request: Request, task_id: str) -> HttpResponse:
    task = get_task(request, task_id)
    services.leave_review(task, request.POST.get("output_id", ""), by=request.actor)
    return back(request, task)
