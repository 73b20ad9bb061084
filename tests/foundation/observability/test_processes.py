"""Web, worker and beat on PostgreSQL and Redis, with traces and JSON logs."""

import json
from urllib.parse import urlsplit

import pytest

from tests.model_server import Reply
from tests.product import PASSWORD, Visitor
from tests.services import eventually
from tests.tasks.tools.calls import use

pytestmark = pytest.mark.standalone

CALLER = "4bf92f3577b34da6a3ce929d0e0e4736"
MODEL_KEY, COLLECTOR_KEY = "the-key-of-the-model", "the-key-of-the-collector"


@pytest.mark.parametrize("either_installation", ["team"], indirect=True)
@pytest.mark.slow
def test_one_trace_and_one_log_follow_a_request_across_processes(
    either_installation, model_server, collector
):
    product = either_installation
    product.environment |= {
        "AGENTRQ_LOG_FORMAT": "json",
        "OPENAI_API_KEY": MODEL_KEY,
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
        "OTEL_EXPORTER_OTLP_HEADERS": f"x-key={COLLECTOR_KEY}",
        "OTEL_RESOURCE_ATTRIBUTES": "deployment.environment.name=staging",
        # So that only the shutdown sends anything.
        "OTEL_BSP_SCHEDULE_DELAY": "600000",
    }
    admin = Visitor(product.start().url)
    link = urlsplit(product.run("user", "invite", "ada", "--role", "admin").stdout.strip()).path
    admin.submit(link, password=PASSWORD, again=PASSWORD)
    admin.create_workspace("Docs", "Write the docs.")
    admin.create_workspace("Sums", "Do arithmetic.")
    token = product.run("token", "create", "--supervisor").stdout.strip()
    routed = json.dumps({"reason": "A sum.", "choice": "Sums", "certainty": "high"})
    model_server.script(routed, use("run_python", code="print('zebra')"), Reply("A zebra.", usage=(31, 7)))

    headers = {"Authorization": f"Bearer {token}", "traceparent": f"00-{CALLER}-00f067aa0ba902b7-01"}
    made = admin.http.post("/api/v1/requests", json={"brief": "Count each zebra."}, headers=headers)
    assert made.status_code == 201, made.text
    eventually(lambda: "invoke_agent Sums" in product.worker.printed)
    admin.read(f"/requests/{made.json()['id']}/?token={token}")
    assert {process.interrupt() for process in product.processes} == {0}

    route = "POST /api/v1/requests > submit_request > route"
    run = "POST /api/v1/requests > submit_request > start_step > create_task > invoke_agent Sums"
    expected = {f"{route} > chat test-model", f"{run} > chat test-model", f"{run} > execute_tool run_python"}
    assert expected <= collector.paths_in(CALLER)
    answer = [s for s in collector.named("chat test-model") if s.trace_id == CALLER][-1]
    assert {name: value for name, value in answer.attributes.items() if name.startswith("gen_ai.")} == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "test-model",
        "gen_ai.output.type": "text",
        "gen_ai.response.model": "test-model",
        "gen_ai.response.id": "chat-1",
        "gen_ai.response.finish_reasons": ["stop"],
        "gen_ai.usage.input_tokens": 31,
        "gen_ai.usage.output_tokens": 7,
    }
    assert answer.resource["service.name"] == "agentrq"
    assert (answer.resource["deployment.environment.name"], collector.keys) == ("staging", {COLLECTOR_KEY})

    web, worker, beat = ([*map(json.loads, each.printed.splitlines())] for each in product.processes)
    assert "There is no admin yet. Run: agentrq user invite NAME --role admin" in messages_of(web)
    assert messages_of(beat) == ["The AgentRQ beat is running."]
    submitted = web[messages_of(web).index("submit_request")]
    called = next(line for line in worker if line.get("span_id") == answer.id)
    assert submitted["http_request_id"] == made.headers["X-Request-ID"]
    assert submitted["request_id"] == called["request_id"] == made.json()["id"]
    assert submitted["trace_id"] == called["trace_id"] == CALLER
    assert called["task_id"] == answer.attributes["agentrq.task_id"]
    assert called["run_id"] == answer.attributes["agentrq.run_id"]
    everything = json.dumps([web, worker, beat]) + collector.bytes.decode("latin-1")
    for secret in (link.split("/")[2], PASSWORD, token, MODEL_KEY, COLLECTOR_KEY, "zebra"):
        assert secret not in everything


def messages_of(lines):
    return [line["message"] for line in lines]
