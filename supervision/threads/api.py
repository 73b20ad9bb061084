"""The MCP tool and the REST route that continue a task or a request."""

from typing import Annotated

from ninja import Router
from pydantic import Field

from foundation.api.tools import Toolbox
from foundation.errors import Refused
from supervision.requests import schemas
from supervision.requests.models import Request
from supervision.requests.questions import answer_question
from supervision.requests.shortcuts import request_of, visible_request
from supervision.talk.recognition import about_of
from supervision.threads import services
from tasks.models import Origin
from tasks.schemas import Metadata, Reference, SourceUrl, Uploads, WithUploads, files_of
from tasks.shortcuts import task_of, visible_task
from workspaces.tokens.auth import Bearer, Call, Kind
from workspaces.tokens.sessions import Agent

tools = Toolbox("requests")
router = Router(tags=["Requests"], by_alias=True)


class NewFollowUp(WithUploads):
    text: Annotated[str, Field(description='What is needed next, such as "now in French".')]
    task_id: Annotated[str, Field(description="The finished task that it carries on from.")] = ""
    request_id: Annotated[str, Field(description="Or the finished request.")] = ""
    reference: Reference = ""
    source_url: SourceUrl = ""
    metadata: Metadata = None
    about: schemas.About = None
    may_ask: schemas.MayAsk = False


@tools.tool()
def follow_up(
    agent: Agent,
    text: str,
    task_id: str = "",
    request_id: str = "",
    attachments: Uploads = (),
    about: schemas.About = None,
) -> schemas.OneRequest:
    """Continue a finished task or request, as with "now in French". Give one of the two ids. It starts a new
    request, which gets the earlier briefs, approved answers and files. It takes back no approval.
    On a request that is "asking", the text answers its question instead."""
    _check_one(task_id, request_id)
    earlier = task_of(agent, task_id) if task_id else request_of(agent, request_id)
    if isinstance(earlier, Request) and earlier.state == Request.State.ASKING:
        if attachments:
            raise Refused("An answer to the supervisor's question takes no files.", field="attachments")
        answer_question(earlier, text, by=agent.actor)
        return schemas.one_request(earlier)
    made = services.follow_up(
        earlier,
        text,
        files_of(attachments),
        by=agent.actor,
        may_ask=agent.is_model,
        about=about_of(about, agent.actor, in_own_words=agent.is_model),
    )
    return schemas.one_request(made)


@router.post("/follow-ups", response={201: schemas.Request}, auth=Bearer(Kind.SUBMIT_ONLY))
def follow_up_route(request: Call, body: NewFollowUp) -> schemas.Request:
    """Continue a finished task or request. It starts a new request, which gets the earlier briefs, approved
    answers and files, and usually the same worker. It takes back no approval."""
    _check_one(body.task_id, body.request_id)
    earlier = (
        visible_task(request, body.task_id) if body.task_id else visible_request(request, body.request_id)
    )
    origin = Origin(body.reference, body.source_url, body.metadata or {})
    made = services.follow_up(
        earlier,
        body.text,
        body.files(),
        by=request.actor,
        origin=origin,
        may_ask=body.may_ask,
        about=about_of(body.about, request.actor),
    )
    return schemas.whole_request(request, visible_request(request, made.id))


def _check_one(task_id: str, request_id: str) -> None:
    if bool(task_id) == bool(request_id):
        raise Refused("Give either taskId or requestId.", field="task_id")
