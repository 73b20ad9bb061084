"""Answers the requests of `agentrq work` that are not tools. `tasks/outside/protocol.py` has their shapes."""

from collections.abc import Callable
from typing import Any

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from pydantic import BaseModel

from agentrq.mcp.arguments import task_of
from agentrq.mcp.threads import in_thread
from foundation.errors import NotAllowed, Refused
from foundation.text import storable
from tasks.models import Task
from tasks.outside import activity, permissions, protocol, reports
from workspaces.sessions import Agent

Context = ServerRequestContext[Any, Any]
Handler = Callable[[Task, Agent, Any], BaseModel | None]


def add_work_requests(server: Server[Any], agent_of: Callable[[Context], Agent]) -> None:
    def add(request_type: type[protocol.TaskRequest], handler: Handler) -> None:
        async def respond(context: Context, request: protocol.TaskRequest) -> dict[str, Any]:
            agent = agent_of(context)
            try:
                answer = await in_thread(lambda: handler(task_of(agent, request.task_id), agent, request))
            except (Refused, NotAllowed) as refusal:
                raise MCPError(types.INVALID_PARAMS, storable(str(refusal))) from None
            return answer.model_dump(mode="json") if answer else {}

        server.add_request_handler(request_type.method, request_type, respond)

    add(protocol.GetHistory, lambda task, agent, _: activity.history_of(task, agent))
    add(protocol.ReportActivity, activity.record_activity)
    add(protocol.AskPermission, _ask_permission)
    add(protocol.Postpone, _postpone)


def _ask_permission(task: Task, agent: Agent, asked: protocol.AskPermission) -> BaseModel:
    request = permissions.PermissionRequest(asked.request_id, asked.tool_name, asked.description, asked.input)
    return protocol.PermissionAnswer.model_validate(
        {"answer": permissions.ask_while_working(task, agent, request)}
    )


def _postpone(task: Task, agent: Agent, request: protocol.Postpone) -> None:
    reports.postpone(task, agent, request.reason, request.seconds)
