"""Finds the diff that a page names, if the caller may see it."""

from collections.abc import Sequence

from django.http import Http404
from django.shortcuts import get_object_or_404
from django.template.loader import render_to_string

from foundation.pages.http import Request, number_in
from reviews import services
from reviews.comments.shown import Comments, comments_beside
from reviews.diffs.outline import File
from reviews.diffs.screen import Placed, Screen
from reviews.diffs.sources import AttachedDiff, ChangeDiff
from tasks.code.models import Change, Checkout
from tasks.files.models import Attachment
from tasks.models import Output, Task
from tasks.states import State


def get_output(request: Request, output_id: str) -> Output:
    outputs = Output.objects.filter(request.actor.scope("task__workspace_id"), task__erased_at=None)
    return get_object_or_404(outputs.select_related("task"), pk=output_id)


def get_file(screen: Screen, number: str) -> File:
    if number != str(number_in(number)) or int(number) >= len(screen.outline.files):
        raise Http404
    return screen.outline.files[int(number)]


def comments_seen(request: Request, output: Output) -> Comments:
    task, actor = output.task, request.actor
    can_add = (actor.is_admin or (actor.is_reviewer and task.state != State.ESCALATED)) and (
        (task.awaits_verdict and task.output_id == output.id)
        or services.can_overrule(task, output, services.standing_verdicts(task))
    )
    return comments_beside(output, task, actor, can_add=can_add)


def change_screen(request: Request, output: Output, comments: Comments | None = None) -> Screen:
    if not output.change_id:
        raise Http404
    change = get_object_or_404(Change.objects.briefly(), pk=output.change_id)
    source = ChangeDiff(change.id, "since" in request.GET and bool(change.since), output.id)

    def card(placed: Placed, shows_quote: bool) -> str:
        context = {"comment": placed.comment, "is_earlier": placed.is_earlier, "shows_quote": shows_quote}
        return render_to_string("reviews/comments/_comment.html", context, request)

    return Screen(
        source, output.task, request.actor, card, change, comments or comments_seen(request, output)
    )


def attached_screen(request: Request, attachment: Attachment, task: Task) -> Screen:
    return Screen(AttachedDiff(attachment.id), task, request.actor, lambda *_: "")


def screen_beside(
    request: Request, output: Output, comments: Comments, given: Sequence[Attachment]
) -> Screen | None:
    """Find the diff that an output is judged by: its own change, or the pull request that it reviews."""
    task = output.task
    if output.change_id and not task.erased_at:
        return change_screen(request, output, comments)
    diffs = [file for file in given if file.filename.endswith(".diff")]
    if diffs and Checkout.objects.filter(task=task.id).exclude(review_ref="").exists():
        return attached_screen(request, diffs[0], task)
    return None
