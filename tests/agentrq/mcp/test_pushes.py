import json
import re

import pytest

from tasks.external.models import Permission
from tests.agentrq.mcp.agents import Failed
from tests.services import eventually
from tests.team import at_once, fresh, in_background, text_of
from workspaces.tokens.models import AgentSession


def answer(person, decision):
    return person.post(
        f"/permissions/{Permission.objects.filter(answer='').earliest('created_at').id}/", **{decision: ""}
    )


def test_a_task_a_message_a_revision_and_a_stop_are_pushed(outside, admin, worker):
    worker.listen()
    task = admin.add_task(outside, "Say hello.", title="Greeting")
    method, params = worker.push()
    assert (method, params["content"].split("\n")[:2]) == ("", [f"[Task {task.id}] Greeting", "Say hello."])
    assert "Write the docs." in params["content"]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", params["meta"].pop("ts"))
    assert params["meta"] == {"chat_id": task.id, "message_id": task.id, "user": "human"}

    worker.text("updateTaskStatus", taskId=task.id, status="ongoing")
    for _ in range(2):
        admin.submit(f"/tasks/{task.id}/", message="yes")
    first, second = worker.push()[1]["content"], worker.push()[1]["content"]
    assert first == f"[Reply to task {task.id}] yes"
    assert (second.startswith(first), second != first) == (True, True)

    worker.text("submitOutput", taskId=task.id, text="Yo.")
    admin.judge(task, "revise", note="More formal.")
    assert worker.push()[1]["content"].startswith(
        f"[Reply to task {task.id}] A reviewer asks for a revision: More"
    )

    admin.submit(f"/tasks/{task.id}/stop/")
    assert worker.push() == ("/cancel", {"task_id": task.id, "reason": "Stopped by ada."})
    with pytest.raises(Failed, match="is cancelled"):
        worker.text("reply", chatId=task.id, text="Late.")


def test_claude_code_is_also_told_in_words_to_stop(outside, admin, connect, url_for):
    agent, task = connect(url_for(outside), client_name="claude-code"), admin.add_task(outside)
    agent.text("updateTaskStatus", taskId=task.id, status="ongoing")
    admin.submit(f"/tasks/{task.id}/stop/")

    agent.listen()

    assert agent.push()[0] == "/cancel"
    assert "Stop working on this task" in agent.push()[1]["content"]


def test_each_task_is_pushed_to_one_connection_and_each_token_gets_one_at_a_time(
    outside, admin, worker, connect, url_for
):
    gateway, its_agent = worker.listen(), connect(worker.url).listen()
    rival = connect(url_for(outside, "rival")).listen()
    tasks = [admin.add_task(outside) for _ in range(3)]

    pushed = [agent.push()[1]["meta"]["chat_id"] for agent in (gateway, rival)]
    assert sorted(pushed) == sorted(task.id for task in tasks[:2])
    its_agent.text("submitOutput", taskId=pushed[0], text="Done.")

    assert gateway.push()[1]["meta"]["chat_id"] == tasks[2].id
    assert its_agent.pushes.empty()


def test_a_message_sent_while_the_agent_is_away_reaches_its_next_session(outside, admin, worker, connect):
    task = admin.add_task(outside)
    worker.start_next()
    admin.submit(f"/tasks/{task.id}/", message="Are you there?")

    assert connect(worker.url).listen().push()[1]["content"] == f"[Reply to task {task.id}] Are you there?"


def test_the_connect_tab_shows_who_is_connected_and_who_was_last_seen(outside, admin, url_for, connect):
    page, url = f"/workspaces/{outside.id}/connect/", url_for(outside)
    assert "bot Never seen" in admin.read(page)
    agent = connect(url).listen()
    assert "bot Connected" in admin.read(page)

    agent.hang_up()

    eventually(lambda: "bot Last seen just now" in admin.read(page))


@pytest.fixture
def asking(outside, admin, worker):
    """A task whose agent has just asked to run a command."""
    task = admin.add_task(outside, "Clean up.")
    worker.start_next()
    worker.listen().ask_permission()
    return task


@pytest.mark.parametrize("decision", ["allow", "deny"])
def test_a_permission_request_names_everything_and_its_answer_goes_to_who_asked(
    asking, worker, reviewer, connect, decision
):
    bystander = connect(worker.url).listen()
    page = reviewer.read("/")
    assert all(part in page for part in ("Docs", "Clean up.", "bot wants to use Bash", "rm -r build"))

    answer(reviewer, decision)

    assert worker.push() == ("/permission", {"request_id": "r1", "behavior": decision})
    assert bystander.pushes.empty()
    assert "Nothing needs you" in reviewer.read("/")


def test_always_allow_covers_that_tool_here_until_it_is_withdrawn(asking, outside, worker, reviewer, admin):
    assert answer(reviewer, "always").status_code == 403
    answer(admin, "always")
    worker.ask_permission("r2", input_preview="ls")
    worker.ask_permission("r3", tool_name="Write")
    assert [worker.push()[1] for _ in range(2)] == [
        {"request_id": r, "behavior": "allow"} for r in ("r1", "r2")
    ]

    admin.submit(f"/workspaces/{outside.id}/tools/{outside.allowed_tools.get().id}/disallow/")
    worker.ask_permission("r4")

    assert sorted(Permission.objects.filter(answer="").values_list("request_id", flat=True)) == ["r3", "r4"]


def test_a_resent_request_is_one_prompt_and_its_answer_follows_the_reconnect(
    asking, worker, reviewer, connect
):
    worker.hang_up()
    second = connect(worker.url)
    second.ask_permission()
    assert reviewer.read("/").count("wants to use") == 1
    answer(reviewer, "allow")

    third = connect(worker.url).listen()
    third.ask_permission()

    assert third.push() == ("/permission", {"request_id": "r1", "behavior": "allow"})


