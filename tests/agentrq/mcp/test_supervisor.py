import base64
import json
from pathlib import Path

import jsonschema
import pytest

from agentrq.management.commands.mcp_reference import reference
from foundation.accounts.actors import COMMAND_LINE
from tasks.files.services import File
from tasks.models import Task
from tasks.reference.services import add_reference
from tests.agentrq.mcp.agents import Failed
from tests.integrations.automations import helpers
from tests.reviews.replay import replays
from tests.services import eventually
from tests.supervision.proposals.teams import draft
from tests.team import Person, fresh, in_background, lessons_of, prompt_of, work

FILE = {"filename": "notes.txt", "mimeType": "text/plain", "data": base64.b64encode(b"Notes.").decode()}


def delegate(boss, workspace, title="Greeting", **more):
    created = boss.data("createTask", workspaceId=workspace.id, title=title, assignee="agent", **more)
    return Task.objects.get(pk=created["task"]["id"])


def test_the_reference_in_the_docs_is_what_the_code_says():
    assert (Path(__file__).parents[3] / "docs" / "mcp-tools.md").read_text() == reference()


def test_a_supervisor_runs_the_whole_loop_on_the_built_in_agent(boss, model, admin):
    workspace = boss.data("createWorkspace", name="Letters", description="Write letters.")["workspace"]
    ids = {"workspaceId": workspace["id"]}
    task = boss.data("createTask", title="Greet Ann", body="Warmly.", assignee="agent", **ids)["task"]
    assert (workspace["runner"], task["status"], task["state"]) == ("builtin", "notstarted", "queued")
    work()

    done = boss.data("getTask", taskId=task["id"], **ids)["task"]
    assert (done["status"], done["state"], done["output"]) == ("completed", "in_review", "Done.")
    learned = boss.data("reviewTask", taskId=task["id"], verdict="revise", note="Sign it.")["learned"]
    work()
    boss.data("reviewTask", taskId=task["id"], verdict="edit", editedOutput="Dear Ann.", version=2)

    assert [(x["id"], x["text"]) for x in boss.data("getMemory", **ids)["lessons"]] == [
        (learned[0]["id"], "Sign it.")
    ]
    assert boss.data("getScorecards")["scorecards"][0]["revised"] == {"rate": 1, "count": 1, "sampleSize": 1}
    assert "Planner (supervisor) · Sent back" in admin.read(f"/tasks/{task['id']}/")
    events = boss.data("getTranscript", taskId=task["id"], includePrompts=True)["events"]
    assert [e["kind"] for e in events] == [
        "created",
        "prompt",
        "output",
        "revision",
        "prompt",
        "output",
        "verdict",
    ]
    assert json.loads(events[1]["text"]) == model.requests[0]
    stats = boss.data("getWorkspaceStats", id=workspace["id"], range="7d")
    assert (stats["summary"]["tasksCreated"], stats["timeseries"][-1]["tasksApproved"]) == (1, 1)
    assert sum(hour["tasksCreated"] for hour in stats["heatmap"]) == 1
    assert boss.data("undoReview", taskId=task["id"])["task"]["state"] == "in_review"


def test_workspaces_and_tasks_have_the_keys_that_clients_expect(boss, outside, worker, server):
    workspace = boss.data("getWorkspace", id=outside.id)["workspace"]
    task = boss.data("createTask", workspaceId=outside.id, title="Call Ann")["task"]

    assert {"id", "createdAt", "updatedAt", "name", "description"} <= set(workspace)
    assert (workspace["mcpUrl"], workspace["agentConnected"]) == (f"{server}/mcp/{outside.id}", True)
    assert not {"archivedAt", "autoAllowedTools", "selfLearningLoopNote"} & set(workspace)
    assert {
        "id",
        "createdAt",
        "updatedAt",
        "workspaceId",
        "title",
        "body",
        "sortOrder",
        "allowAllCommands",
    } <= set(task)
    assert (task["assignee"], task["createdBy"], task["status"]) == ("human", "human", "blocked")


