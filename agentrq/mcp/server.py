"""The SDK's server for each tier, which lists and calls the tier's tools."""

import asyncio
import json
import logging
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import anyio
from django.db import InterfaceError, OperationalError
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from pydantic import BaseModel

from agentrq.mcp.paging import PAGE_ARGUMENT, PagedCall
from agentrq.mcp.stream import CAPABILITIES
from agentrq.mcp.toolboxes import supervisor_tools, worker_tools
from foundation.api.schemas import JsonModel
from foundation.api.tools import ByClient, LiteralText, Tool, Toolbox, ToolResult, Wait
from foundation.database.leases import stopping
from foundation.database.outages import explain
from foundation.database.threads import in_thread
from foundation.errors import NotAllowed, Refused
from foundation.ids import ID_PATTERN
from foundation.llm.types import Json
from foundation.observability.spans import Span, callers_trace
from foundation.prompts import render_prompt
from foundation.text import did_you_mean, one_line, storable
from tasks.code import changes
from tasks.external import activity, protocol
from tasks.external.questions import PermissionRequest, ask_while_working
from tasks.external.reservations import record_heartbeat
from tasks.external.services import postpone
from tasks.models import Task
from tasks.runs import RunLost
from tasks.shortcuts import task_of
from workspaces.tokens.models import Token
from workspaces.tokens.sessions import Agent, beat_seconds

logger = logging.getLogger(__name__)

CALL = "agentrq.call"
POLL_SECONDS = 0.25
PROGRESS_SECONDS = 15
# Claude Code and Codex give up on a call after 60 seconds.
MODEL_WAIT_SECONDS = 50
MODEL_CALL_SECONDS = 55
Context = ServerRequestContext[Any, Any]
Handler = Callable[[Task, Agent, Any], BaseModel | None]


@dataclass(frozen=True)
class CallContext:
    """What the endpoint tells a tool call, through the request's scope."""

    agent: Agent
    client_left: asyncio.Event
    client_name: str
    # What tools/list shows. The tier's other tools can still be called.
    listed: list[Tool]


class _ToolServer(Server[Any]):
    def __init__(self, toolbox: Toolbox, instructions: str, experimental: dict[str, Json] | None) -> None:
        super().__init__(
            "agentrq",
            version=version("agentrq"),
            instructions=render_prompt(instructions, groups=toolbox.groups),
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        self._toolbox, self._experimental = toolbox, experimental

    def get_capabilities(self, *arguments: Any, **options: Any) -> types.ServerCapabilities:
        capabilities = super().get_capabilities(*arguments, **options)
        return capabilities.model_copy(update={"experimental": self._experimental})

    async def _list_tools(self, context: Context, params: object) -> types.ListToolsResult:
        call = _call_of(context)
        offered = [tool for tool in call.listed if tool.is_read_only or not call.agent.is_read_only]
        # The results' schemas are three quarters of a listing, so a short one goes without.
        is_whole = len(call.listed) == len(self._toolbox.tools)
        return types.ListToolsResult(
            tools=[_listing(tool, call.agent.is_model, is_whole) for tool in offered]
        )

    async def _call_tool(self, context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        tool, call = self._toolbox.tools.get(params.name), _call_of(context)
        if tool is None:
            advice = f"tools/list has them, with ?tools=all.{did_you_mean(params.name, self._toolbox.tools)}"
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool: {one_line(params.name, 80)}. {advice}")
        arguments = params.arguments or {}
        try:
            with _span_for(tool, arguments, context):
                answer = _call_for_model if call.agent.is_model else _call_for_program
                return await answer(tool, arguments, context)
        except (Refused, NotAllowed) as refusal:
            return _failure(str(refusal))
        except RunLost:
            return _failure("The task was stopped or taken back a moment ago. Ask for the next one.")
        except (InterfaceError, OperationalError) as error:
            logger.warning("The MCP tool %s could not use the database: %s", tool.name, error)
            return _failure(explain(error))
        except Exception:
            logger.exception("The MCP tool %s failed", tool.name)
            return _failure("AgentRQ hit an unexpected error; its log has the details. Try again shortly.")


def toolbox_for(agent: Agent) -> Toolbox:
    return worker_tools if agent.token.workspace_id else supervisor_tools


@cache
def server_for(*, is_worker: bool) -> Server[Any]:
    if is_worker:
        server = _ToolServer(worker_tools, "outside/worker_instructions", CAPABILITIES)
        _add_work_requests(server)
        return server
    return _ToolServer(supervisor_tools, "outside/supervisor_instructions", None)


def _call_of(context: Context) -> CallContext:
    assert context.request is not None
    call: CallContext = context.request.scope[CALL]
    return call


def _span_for(tool: Tool, arguments: Json, context: Context) -> Span:
    span = Span(f"tools/call {tool.name}", trace=callers_trace(context.meta or {}), kind="server")
    span.attributes |= {
        "mcp.method.name": "tools/call",
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": tool.name,
    }
    for name, argument in (("task_id", "taskId"), ("request_id", "requestId")):
        if isinstance(id_ := arguments.get(argument), str) and re.fullmatch(ID_PATTERN, id_):
            span.ids[name] = id_
    return span


async def _call_for_program(tool: Tool, arguments: Json, context: Context) -> types.CallToolResult:
    call = _call_of(context)
    answer = await in_thread(lambda: tool.call(call.agent, arguments), is_queued=tool.is_queued)
    if isinstance(answer, Wait):
        answer = await _waited_for(answer, context, answer.seconds)
    return _result(await in_thread(answer.for_program) if isinstance(answer, ByClient) else answer)


async def _call_for_model(tool: Tool, arguments: Json, context: Context) -> types.CallToolResult:
    """Answer with one page and no structured copy, before the client gives up."""
    call = _call_of(context)
    paged = PagedCall(tool, call.agent, arguments, call.client_name)
    with anyio.move_on_after(MODEL_CALL_SECONDS):
        answer = await in_thread(paged.run, is_queued=tool.is_queued)
        if isinstance(answer, Wait):
            answer = await _waited_for(answer, context, min(answer.seconds, MODEL_WAIT_SECONDS))
        return types.CallToolResult(content=[await in_thread(partial(paged.content, answer))])
    advice = "Call again in a minute." if tool.has_pages else "Look at what it did before you call again."
    return _failure(f"{tool.name} is taking longer than your client waits, and goes on. {advice}")


async def _waited_for(wait: Wait, context: Context, seconds: float) -> ToolResult:
    """Poll until there is an answer. It holds no thread, and reserves nothing for a client that has left."""
    call, report_at = _call_of(context), time.monotonic()
    deadline, beat_at = time.monotonic() + seconds, time.monotonic()

    def check() -> ToolResult | None:
        nonlocal beat_at
        if not Token.objects.filter(pk=call.agent.token.pk, revoked_at=None).exists():
            raise NotAllowed("This token has been revoked.")
        if time.monotonic() - beat_at >= beat_seconds():
            beat_at = time.monotonic()
            record_heartbeat(call.agent)
        return wait.check()

    while (left := deadline - time.monotonic()) > 0:
        if time.monotonic() >= report_at:
            report_at += PROGRESS_SECONDS
            await context.session.report_progress(max(seconds - left, 0), seconds, "Waiting.")
        await asyncio.sleep(min(left, POLL_SECONDS))
        if call.client_left.is_set() or stopping.is_set():
            break
        if answer := await in_thread(check):
            return answer
    return await in_thread(wait.give_up)


@cache
def _listing(tool: Tool, is_for_model: bool, with_result: bool) -> types.Tool:
    arguments = tool.input_schema
    if is_for_model and tool.has_pages:
        arguments["properties"]["page"] = PAGE_ARGUMENT
    hints = types.ToolAnnotations(
        read_only_hint=tool.is_read_only, destructive_hint=tool.is_destructive, open_world_hint=False
    )
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=arguments,
        output_schema=tool.output_schema if with_result and not is_for_model else None,
        annotations=hints,
    )


def _result(answer: str | JsonModel | LiteralText) -> types.CallToolResult:
    if isinstance(answer, str):
        return types.CallToolResult(content=[types.TextContent(text=answer)])
    data = (answer.data if isinstance(answer, LiteralText) else answer).as_json()
    text = answer.text if isinstance(answer, LiteralText) else json.dumps(data, ensure_ascii=False)
    return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=data)