def test_a_reused_id_with_other_input_does_not_inherit_an_answer(asking, worker, reviewer):
    answer(reviewer, "allow")

    worker.ask_permission(input_preview="rm -r \u202e/")

    assert "rm -r <U+202E>/" in reviewer.read("/")


def test_a_request_without_any_task_is_still_answered(outside, worker, reviewer):
    worker.listen().ask_permission(input_preview="{not json", unknown_key=1)

    answer(reviewer, "deny")

    assert worker.push() == ("/permission", {"request_id": "r1", "behavior": "deny"})


def test_stopping_a_task_denies_what_it_was_asking(asking, worker, reviewer):
    reviewer.submit(f"/tasks/{asking.id}/stop/")

    assert [worker.push()[1].get("behavior") for _ in range(2)].count("deny") == 1
    assert "Nothing needs you" in reviewer.read("/")


@pytest.mark.postgres
def test_two_people_who_answer_at_once_give_one_answer(asking, worker, reviewer, admin):
    path = f"/permissions/{Permission.objects.get().id}/"

    pages = at_once(lambda: reviewer.post(path, allow=""), lambda: admin.post(path, deny=""))

    assert sorted("already been answered" in text_of(page) for page in pages) == [False, True]
    assert worker.push()[1]["behavior"] == Permission.objects.get().answer


def test_a_task_that_allows_all_needs_nobody(asking, outside, worker, boss):
    boss.data("updateTaskAllowAll", workspaceId=outside.id, taskId=asking.id, allowAll=True)

    worker.ask_permission("r2", tool_name="Write")

    assert worker.push()[1] == {"request_id": "r2", "behavior": "allow"}


@pytest.mark.postgres
def test_revoking_a_token_ends_its_stream_and_its_wait_and_frees_its_task(asking, outside, worker, admin):
    waiting = in_background(
        lambda: worker.request("tools/call", name="getTask", arguments={"waitSeconds": 600})
    )

    admin.submit(f"/tokens/{outside.tokens.get().id}/revoke/")

    assert worker.stream_ended.wait(60)
    # Which it hears depends on how far the call had got.
    assert re.search("revoked|Unauthorized|session has ended", json.dumps(waiting.result(60)))
    assert worker.notify("ping").status_code == 401
    assert not AgentSession.objects.connected().exists()
    admin.finished_task(outside)
    assert fresh(asking).state == "queued"


SCHEMA = {
    "type": "object",
    "properties": {
        "env": {"enum": ["staging", "live"]},
        "count": {"type": "integer", "maximum": 3},
        "sure": {"type": "boolean"},
    },
    "required": ["env", "count"],
}


@pytest.mark.postgres
def test_elicit_waits_for_a_persons_form(outside, reviewer, worker):
    task = reviewer.add_task(outside)
    arguments = {
        "taskId": worker.start_next(),
        "message": "Where to?",
        "mode": "form",
        "requestedSchema": SCHEMA,
    }
    waiting = in_background(lambda: worker.data("elicit", **arguments))
    eventually(lambda: "Where to?" in reviewer.read("/"))
    form = task.runs.get().elicitations.get().id

    too_many = reviewer.post(f"/forms/{form}/", **{f"{form}-field0": "live", f"{form}-field1": 4})
    reviewer.submit(f"/forms/{form}/", **{f"{form}-field0": "live", f"{form}-field1": 2})

    assert "less than or equal to 3" in text_of(too_many)
    assert waiting.result(60) == {"action": "accept", "content": {"env": "live", "count": 2, "sure": False}}
    assert fresh(task).state == "running"
    assert 'Answered “Where to?” env: "live" count: 2' in reviewer.read(f"/tasks/{task.id}/")


def test_asking_again_fetches_an_answer_that_came_between_the_calls(outside, reviewer, worker):
    task = reviewer.add_task(outside)
    ports = {"type": "array", "items": {"type": "integer"}, "default": [80, 443]}
    arguments = {"taskId": worker.start_next(), "message": "Which ports?", "waitSeconds": 0}
    arguments["requestedSchema"] = {"type": "object", "properties": {"ports": ports}}
    assert worker.data("elicit", **arguments) == {"action": "cancel"}
    form = task.runs.get().elicitations.get().id
    assert b"80\n443</textarea>" in reviewer.get("/").content

    reviewer.submit(f"/forms/{form}/", **{f"{form}-field0": "22\r\n8080"})

    assert worker.data("elicit", **arguments) == {"action": "accept", "content": {"ports": [22, 8080]}}
    assert f"{form}-field0".encode() not in reviewer.get("/").content
    assert worker.data("elicit", **arguments) == {"action": "cancel"}
    assert "submitted" in worker.text("submitOutput", taskId=task.id, text="Opened.")


def test_an_answer_that_comes_after_elicit_gave_up_arrives_as_a_message(outside, reviewer, worker):
    task = reviewer.add_task(outside)
    arguments = {"taskId": worker.start_next(), "message": "Log in.", "mode": "url", "waitSeconds": 0}
    with pytest.raises(Failed, match="must start with http"):
        worker.text("elicit", url="javascript:alert(1)", **arguments)
    assert worker.data("elicit", url="https://example.com/", **arguments) == {"action": "cancel"}

    reviewer.submit(f"/forms/{task.runs.get().elicitations.get().id}/", decline="")

    assert worker.listen().push()[1]["content"] == f"[Reply to task {task.id}] Declined “Log in.”"


def test_a_permissions_input_that_is_not_a_text_is_shown_as_json(worker, boss):
    worker.ask_permission(input_preview={"command": "ls", "sandbox": False})

    assert boss.data("listNeeds")["needs"][0]["detail"] == '{"command": "ls", "sandbox": false}'