def test_an_update_changes_only_what_it_names(boss, workspace, admin, model):
    boss.data("updateWorkspace", id=workspace.id, selfLearningLoopNote="Be brief.")
    boss.data(
        "updateWorkspace", id=workspace.id, description="Write the manual.", reason="Renamed", reviewLimit=4
    )
    boss.data("updateWorkspace", id=workspace.id, outputShape={"choices": ["yes", "no"]})

    updated = boss.data("updateWorkspace", id=workspace.id, name="Manual", paused=True)["workspace"]

    kept = (
        "description",
        "selfLearningLoopNote",
        "reviewLimit",
        "outputShape",
        "paused",
    )
    assert [updated[key] for key in kept] == [
        "Write the manual.",
        "Be brief.",
        4,
        {"choices": ["yes", "no"]},
        True,
    ]
    assert lessons_of(workspace) == ["Be brief."]
    assert (
        boss.data("getMissionHistory", workspaceId=workspace.id)["missions"][0]["by"]
        == "Planner (supervisor)"
    )
    with pytest.raises(Failed, match="the limit is 20,000"):
        boss.data("updateWorkspace", id=workspace.id, name="Half done", description="m" * 20_001)
    assert fresh(workspace).name == "Manual"
    boss.data("updateWorkspace", id=workspace.id, archived=True)
    assert boss.data("listWorkspaces", includeArchived=False) == {"workspaces": []}
    assert "archivedAt" in boss.data("listWorkspaces", includeArchived=True)["workspaces"][0]


def test_tasks_are_listed_filtered_and_paged(boss, outside, worker):
    for number in range(6):
        delegate(boss, outside, f"Task {number}")
    worker.text("createTask", title="Own idea", body="Mine.")
    worker.text("submitOutput", taskId=worker.start_next(), text="Zebras.")
    worker.start_next()
    worker.ask_permission()

    def titles(**arguments):
        return [
            task["title"] for task in boss.data("listTasks", workspaceId=outside.id, **arguments)["tasks"]
        ]

    assert (len(titles()), boss.data("listAllTasks")["nextOffset"]) == (5, 5)
    assert titles(offset=5, limit=999) == titles(filter="pending_approval") == ["Task 1", "Task 0"]
    assert titles(status="completed") == titles(status="in_review") == titles(query="zebras") == ["Task 0"]
    assert (titles(createdBy="agent"), len(titles(createdBy="human", limit=50))) == (["Own idea"], 6)
    with pytest.raises(Failed, match="must be one of"):
        titles(status="done")


def test_order_priority_and_assignee_decide_what_the_worker_gets(boss, outside, worker):
    first, second, third, fourth = (delegate(boss, outside, f"Task {number}") for number in range(4))

    boss.data("updateTaskOrder", workspaceId=outside.id, taskId=third.id, sortOrder=1.5)
    boss.data("updateTaskPriority", taskId=fourth.id, priority="urgent")
    boss.data("updateTaskAssignee", workspaceId=outside.id, taskId=first.id, assignee="human")

    assert [worker.start_next() for _ in range(3)] == [fourth.id, third.id, second.id]
    assert worker.next_task() is None


def test_a_task_handed_back_to_the_agent_is_pushed_as_reassigned(boss, outside, worker):
    task = boss.data("createTask", workspaceId=outside.id, title="Call Ann")["task"]

    boss.data("updateTaskAssignee", workspaceId=outside.id, taskId=task["id"], assignee="agent")

    assert worker.listen().push()[1]["content"].startswith("[Task reassigned to agent] Call Ann")


def test_responses_and_replies_reach_the_worker(boss, outside, worker):
    task = delegate(boss, outside)
    ids = {"workspaceId": outside.id, "taskId": worker.start_next()}
    worker.listen()

    boss.data("respondToTask", action="allow", text="Go on", **ids)
    replied = boss.data("replyToTask", text="And hurry", **ids)["task"]

    assert worker.push()[1]["content"] == f"[Response to task {task.id}] action=allow: Go on"
    assert worker.push()[1]["content"] == f"[Reply to task {task.id}] And hurry"
    assert (replied["status"], replied["messages"][-1]["text"]) == ("ongoing", "And hurry")
    assert boss.data("respondToTask", action="deny", **ids)["task"]["status"] == "rejected"
    assert boss.data("retryTask", taskId=task.id)["task"]["state"] == "queued"
    assert boss.data("stopTask", taskId=task.id)["task"]["state"] == "cancelled"


def test_setting_a_status_never_records_a_verdict(boss, outside, worker):
    task = delegate(boss, outside)
    ids = {"workspaceId": outside.id, "taskId": task.id}
    assert boss.data("updateTaskStatus", status="blocked", **ids)["task"]["assignee"] == "human"
    assert boss.data("updateTaskStatus", status="notstarted", **ids)["task"]["assignee"] == "agent"
    worker.text("reply", chatId=task.id, text="The result.")

    assert boss.data("updateTaskStatus", status="completed", **ids)["task"]["state"] == "in_review"
    for tool, arguments in (
        ("updateTaskStatus", {"status": "rejected"}),
        ("respondToTask", {"action": "allow"}),
    ):
        with pytest.raises(Failed, match="Use reviewTask"):
            boss.data(tool, **arguments, **ids)
    assert (fresh(task).output.text, task.verdicts.count()) == ("The result.", 0)