def _failure(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=storable(message))], is_error=True)


def _add_work_requests(server: Server[Any]) -> None:
    """Add the requests that `agentrq work` makes beside the tools."""

    def add(request_type: type[protocol.TaskRequest], handler: Handler) -> None:
        serve(request_type, lambda agent, request: handler(task_of(agent, request.task_id), agent, request))

    def serve(
        request_type: type[protocol.Request], handler: Callable[[Agent, Any], BaseModel | None]
    ) -> None:
        async def respond(context: Context, request: protocol.Request) -> dict[str, Any]:
            agent = _call_of(context).agent
            try:
                answer = await in_thread(lambda: handler(agent, request))
            except (Refused, NotAllowed) as refusal:
                raise MCPError(types.INVALID_PARAMS, storable(str(refusal))) from None
            return answer.model_dump(mode="json") if answer else {}

        server.add_request_handler(request_type.method, request_type, respond)

    add(protocol.GetHistory, _history)
    add(protocol.ReportActivity, activity.record_activity)
    add(protocol.AskPermission, _ask_permission)
    add(protocol.Postpone, _postpone)
    add(protocol.GetBundle, lambda task, _, request: changes.bundle_of(task, request))
    add(protocol.BeginChange, changes.begin_change)
    add(protocol.AddToChange, changes.add_to_change)
    add(protocol.ReportDrift, lambda task, _, request: changes.record_drift(task, request))
    serve(protocol.GetStanding, changes.standing_of)


def _history(task: Task, agent: Agent, request: protocol.GetHistory) -> BaseModel:
    history = activity.history_of(task, agent)
    history.start = changes.start_of(task) if request.wants_start else None
    return history


def _ask_permission(task: Task, agent: Agent, asked: protocol.AskPermission) -> BaseModel:
    request = PermissionRequest(asked.request_id, asked.tool_name, asked.description, asked.input)
    return protocol.PermissionAnswer.model_validate({"answer": ask_while_working(task, agent, request)})


def _postpone(task: Task, agent: Agent, request: protocol.Postpone) -> None:
    postpone(task, agent, request.reason, request.seconds)
