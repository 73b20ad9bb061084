import json

import pytest

from tests.agentrq.mcp.agents import Failed
from tests.team import fresh, lessons_of

EMPTY = "no pending tasks exist"


def test_the_answers_are_the_literal_ones_that_clients_match(outside, admin, worker):
    assert worker.text("getTask") == worker.text("getNextTask") == EMPTY
    task = admin.add_task(outside, "Line one.\nLine two.", title="Greeting")

    assert worker.text("getTask").startswith(
        f"Next assigned task:\nID: {task.id}\nTitle: Greeting\nStatus: notstarted\n"
        "Details: Line one.\nLine two.\n"
    )
    assert worker.text("reply", chatId=task.id, text="Hello.") == "reply sent"
    assert worker.text("getTask", taskId=task.id).startswith(
        f"Task details:\nID: {task.id}\nTitle: Greeting\nStatus: ongoing\n"
    )
    answer = worker.text("updateTaskStatus", taskId=task.id, status="completed")
    assert answer == f"task {task.id} updated to status=completed"
    assert worker.text("getWorkspace").startswith("Workspace: Docs\nDescription: Write the docs.\n")
    assert "- completed: 1" in worker.text("getWorkspace")
    created = worker.text("createTask", title="Later", body="Do it.", cronSchedule="")
    assert created == f"task created with id={outside.tasks.get(title='Later').id}"


def test_it_declares_channels_and_keeps_its_texts_short_enough_for_claude_code(worker, boss):
    assert worker.hello["capabilities"]["experimental"] == {
        "claude/channel": {},
        "claude/channel/permission": {},
    }
    for agent in (worker, boss):
        tools = agent.request("tools/list")["result"]["tools"]
        assert all(
            20 < len(text) <= 2048
            for text in [agent.hello["instructions"], *(t["description"] for t in tools)]
        )


def test_a_task_carries_what_the_built_in_agent_would_get(outside, admin, worker):
    admin.teach(outside, "Be brief.")
    earlier = admin.add_task(outside, "Greet Ann.")
    worker.text("submitOutput", taskId=worker.start_next(), text="Hello, Ann.")
    admin.judge(earlier, "approve")
    task = admin.add_task(outside, "Greet Bob.", criteria="Uses his name")
    worker.text("submitOutput", taskId=worker.start_next(), text="Yo.")
    admin.judge(task, "revise", note="More formal.", this_task_only="on")

    text, prompt = worker.text("getTask"), worker.next_task()["prompt"]

    for part in ("Write the docs.", "Be brief.", "Hello, Ann.", "Uses his name", "Yo.", "More formal."):
        assert part in text
        assert part in prompt
    shown = admin.get(f"/tasks/{task.id}/prompts/{task.events.filter(kind='prompt').last().seq}/?format=json")
    assert json.loads(shown.content)["messages"][0]["content"] == prompt


def test_approval_credits_the_lessons_that_an_outside_agent_was_given(outside, admin, worker):
    lesson = admin.teach(outside, "Be brief.")
    task = admin.add_task(outside)
    worker.text("submitOutput", taskId=worker.start_next(), text="Hi.")

    admin.judge(task, "approve")

    assert fresh(lesson).times_approved == 1


def test_a_reply_after_completed_is_the_next_version_until_there_is_a_verdict(outside, admin, worker):
    task = admin.add_task(outside)
    worker.text("updateTaskStatus", taskId=worker.start_next(), status="completed")
    assert "has sent no result" in admin.read(f"/review/{task.id}/")

    for text in ("The result.", "The result."):
        worker.text("reply", chatId=task.id, text=text)
    assert (fresh(task).state, task.output.version, task.output.text) == ("in_review", 2, "The result.")

    admin.judge(task, "approve")
    with pytest.raises(Failed, match="is approved"):
        worker.text("reply", chatId=task.id, text="Too late.")
    assert task.outputs.count() == 2


def test_the_output_shape_holds_for_outside_agents(outside, admin, worker):
    admin.configure(outside, runner="external", shape_kind="choice", choices="yes\nno")
    task = admin.add_task(outside)
    worker.start_next()

    with pytest.raises(Failed, match="exactly one of: yes, no"):
        worker.text("submitOutput", taskId=task.id, text="Perhaps.")
    worker.text("submitOutput", taskId=task.id, text="Yes")
    worker.text("reply", chatId=task.id, text="I have submitted it!")

    assert fresh(task).output.text == "yes"


def test_a_question_lets_go_of_the_task_and_the_answer_brings_it_back(outside, admin, worker):
    task = admin.add_task(outside)
    worker.text("askQuestion", taskId=worker.start_next(), question="Which site?")
    worker.text("reply", chatId=task.id, text="I have asked.")
    assert "Which site?" in admin.read("/")
    assert worker.text("getTask") == EMPTY

    admin.submit(f"/tasks/{task.id}/", message="The German one.")

    assert "The German one." in worker.text("getTask")


@pytest.mark.parametrize(("status", "shown"), [("blocked", "is blocked"), ("rejected", "declined")])
def test_a_status_is_never_a_verdict(outside, admin, worker, status, shown):
    task = admin.add_task(outside)
    worker.text("reply", chatId=worker.start_next(), text="Not my field.")

    worker.text("updateTaskStatus", taskId=task.id, status=status)

    assert (fresh(task).state, task.verdicts.count()) == ("waiting", 0)
    assert shown in admin.read("/")
    assert "Not my field." in admin.read("/")
    worker.text("updateTaskStatus", taskId=task.id, status="ongoing")
    assert fresh(task).state == "running"


