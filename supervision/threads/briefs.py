"""Adds the thread to the tasks of a follow-up."""

from dataclasses import replace

from foundation import limits
from foundation.prompts import render_prompt
from foundation.text import one_line
from supervision.plans.models import Step
from supervision.requests.models import Request, RequestFile
from supervision.threads.context import ThreadContext
from tasks.files.models import StoredFile
from tasks.files.services import stored_fields
from tasks.services import NewTask

REMINDER = 500


def with_thread(tasks: list[NewTask], step: Step, context: ThreadContext, workspace_id: str) -> list[NewTask]:
    """Give a step the earlier turns if it gets the request's text, and those of their files that it names.

    A follow-up that is passed on word for word gets everything.
    """
    files: list[StoredFile] = [
        file for file in context.files if step.is_verbatim or file.filename in step.filenames
    ]
    if step.gets_request:
        files += [RequestFile(**stored_fields(file)) for file in context.wholes]
        Request.objects.filter(pk=step.request_id).update(left_out=context.left_out)
    return [
        replace(
            new,
            brief=_brief(new.brief, step, context.text) if step.gets_request else new.brief,
            title=_title(new.title, context) if step.is_verbatim else new.title,
            files=[*new.files, *files],
            parent=context.parent_in(workspace_id),
            needs_thread=step.is_verbatim,
        )
        for new in tasks
    ]


def _brief(text: str, step: Step, earlier: str) -> str:
    # Said again at the end, or a small model answers the last thing that it read.
    reminder = one_line(step.goal or text, REMINDER)
    return render_prompt("threads/follow_up", text=text, earlier=earlier, reminder=reminder)


def _title(words: str, context: ThreadContext) -> str:
    """Name the subject too, since "now in French" says little in a queue."""
    return one_line(f"{words} · {context.turns[0].work.title}", limits.TITLE)
