"""Verdicts, workspaces, memory and scorecards."""

from tasks.external.services import start, submit
from tasks.files.services import File
from tests.agentrq.api.client import Caller
from tests.team import fresh, lessons_of, prompt_of, work
from tests.workspaces.supervisor import call
from workspaces.schemas import Settings
from workspaces.tokens.sessions import Agent


def test_a_verdict_teaches_and_its_undo_takes_that_back(admin, workspace, boss):
    task = admin.finished_task(workspace)
    assert boss.refusal("POST", "/verdicts", {"outputId": task.output_id, "kind": "reject"})[:2] == (
        422,
        "note",
    )

    verdict = boss.post("/verdicts", outputId=task.output_id, kind="reject", note="Never greet twice.")
    assert (fresh(task).state, lessons_of(workspace)) == ("rejected", ["Never greet twice."])
    assert boss.refusal("POST", "/verdicts", {"outputId": task.output_id, "kind": "approve"})[0] == 409
    (card,) = boss.get("/scorecards?workspace=docs")["items"]
    assert card["rejected"] == {"rate": 1.0, "count": 1, "sampleSize": 1}

    assert boss.post(f"/verdicts/{verdict['id']}/undo")["undoneAt"]
    assert (fresh(task).state, lessons_of(workspace)) == ("in_review", [])
    edit = boss.post("/verdicts", outputId=task.output_id, kind="edit", editedOutput="Hi.")
    assert boss.get(f"/outputs/{edit['editedOutputId']}")["text"] == "Hi."
    assert boss.ids(f"/verdicts?taskId={task.id}") == [edit["id"], verdict["id"]]


def test_each_version_has_the_files_that_the_worker_had_sent_by_then(admin, boss):
    workspace = admin.create_workspace(runner="external")
    Caller("bot", workspace)
    agent, task = Agent(workspace.tokens.get()), admin.add_task(workspace)
    start(task, agent)
    submit(task, agent, "First.", [File("a.csv", b"1"), File("b.csv", b"2")])
    submit(task, agent, "Second.", [File("a.csv", b"3")])
    admin.judge(task, "edit", edited_text="Third.")

    contents = [
        [boss.send("GET", f"/files/{file['id']}").content for file in version["files"]]
        for version in boss.get(f"/tasks/{task.id}/outputs")["items"]
    ]

    assert contents == [[b"3", b"2"], [b"3", b"2"], [b"1", b"2"]]


def test_a_workspace_is_made_and_changed(boss):
    shape = {"choices": ["bug", "idea"], "jsonSchema": None}
    made = boss.post("/workspaces", name="Issue triage", mission="Sort issues.", outputShape=shape)
    assert (made["slug"], made["outputShape"], made["reviewPolicy"]) == ("issue-triage", shape, "person")
    assert boss.refusal("POST", "/workspaces", {"name": "issue triage", "mission": "M."})[:2] == (422, "name")

    assert boss.patch("/workspaces/issue-triage", paused=True) == made | {"paused": True}
    bad = {"archived": True, "outputShape": {"choices": ["one"]}}
    assert boss.refusal("PATCH", "/workspaces/issue-triage", bad)[:2] == (422, "outputShape.choices")
    boss.post("/workspaces/issue-triage/missions", text="Sort well.", reason="Clearer")
    page = boss.get("/workspaces/issue-triage/missions?limit=1")
    older = boss.get(f"/workspaces/issue-triage/missions?cursor={page['nextCursor']}")
    assert [each["text"] for each in page["items"] + older["items"]] == ["Sort well.", "Sort issues."]

    assert boss.patch(f"/workspaces/{made['id']}", archived=True)["mission"] == "Sort well."
    assert (boss.ids("/workspaces"), boss.ids("/workspaces?includeArchived=true")) == ([], [made["id"]])
    assert boss.refusal("POST", "/tasks", {"workspace": "issue-triage", "brief": "Go."})[0] == 409


def test_memory_is_added_reworded_and_retired(admin, workspace, model, boss):
    lesson = boss.post("/workspaces/docs/memory", text="Be brief.")["id"]
    example = boss.post("/workspaces/docs/memory", text="Greet Ada.", output="Hello, Ada.")["id"]
    assert boss.patch(f"/memory/{lesson}", text="Be kind.", pinned=True)["pinned"]
    assert boss.patch(f"/memory/{example}", output="Hi, Ada.")["text"] == "Greet Ada."
    admin.add_task(workspace, "Greet Ada.")
    work()
    assert all(text in prompt_of(model.requests[-1]) for text in ("Be kind.", "Hi, Ada."))

    assert boss.post(f"/memory/{lesson}/retire", reason="Stale")["state"] == "retired"

    assert boss.ids("/workspaces/docs/memory") == [example]
    assert boss.ids("/workspaces/docs/memory?state=retired&kind=lesson") == [lesson]
    assert boss.post(f"/memory/{lesson}/restore")["state"] == "active"
    assert boss.refusal("PATCH", f"/memory/{lesson}", {"text": ""})[:2] == (422, "text")


def test_a_lesson_has_a_situation_and_a_check(workspace, boss):
    check = {"kind": "never", "phrases": ["sorry"]}
    made = boss.post("/workspaces/docs/memory", text="Do not apologise.", when="refunds", check=check)
    path = f"/memory/{made['id']}"

    assert (made["when"], made["check"], made["checkInWords"]) == ("refunds", check, "Never says “sorry”")
    assert boss.get("/workspaces/docs/memory")["items"] == [made]
    for bad in ({"kind": "length"}, {"kind": "pattern", "pattern": "(a|aa)+(b|c)"}):
        assert boss.refusal("PATCH", path, {"check": bad})[:2] == (422, "check")
    dropped = boss.patch(path, when="", dropCheck=True)
    assert (dropped["when"], dropped["check"], dropped["checkInWords"]) == (None, None, None)


def test_both_doors_take_and_return_every_setting_and_a_worker_sees_only_its_own(workspace, boss):
    chosen = {"runsAtOnce": 3, "recallTokens": 900, "examples": "none", "maskPatterns": [r"ORD-\d{6}"]}
    over_mcp = call("createWorkspace", name="Other", **chosen)["workspace"]
    over_rest = boss.patch("/workspaces/docs", **chosen)

    assert chosen.items() <= over_mcp.items()
    assert chosen.items() <= over_rest.items()
    assert boss.patch("/workspaces/docs", runsAtOnce=0) == over_rest | {"runsAtOnce": None}
    assert boss.refusal("PATCH", "/workspaces/docs", {"recallTokens": 1})[:2] == (422, "recallTokens")
    shown = Caller("bot", workspace).get("/workspaces/docs")
    assert (shown["runner"], {shown[name] for name in [*chosen, "reviewPolicy"]}) == ("builtin", {None})
    known = {name.removesuffix("_id").removeprefix("output_") for name in Settings.model_fields}
    assert known == set(workspace.SETTINGS) - {"name"}
