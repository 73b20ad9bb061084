import json
import sys

import pytest
from django.core.exceptions import ImproperlyConfigured

from agentrq import environment
from foundation.observability import spans
from tasks.models import Task
from tests import team as asking
from tests.model_server import Error, Reply
from tests.reviews.judge import scripted_judge
from tests.reviews.replay import replays
from tests.supervision.requests import requester
from tests.tasks.tools.calls import uploads, use
from tests.team import distilled, learn

CALLER = "0af7651916cd43dd8448eb211c80319c"
TRACEPARENT = f"00-{CALLER}-b7ad6b7169203331-01"


def test_every_step_of_a_plan_is_in_the_trace_of_its_request(admin, team, model, traced):
    request = requester.finish(admin, requester.start(admin, model))

    collector = traced()
    step = "submit_request > start_step"
    assert collector.paths_in(collector.one("submit_request").trace_id) == {
        "submit_request",
        "submit_request > plan",
        "submit_request > plan > chat test-model",
        step,
        f"{step} > create_task",
        f"{step} > create_task > verdict",
        *(
            f"{step} > create_task > invoke_agent {name}{inside}"
            for name in team
            for inside in ("", " > recall", " > chat test-model")
        ),
    }
    assert len({span.trace_id for span in collector.spans}) == 1
    assert {span.attributes["agentrq.request_id"] for span in collector.spans} == {request.id}


def test_a_moved_task_and_what_is_learned_from_it_stay_in_its_trace(admin, team, model, traced):
    first = admin.add_task(team["Legal"])
    admin.submit(f"/tasks/{first.id}/move/", workspace_id=team["Writing"].id)
    asking.work()
    model.script(distilled("Be brief."))
    admin.judge(Task.objects.get(workspace=team["Writing"]), "reject", note="Far too long.")
    learn()

    collector = traced()
    paths = collector.paths_in(collector.one("move_task").trace_id)
    assert "create_task > move_task > create_task > invoke_agent Writing" in paths
    assert "create_task > move_task > create_task > learn > chat test-model" in paths


def test_a_review_is_in_its_tasks_trace_and_a_trial_in_its_own(admin, workspace, model, traced):
    replays.approved(admin, workspace, model)
    replay = replays.replayed(admin, workspace, model, mission=replays.DRAFT)
    admin.configure(workspace, review_policy="supervisor")
    scripted_judge.reviewed(admin, workspace, model, scripted_judge.checks())

    collector = traced()
    assert "create_task > judge > chat test-model" in collector.paths_in(collector.one("judge").trace_id)
    trials = collector.named("trial")
    assert {trial.attributes["agentrq.replay_id"] for trial in trials} == {replay.id}
    for trial in trials:
        paths = collector.paths_in(trial.trace_id)
        assert "trial > chat test-model" in paths
        assert all(path.startswith("trial") for path in paths)


def test_a_failure_is_named_by_its_kind_and_not_by_its_words(admin, workspace, model, traced):
    model.script(use("run_python", code="print(confidential)"), Error(400, "I will not say confidential."))
    model.default = Error(400, "I will not say confidential.")
    admin.finished_task(workspace, "Say confidential.")

    collector = traced()
    failed = {span.name: span.attributes["error.type"] for span in collector.spans if span.has_failed}
    assert failed == {
        "execute_tool run_python": "tool_error",
        "chat test-model": "rejected",
        "invoke_agent Docs": "rejected",
    }
    assert b"confidential" not in collector.bytes


def test_texts_are_sent_when_asked_for_but_without_secrets(admin, workspace, model, traced, settings):
    settings.TRACES_HOLD_TEXT = True
    model.script(use("run_python", code="print(6 * 7)"), Reply("It is 42."))
    admin.finished_task(workspace, "Count in postgres://app:hunter2@db/app.")

    collector = traced()
    chat, tool = collector.named("chat test-model")[-1].attributes, collector.one("execute_tool run_python")
    _, brief, call, result = (turn["parts"][0] for turn in json.loads(chat["gen_ai.input.messages"]))
    assert "postgres://app:[hidden]@db/app" in brief["content"]
    assert (call["name"], result["id"]) == ("run_python", tool.attributes["gen_ai.tool.call.id"])
    assert json.loads(chat["gen_ai.output.messages"])[0]["parts"] == [
        {"type": "text", "content": "It is 42."}
    ]
    assert "42" in tool.attributes["gen_ai.tool.call.result"]


