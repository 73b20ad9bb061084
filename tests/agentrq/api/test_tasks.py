import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tasks.models import Task
from tests.agentrq.api.client import Caller, succeeded, upload
from tests.model_server import Reply
from tests.team import fresh, work

ORIGIN = {"reference": "shop#12", "sourceUrl": "https://code.example.com/12", "metadata": {"commit": "9f2c"}}


def standing(caller, task_id):
    task = caller.get(f"/tasks/{task_id}")
    return (
        task["outcome"],
        task["waiting"] and task["waiting"]["reason"],
        task["output"] and task["output"]["text"],
    )


def test_ci_follows_its_task_to_the_approved_text(admin, workspace, model, ci):
    model.script("Looks fine.")
    made = ci.send("POST", "/tasks", {"workspace": "docs", "brief": "Review this.", **ORIGIN})
    task = Task.objects.get()
    assert (made.status_code, made.json()["createdBy"]) == (201, "ci")
    assert ORIGIN.items() <= made.json().items()
    assert standing(ci, task.id) == (None, None, None)

    work()
    assert standing(ci, task.id) == (None, "review", "Looks fine.")
    admin.judge(task, "edit", edited_text="Line 3 leaks.")

    assert standing(ci, task.id) == ("approved", None, "Line 3 leaks.")
    versions = ci.get(f"/tasks/{task.id}/outputs")["items"]
    assert [(each["version"], each["isEdit"]) for each in versions] == [(2, True), (1, False)]
    assert ci.send("GET", f"/outputs/{versions[1]['id']}/download").content == b"Looks fine."


def test_each_way_of_ending_has_its_outcome(admin, workspace, model, ci, boss):
    def push(**more):
        return ci.post("/tasks", workspace=workspace.id, brief="Review.", **more)["id"]

    rejected = push()
    work()
    admin.judge(Task.objects.get(), "reject", note="No.")
    superseded, stopped = push(reference="12"), push(reference="12", supersede=True)
    boss.post(f"/tasks/{stopped}/stop")

    outcomes = [standing(ci, each)[0] for each in (rejected, superseded, stopped)]
    assert outcomes == ["rejected", "superseded", "cancelled"]
    assert boss.post(f"/tasks/{stopped}/retry")["state"] == "queued"
    assert boss.refusal("POST", f"/tasks/{rejected}/retry")[0] == 409


def test_a_moved_task_can_be_followed_within_the_tokens_workspaces(admin, workspace, ci):
    other, limited = (
        admin.create_workspace("Security", "Find holes."),
        Caller("one", workspace, is_submit_only=True),
    )
    mine, confined = ci.post("/tasks", workspace="Docs", brief="A."), limited.post("/tasks", brief="B.")
    for task in (mine, confined):
        admin.submit(f"/tasks/{task['id']}/move/", workspace_id=other.id)

    moved = ci.get(f"/tasks/{mine['id']}")
    assert (moved["outcome"], ci.get(f"/tasks/{moved['movedToId']}")["workspaceId"]) == ("moved", other.id)
    assert limited.get(f"/tasks/{confined['id']}")["movedToId"] is None
    assert limited.refusal("GET", f"/tasks/{other.tasks.get(brief='B.').id}")[0] == 404


def test_it_says_what_person_it_waits_for(admin, workspace, boss):
    for_person = boss.post("/tasks", workspace="docs", brief="Call them.", assignee="human")
    admin.submit(f"/workspaces/{workspace.id}/pause/", pause="on")
    held = boss.post("/tasks", workspace="docs", brief="Write.")

    assert for_person["waiting"]["reason"] == "assignee"
    assert held["waiting"] == {"reason": "workspace", "message": "The workspace is paused."}


def test_a_question_is_passed_on_and_answered(workspace, model, boss):
    made = boss.post("/tasks", workspace="docs", brief="Write.")
    model.script(Reply(tool_calls=[("ask_question", {"question": "For whom?"})]))
    work()

    asking = boss.get(f"/tasks/{made['id']}")
    assert asking["waiting"] == {"reason": "answer", "message": "The worker has a question. For whom?"}
    assert boss.post(f"/tasks/{made['id']}/messages", text="For Ada.")["waiting"] is None


