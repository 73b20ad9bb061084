import base64

import pytest

from tests.agentrq.mcp.agents import Failed
from tests.supervision.requests.requester import MISSIONS, THREE_STEPS, by_goal, plan, settle, step
from tests.team import prompt_of


@pytest.fixture
def team(boss, model):
    model.default = by_goal
    made = [boss.data("createWorkspace", name=name, description=text) for name, text in MISSIONS.items()]
    return {each["workspace"]["name"]: each["workspace"]["id"] for each in made}


def after_work(boss, request):
    settle()
    return boss.data("getRequest", id=request["id"], waitSeconds=30)["request"]


def approve_all(boss, request):
    while waiting := [each for each in after_work(boss, request)["steps"] if each["state"] == "in_review"]:
        for each in waiting:
            boss.data("reviewTask", taskId=each["taskId"], verdict="approve")
    return after_work(boss, request)


def test_a_narrow_request_is_routed_and_answered(boss, team):
    request = boss.data("submitRequest", text="Check this contract for legal risks.")["request"]
    assert (request["state"], request["steps"]) == ("routing", [])

    request = approve_all(boss, request)

    assert [each["workspaceId"] for each in request["steps"]] == [team["Legal"]]
    assert (request["state"], request["answer"]) == ("accepted", "Result of the request.")


def test_an_unrouted_request_is_listed_and_can_be_given_a_worker_or_cancelled(boss, team):
    request = after_work(boss, boss.data("submitRequest", text="The thing from Tuesday.")["request"])
    assert {each["workspaceId"] for each in request["candidates"]} == set(team.values())
    assert [(need["kind"], need["id"]) for need in boss.data("listNeeds")["needs"]] == [
        ("request", request["id"])
    ]

    chosen = boss.data("chooseWorker", requestId=request["id"], workspaceId=team["Writing"])["request"]
    boss.data("cancelRequest", requestId=request["id"])

    assert chosen["steps"][0]["state"] == "queued"
    assert boss.data("listRequests", openOnly=True)["requests"] == []


def test_a_plan_is_edited_approved_revised_and_accepted(boss, team, model):
    model.script(THREE_STEPS)
    request = after_work(boss, boss.data("submitRequest", text="Launch.", planning="always")["request"])
    facts, draft, terms = (each["id"] for each in request["steps"])

    boss.data("editStep", stepId=draft, changes={"goal": "Do Memo.", "workspaceId": team["Legal"]})
    edited = boss.data("editStep", stepId=terms, changes={"specialistTools": ["\0"]})["request"]
    assert edited["steps"][2]["specialistTools"] == []
    boss.data("removeStep", stepId=terms)
    added = boss.data(
        "addStep", requestId=request["id"], step={"goal": "Do Extra.", "specialistRole": "Poet"}
    )
    boss.data("reorderStep", stepId=added["request"]["steps"][-1]["id"], number=1)
    for fault, changes in (
        ("in a cycle", {"after": [draft]}),
        ("gaol", {"gaol": "x"}),
        ("may not have", {"specialistRole": "X", "specialistTools": ["shell"]}),
    ):
        with pytest.raises(Failed, match=fault):
            boss.data("editStep", stepId=facts, changes=changes)
    with pytest.raises(Failed, match="has changed since"):
        boss.data("approvePlan", requestId=request["id"], planVersion=request["planVersion"])
    boss.data("approvePlan", requestId=request["id"])
    poem, _, memo = approve_all(boss, request)["steps"]
    boss.data("resolvePiece", pieceId=poem["pieces"][0]["id"], action="revise", note="Rhyme.")
    approve_all(boss, request)
    boss.data("sendAnswerBack", requestId=request["id"], note="Shorter.", pieceIds=[memo["pieces"][0]["id"]])
    approve_all(boss, request)
    accepted = boss.data("acceptAnswer", requestId=request["id"])["request"]

    assert accepted["answer"] == "## Do Extra.\n\nRevised of Extra.\n\n## Draft\n\nRevised of Memo."
    boss.data("keepSpecialist", workspaceId=poem["workspaceId"])
    assert "Poet" in [each["name"] for each in boss.data("listWorkspaces")["workspaces"]]


def test_plans_are_saved_and_lessons_on_briefs_kept(boss, team, model):
    boss.data("setBriefLesson", text="Name the town.")
    with pytest.raises(Failed, match="give its lessonId"):
        boss.data("setBriefLesson", text="Name the town.", active=False)
    model.script(plan(step(1, "Oslo", files=["a.txt"])))
    upload = {"filename": "a.txt", "data": base64.b64encode(b"A").decode()}
    request = boss.data("submitRequest", text="Oslo.", planning="always", attachments=[upload])["request"]
    after_work(boss, request)
    boss.data("approvePlan", requestId=request["id"])
    saved = boss.data(
        "savePlan", requestId=request["id"], name="Town", inputs={"Town": "Oslo"}, files={"a.txt": "Map"}
    )

    with pytest.raises(Failed, match="exactly these file inputs: Map"):
        boss.data("runSavedPlan", planId=saved["id"], inputs={"Town": "Lima"})
    again = boss.data(
        "runSavedPlan", planId=saved["id"], inputs={"Town": "Lima"}, fileInputs={"Map": upload}
    )["request"]

    assert (again["state"], again["steps"][0]["goal"]) == ("running", "Do Lima.")
    assert "Name the town." in prompt_of(model.requests[0])
    assert boss.data("listSavedPlans")["plans"] == [saved]