@pytest.mark.postgres
def test_a_review_waits_for_a_closing_reply_and_does_not_judge_what_it_has_not_seen(boss, outside, worker):
    task = delegate(boss, outside)
    worker.text("reply", chatId=task.id, text="Working on it.")
    worker.text("updateTaskStatus", taskId=task.id, status="completed")
    task.outputs.update(settles_at="2100-01-01T00:00Z")
    review = in_background(lambda: boss.data("reviewTask", taskId=task.id, verdict="approve", version=1))
    eventually(review.running)

    worker.text("reply", chatId=task.id, text="The real result.")

    assert "newer version" in str(review.exception(60))
    assert boss.data("reviewTask", taskId=task.id, verdict="approve")["task"]["output"] == "The real result."


@pytest.mark.parametrize("cause", ["brief", "wrong_worker"])
def test_a_verdict_with_another_cause_teaches_nothing(boss, workspace, cause):
    task = delegate(boss, workspace)
    work()

    assert (
        boss.data("reviewTask", taskId=task.id, verdict="reject", note="Not it.", cause=cause)["learned"]
        == []
    )
    assert "revised" not in boss.data("getScorecards")["scorecards"][0]


def test_moving_a_task_takes_the_brief_and_the_requesters_files_and_nothing_else(
    boss, outside, worker, admin, model
):
    legal = admin.create_workspace("Legal", "Check contracts.")
    task = delegate(boss, outside, body="Check this.", criteria="Cites clauses", attachments=[FILE])
    worker.text(
        "submitOutput", taskId=task.id, text="From my memory.", attachments=[FILE | {"filename": "mine.txt"}]
    )

    moved = boss.data("moveTask", taskId=task.id, toWorkspaceId=legal.id)["task"]
    work()

    assert (fresh(task).state, moved["workspaceId"], moved["criteria"]) == (
        "redirected",
        legal.id,
        "Cites clauses",
    )
    (file,) = moved["attachments"]
    assert boss.data("getAttachment", workspaceId=legal.id, attachmentId=file["id"]) == {
        "Data": FILE["data"],
        "Filename": "notes.txt",
        "MimeType": "text/plain",
    }
    assert "From my memory." not in prompt_of(model.requests[0])
    assert '<file name="notes.txt">' in prompt_of(model.requests[0])
    seen_by_worker = worker.text("getTask", taskId=task.id, includeConversation=True)
    seen_by_its_reviewer = Person("rosa", "reviewer", outside).get(f"/tasks/{task.id}/").content.decode()
    assert not any(word in seen_by_worker + seen_by_its_reviewer for word in ("Legal", legal.id, moved["id"]))
    assert "was moved to Legal" in admin.read(f"/tasks/{task.id}/")


def test_the_stats_count_tasks_that_were_approved_without_a_verdict(boss, outside):
    task = boss.data("createTask", workspaceId=outside.id, title="Ring Ann.")["task"]
    boss.data("updateTaskStatus", taskId=task["id"], status="completed")

    summary = boss.data("getWorkspaceStats", id=outside.id)["summary"]

    assert (summary["tasksApproved"], summary["verdicts"]) == (1, {})


def test_a_supervisor_manages_memory(boss, outside, worker):
    lesson = boss.data("teachWorkspace", workspaceId=outside.id, text="Be brief.")["lesson"]["id"]
    boss.data("teachWorkspace", workspaceId=outside.id, text="Greet Ann.", output="Hello, Ann.")
    suggestion = worker.text("suggestLesson", text="Be kind.").rpartition("=")[2]

    assert boss.data("updateLesson", lessonId=lesson, text="Be very brief.", pinned=True)["lesson"]["pinned"]
    with pytest.raises(Failed, match="A lesson has no output"):
        boss.data("updateLesson", lessonId=lesson, output="Hello.")
    boss.data("decideSuggestion", lessonId=suggestion, decision="accept")
    boss.data("retireLesson", lessonId=lesson)
    assert lessons_of(outside) == ["Be kind."]
    boss.data("restoreLesson", lessonId=lesson)

    memory = boss.data("getMemory", workspaceId=outside.id, includeExamples=True)
    assert [each["text"] for each in memory["lessons"]] == ["Be kind.", "Be very brief."]
    assert memory["examples"][0]["output"] == "Hello, Ann."


