"""Template tags that show a thread, and the box that continues it, on a request's or a task's page."""

from typing import Any

from django import template

from foundation import limits
from foundation.accounts.actors import Actor
from supervision.plans.progress import Plan
from supervision.requests.models import Request
from supervision.talk.figures import without_links
from supervision.talk.models import Reply
from supervision.threads.queries import Excerpt, Work, read_turns, subjects_of, thread_of, turn_of
from supervision.threads.services import is_finished, why_not_continue
from tasks.models import Task

register = template.Library()

# The latest turns stand open. Of those before them, so many are in a fold, and the rest a click further.
OPEN_TURNS, FOLDED_TURNS = 3, 50
CHARACTERS_SHOWN = 1_500

register.simple_tag(subjects_of)


@register.inclusion_tag("supervision/threads/_earlier.html")
def earlier_turns(work: Work, actor: Actor) -> dict[str, Any]:
    if isinstance(work, Task) and work.needs_thread:
        work = turn_of(work, actor)
    if not (isinstance(work, Request) and work.thread_id):
        return {}
    earlier = thread_of(work, actor).earlier
    turns = read_turns(earlier[-OPEN_TURNS - FOLDED_TURNS :], CHARACTERS_SHOWN)
    replies = {each.request_id: each for each in Reply.objects.filter(request__in=[t.work.id for t in turns])}
    for turn in turns:
        if (reply := replies.get(turn.work.id)) and reply.is_readable_by(actor):
            text = "\n\n".join(filter(None, [without_links(reply.text), *reply.drafts]))
            turn.answer = Excerpt(text[:CHARACTERS_SHOWN], len(text))
    return {
        "first": next(iter(earlier), None),
        "count": len(earlier) - OPEN_TURNS,
        "folded": turns[:-OPEN_TURNS],
        "turns": turns[-OPEN_TURNS:],
    }


@register.inclusion_tag("supervision/threads/_next.html", takes_context=True)
def next_turns(context: template.Context, work: Work, plan: Plan | None = None) -> dict[str, Any]:
    """Show the links to the later turns, and the box."""
    if isinstance(work, Task) and not is_finished(work):
        return {}
    actor = context["actor"]
    return {
        "work": work,
        "is_task": isinstance(work, Task),
        "later": thread_of(turn_of(work, actor) if isinstance(work, Task) else work, actor).later,
        "may_continue": actor.is_reviewer and not why_not_continue(work, plan),
        "most_bytes": limits.FILE_BYTES_A_MESSAGE,
    }


@register.filter
def subject_of(subjects: dict[str, str], request: Request) -> str:
    return subjects.get(request.thread_id, "")
