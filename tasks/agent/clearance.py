"""Decides, from rows alone, whether a recorded call may run. The caller is `writing` the run."""

from foundation.text import one_line
from tasks.models import Event, Permission, Run
from tasks.permissions import put_to_people
from tasks.tools.calling import Use
from tasks.tools.catalog import TOOL_SUMMARIES

DESCRIPTION = 500


def permission_for(run: Run, reply: Event, use: Use) -> Permission | None:
    """None if it needs none. An answer holds for one start of one call, with the input that was shown."""
    call = use.call
    later = run.task.events.filter(seq__gt=reply.seq, kind=Event.Kind.TOOL_START)
    starts = sum(data["call"] == call.id for data in later.values_list("data", flat=True))
    position = [each["id"] for each in reply.data["calls"]].index(call.id)
    request = {
        "request_id": f"{reply.seq}.{position}.{starts}",
        "tool_name": call.name,
        "input": use.shown_arguments,
    }
    if permission := run.task.permissions.filter(token=None, **request).first():
        return permission
    if not (use.tool.needs_permission or starts):
        return None
    description = one_line(TOOL_SUMMARIES.get(call.name, use.tool.spec.description), DESCRIPTION)
    permission = run.permissions.create(
        workspace=run.workspace, task=run.task, description=description, is_repeat=bool(starts), **request
    )
    put_to_people(permission, by=run.worker)
    # That wrote to the transcript.
    run.task.refresh_from_db(fields=["last_seq"])
    return permission