def test_a_task_says_that_there_is_no_model(admin, boss):
    admin.create_workspace()

    assert boss.post("/tasks", workspace="docs", brief="Write.")["waiting"]["reason"] == "model"


@pytest.mark.parametrize(
    ("name", "spelling"),
    [
        ("Backend review", "backend-review"),
        ("Backend review", "BACKEND  Review"),
        ("CI/CD & ops", "ci-cd-ops"),
        ("Übersetzung 日本語", "übersetzung-日本語"),
        ("🔥", "🔥"),
    ],
)
def test_a_workspace_is_named_by_its_name_or_slug(admin, ci, name, spelling):
    workspace = admin.create_workspace(name)

    assert ci.post("/tasks", workspace=spelling, brief="Go.")["workspaceId"] == workspace.id


def test_a_slug_that_fits_two_workspaces_chooses_neither(admin, ci):
    admin.create_workspace("C++")
    sharp = admin.create_workspace("C#")

    assert ci.refusal("POST", "/tasks", {"workspace": "c", "brief": "Go."})[:2] == (422, "workspace")
    assert ci.post("/tasks", workspace="C#", brief="Go.")["workspaceId"] == sharp.id


def test_files_come_in_base64_or_in_a_form(workspace, ci):
    large = b"a,b\n" * 1_500_000
    in_json = ci.post("/tasks", workspace="docs", brief="Read.", attachments=[upload("a.csv", large)])
    form = {"workspace": "docs", "brief": "Read.", "metadata": '{"n": 1}', "supersede": "false"}
    files = [SimpleUploadedFile("a.txt", b"one"), SimpleUploadedFile("b.txt", b"two")]
    in_form = succeeded(ci.client.post("/api/v1/tasks", form | {"attachments": files}))

    sent = in_json["attachments"] + in_form["attachments"]
    assert [ci.send("GET", f"/files/{file['id']}").content for file in sent] == [large, b"one", b"two"]
    assert in_form["metadata"] == {"n": 1}


def test_a_message_reaches_the_worker(workspace, model, boss):
    task = boss.post("/tasks", workspace="docs", brief="Write.")
    assert boss.refusal("POST", f"/tasks/{task['id']}/messages", {})[:2] == (422, "text")

    boss.post(f"/tasks/{task['id']}/messages", text="In French.")
    work()

    assert "In French." in str(model.requests)


def test_lists_are_filtered(admin, workspace, boss):
    admin.create_workspace("Security", "Find holes.")
    first, second, third = (
        boss.post("/tasks", workspace=name, brief="Go.", reference=reference)["id"]
        for name, reference in (("docs", "1"), ("docs", "2"), ("security", "1"))
    )
    boss.post(f"/tasks/{second}/stop")

    assert boss.ids("/tasks?workspace=docs") == [second, first]
    assert boss.ids("/tasks?reference=1") == [third, first]
    assert boss.ids("/tasks?state=cancelled,failed") == [second]
    assert boss.refusal("GET", "/tasks?state=done")[:2] == (422, "state")
    assert boss.refusal("GET", "/tasks?status=queued")[:2] == (422, "status")


def test_pages_neither_skip_nor_repeat_while_tasks_arrive(admin, workspace, boss):
    tasks = [admin.add_task(workspace) for _ in range(5)]
    Task.objects.update(created_at=tasks[0].created_at)
    seen, cursor = [], ""

    while cursor is not None:
        page = boss.get(f"/tasks?limit=2&cursor={cursor}")
        seen, cursor = seen + [item["id"] for item in page["items"]], page["nextCursor"]
        admin.add_task(workspace)

    assert sorted(seen) == sorted(task.id for task in tasks)
    assert boss.refusal("GET", "/tasks?cursor=nonsense")[:2] == (422, "cursor")


def test_a_poll_that_finds_nothing_new_gets_no_body(admin, workspace, boss):
    task = admin.add_task(workspace)
    tag = boss.send("GET", f"/tasks/{task.id}")["ETag"]
    assert boss.send("GET", f"/tasks/{task.id}", If_None_Match=tag).status_code == 304

    work()

    assert boss.send("GET", f"/tasks/{task.id}", If_None_Match=tag).json()["state"] == fresh(task).state