def test_a_supervisor_answers_what_is_waiting_but_cannot_grant_a_tool(boss, outside, worker):
    delegate(boss, outside)
    worker.text("elicit", taskId=worker.start_next(), message="Sure?", waitSeconds=0)
    worker.listen().ask_permission()
    form, permission = boss.data("listNeeds")["needs"]
    assert (form["title"], permission["title"], permission["detail"]) == ("Sure?", "Bash", "rm -r build")

    with pytest.raises(Failed, match="'allow' or 'deny'"):
        boss.data("answerPermission", permissionId=permission["id"], decision="always")
    boss.data("answerPermission", permissionId=permission["id"], decision="allow")
    assert worker.push()[1]["behavior"] == "allow"
    boss.data("answerForm", formId=form["id"], action="accept")
    outside.allowed_tools.create(name="Read")
    boss.data("disallowTool", workspaceId=outside.id, toolName="Read")

    assert (boss.data("listNeeds"), outside.allowed_tools.count()) == ({"needs": []}, 0)


def test_a_read_only_token_can_use_every_reading_tool_and_no_other(
    admin, boss, workspace, model, connect, url_for
):
    replays.approved(admin, workspace, model)
    task = delegate(boss, workspace, attachments=[FILE])
    work()
    reader = connect(url_for(is_read_only=True))
    ids = {
        "id": workspace.id,
        "workspaceId": workspace.id,
        "taskId": task.id,
        "attachmentId": task.attachments.get().id,
        "lessonId": boss.data("teachWorkspace", workspaceId=workspace.id, text="Be brief.")["lesson"]["id"],
        "text": "- Write the docs.",
        "query": "docs",
        "variants": {"withoutMemory": True},
        "replayId": replays.start(admin, workspace, without_memory="on").id,
        "scheduleId": helpers.schedule(admin, workspace).id,
        "trigger": helpers.trigger(admin).name,
        "referenceId": add_reference(workspace, [File("guide.txt", b"Guide.")], by=COMMAND_LINE)[0].id,
    }
    own_ids = {
        "getRequest": {"id": boss.data("submitRequest", text="Write the docs.")["request"]["id"]},
        "getProposal": {"id": draft(admin, "adopt", workspace, about="Poems").id},
        "previewErasure": {"taskId": task.id},
    }
    boss.url += "&tools=all"
    reader.url += "&tools=all"
    offered = {tool["name"] for tool in reader.request("tools/list")["result"]["tools"]}

    for tool in boss.request("tools/list")["result"]["tools"]:
        arguments = {name: ids.get(name) for name in tool["inputSchema"].get("required", ())}
        result = reader.result(tool["name"], **arguments | own_ids.get(tool["name"], {}))

        assert tool["annotations"]["readOnlyHint"] == (tool["name"] in offered)
        if tool["name"] in offered:
            assert not result.get("isError"), (tool["name"], result)
            if "outputSchema" in tool:
                jsonschema.validate(result["structuredContent"], tool["outputSchema"])
                assert json.loads(result["content"][0]["text"]) == result["structuredContent"]
        else:
            assert "read-only" in result["content"][0]["text"]
    assert "getTranscript" in offered


def test_a_supervisor_searches_memory_reads_its_history_and_undoes_a_rewording(boss, outside):
    boss.data("teachWorkspace", workspaceId=outside.id, text="Be kind.")
    lesson = boss.data("teachWorkspace", workspaceId=outside.id, text="Be brief.")["lesson"]["id"]
    boss.data("updateLesson", lessonId=lesson, text="Be very brief.")

    found = boss.data("getMemory", workspaceId=outside.id, query="BRIEF")["lessons"]
    assert [each["id"] for each in found] == [lesson]
    assert boss.data("undoRewording", lessonId=lesson)["lesson"]["text"] == "Be brief."
    with pytest.raises(Failed, match="no rewording"):
        boss.data("undoRewording", lessonId=lesson)

    history = boss.data("getLessonHistory", lessonId=lesson)["changes"]
    assert [(each["action"], each["text"], each["undone"]) for each in history] == [
        ("reword", "Be very brief.", True),
        ("add", "Be brief.", False),
    ]


def test_resuming_all_leaves_paused_a_workspace_that_was_paused_by_itself(boss, outside):
    other = boss.data("createWorkspace", name="Other")["workspace"]["id"]
    boss.data("updateWorkspace", id=other, paused=True)

    assert all(each["paused"] for each in boss.data("pauseAll")["workspaces"])

    resumed = boss.data("pauseAll", paused=False)["workspaces"]
    assert {each["id"]: each["paused"] for each in resumed} == {outside.id: False, other: True}