def test_outside_agents_continue_their_callers_trace(outside, worker, connect, url_for, traced):
    arguments = {"workspaceId": outside.id, "title": "Hi", "body": "Greet.", "assignee": "agent"}
    boss = connect(url_for())
    boss.request("tools/call", name="createTask", arguments=arguments, _meta={"traceparent": TRACEPARENT})
    boss.request("tools/call", name="listWorkspaces", arguments={}, _meta={"traceparent": ["nonsense"]})
    task_id = worker.start_next()
    worker.text("submitOutput", taskId=task_id, text="Hello.")

    collector = traced()
    assert "tools/call createTask > create_task > invoke_agent Docs" in collector.paths_in(CALLER)
    assert (
        collector.path_to(collector.one("tools/call listWorkspaces"))
        == "POST /mcp > tools/call listWorkspaces"
    )
    run, handing_in = collector.one("invoke_agent Docs"), collector.one("tools/call submitOutput")
    assert [link.span_id.hex() for link in run.raw.links] == [handing_in.id]
    assert run.raw.start_time_unix_nano < handing_in.raw.start_time_unix_nano
    assert b"arq_" not in collector.bytes


def test_a_refused_request_leaves_no_span(admin, team, traced):
    twins = [*uploads({"a.txt": b"1"}), *uploads({"a.txt": b"2"})]
    assert admin.post("/requests/new/", text="Compare them.", attachments=twins).status_code == 422

    assert traced().spans == []


def test_without_tracing_a_task_needs_no_sdk_and_stores_nothing(admin, workspace, monkeypatch):
    for name in ("foundation.observability.exporting", "opentelemetry.sdk.trace"):
        monkeypatch.setitem(sys.modules, name, None)

    task = admin.finished_task(workspace)

    assert (task.state, task.trace) == ("in_review", "")


@pytest.mark.parametrize(
    ("variables", "outcome"),
    [
        ("SERVICE_NAME=ours EXPORTER_OTLP_PROTOCOL=grpc", False),
        ("TRACES_EXPORTER=otlp", True),
        ("EXPORTER_OTLP_TRACES_ENDPOINT=http://localhost:4318/v1/traces", True),
        ("EXPORTER_OTLP_ENDPOINT=http://localhost:4318 SDK_DISABLED=true", False),
        ("EXPORTER_OTLP_ENDPOINT=http://localhost:4318 TRACES_EXPORTER=none", False),
        (
            "TRACES_EXPORTER=otlp EXPORTER_OTLP_PROTOCOL=grpc EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf",
            True,
        ),
        ("TRACES_EXPORTER=otlp EXPORTER_OTLP_PROTOCOL=grpc", "PROTOCOL must be http/protobuf, not 'grpc'"),
        ("TRACES_EXPORTER=zipkin", "must be otlp or none"),
        ("EXPORTER_OTLP_ENDPOINT=localhost:4318", "ENDPOINT must start with http://"),
    ],
)
def test_the_standard_variables_turn_it_on(variables, outcome, monkeypatch):
    for variable in variables.split():
        monkeypatch.setenv(*f"OTEL_{variable}".split("="))

    if isinstance(outcome, bool):
        assert environment.wants_tracing() is outcome
    else:
        with pytest.raises(ImproperlyConfigured, match=outcome):
            environment.wants_tracing()


def test_a_value_that_the_sdk_refuses_is_a_clear_error(collector, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
    monkeypatch.setenv("OTEL_BSP_MAX_QUEUE_SIZE", "-1")

    with pytest.raises(ImproperlyConfigured, match="max_queue_size"):
        spans.start_tracing()