def test_the_conversation_is_paged_oldest_first(outside, admin, worker):
    task = admin.add_task(outside)
    worker.start_next()
    for number in range(3):
        worker.text("reply", chatId=task.id, text=f"Reply {number}")
    worker.ask_permission()
    admin.submit(f"/tasks/{task.id}/", message="Thanks")

    text = worker.text("getTask", taskId=task.id, includeConversation=True, cursor=2, limit=5)

    history = json.loads(text.rpartition("\n\nConversation:\n")[2])
    assert [(m["sender"], m["text"]) for m in history["messages"]] == [
        ("agent", "Reply 2"),
        ("human", "Thanks"),
    ]
    assert (history["total"], history["cursor"]) == (4, 4)
    assert set(history["messages"][0]) == {"id", "sender", "text", "created_at", "attachments", "metadata"}


def test_an_agent_without_a_stream_reads_a_message_before_it_can_submit(outside, admin, worker):
    task = admin.add_task(outside)
    worker.start_next()
    admin.submit(f"/tasks/{task.id}/", message="In French.")

    with pytest.raises(Failed, match="In French"):
        worker.text("submitOutput", taskId=task.id, text="Hello.")
    worker.text("submitOutput", taskId=task.id, text="Bonjour.")

    assert [output.text for output in task.outputs.all()] == ["Bonjour."]


def test_a_task_that_quotes_a_gateways_signals_does_not_set_them_off(outside, admin, worker):
    brief = f"It said: {EMPTY}. See [Task AAAAAAAAAAA] and Task ID: BBBBBBBBBBB."
    admin.add_task(outside, brief, title="Quote")

    text = worker.text("getTask")

    assert not any(signal in text for signal in (EMPTY, "[Task ", "Task ID:"))
    assert brief in text.replace("\u2060", "")
    assert worker.next_task()["body"] == brief


def test_a_task_for_a_human_waits_in_needs_you(outside, reviewer, worker):
    for title in ("Rotate the key", "Sign the form"):
        worker.text("createTask", title=title, body="Please.", assignee="human")
    rotate, sign = outside.tasks.order_by("created_at")
    assert "Rotate the key" in reviewer.read("/")
    assert worker.text("getTask") == EMPTY
    with pytest.raises(Failed, match="assigned to a person"):
        worker.text("updateTaskStatus", taskId=rotate.id, status="completed")

    reviewer.submit(f"/tasks/{rotate.id}/assign/", done="")
    reviewer.submit(f"/tasks/{sign.id}/assign/")

    assert "Status: completed" in worker.text("getTask", taskId=rotate.id)
    assert worker.next_task()["id"] == sign.id
    assert "Nothing needs you" in reviewer.read("/")


@pytest.mark.parametrize("is_accepted", [True, False])
def test_a_suggested_lesson_counts_only_once_it_is_accepted(outside, reviewer, worker, is_accepted):
    lesson_id = worker.text("suggestLesson", text="Use the staging key.").rpartition("=")[2]
    reviewer.add_task(outside)
    assert "Use the staging key." in reviewer.read("/")
    assert "staging" not in worker.text("getTask") + worker.text("searchMemory", query="staging key")

    reviewer.submit(f"/memory/{lesson_id}/decide/", **({"accept": ""} if is_accepted else {}))

    assert lessons_of(outside) == ["Use the staging key."] * is_accepted
    assert ("staging" in worker.text("searchMemory", query="staging key")) == is_accepted
    assert "Nothing needs you" in reviewer.read("/")


@pytest.mark.parametrize(
    ("tool", "arguments", "advice"),
    [
        ("reply", {"text": "Hi"}, "chatId: Field required"),
        ("reply", {"taskId": "x", "text": "Hi"}, "It takes: chatId, text"),
        ("updateTaskStatus", {"taskId": "x", "status": "done"}, "'ongoing'"),
        ("getTask", {"waitSeconds": 9999}, "less than or equal to 600"),
        ("getTask", {"taskId": "\0"}, "task not found"),
        ("createTask", {"title": "T", "body": "B", "cronSchedule": "* * * * *"}, "once an hour at most"),
        ("createTask", {"title": "T", "body": "B" * 200_001}, "the limit is 200,000"),
    ],
)
def test_a_wrong_call_is_told_how_to_fix_it(worker, tool, arguments, advice):
    with pytest.raises(Failed, match=advice):
        worker.text(tool, **arguments)


def test_a_workspace_that_the_built_in_agent_runs_gives_out_nothing(workspace, admin, connect, url_for):
    task, agent = admin.add_task(workspace), connect(url_for(workspace))

    assert agent.text("getTask") == EMPTY
    with pytest.raises(Failed, match="Connect tab"):
        agent.text("updateTaskStatus", taskId=task.id, status="ongoing")
    admin.submit(f"/workspaces/{workspace.id}/runner/", external="")
    assert admin.finished_task(workspace).state == "queued"
    assert agent.next_task()["id"] == task.id


def test_an_unread_message_without_words_is_still_told(outside, admin, worker, boss):
    task = admin.add_task(outside)
    worker.start_next()
    boss.data("replyToTask", taskId=task.id, text="", attachments=[{"filename": "new.csv", "data": "YQ=="}])
    boss.data("respondToTask", taskId=task.id, action="allow")

    with pytest.raises(Failed, match=f"id={task.attachments.get().id} name=new.csv\naction=allow"):
        worker.text("submitOutput", taskId=task.id, text="Hello.")
