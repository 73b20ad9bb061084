from django.urls import reverse

from supervision.plans.models import Piece
from supervision.requests.models import Request
from tasks.models import Task
from tests.agentrq.api.client import Caller, upload
from tests.supervision.requests.requester import MISSIONS, THREE_STEPS, by_goal, finish, settle


def standing(caller, request_id):
    settle()
    request = caller.get(f"/requests/{request_id}")
    return request["state"], request["outcome"], request["waiting"] and request["waiting"]["reason"]


def test_a_plan_is_approved_followed_and_accepted(admin, model, ci, boss):
    for name, mission in MISSIONS.items():
        admin.create_workspace(name, mission)
    model.script(THREE_STEPS)
    model.default = by_goal
    made = ci.post("/requests", brief="Prepare the launch.", planning="always")["id"]
    assert standing(ci, made) == ("proposed", None, "plan")

    version = ci.get(f"/requests/{made}")["planVersion"]
    assert boss.refusal("POST", f"/requests/{made}/approve-plan", {"planVersion": version + 1})[0] == 409
    boss.post(f"/requests/{made}/approve-plan", planVersion=version)
    assert standing(ci, made) == ("running", None, "review")
    facts, draft, _ = ci.get(f"/requests/{made}")["steps"]
    assert (draft["after"], draft["taskIds"]) == ([facts["id"]], [])
    assert ci.get(f"/tasks/{facts['taskIds'][0]}")["output"]["text"] == "Result of Facts."

    finish(admin, Request.objects.get())
    assert standing(ci, made) == ("answered", "approved", "acceptance")
    answer = ci.get(f"/requests/{made}")["answer"]
    assert "## Draft\n\nResult of Draft." in answer["text"]
    assert boss.post(f"/requests/{made}/accept", answerVersion=answer["version"])["state"] == "accepted"


def test_a_request_for_one_worker_has_its_tasks_output_and_outcome(admin, workspace, model, ci, boss):
    made = ci.post("/requests", brief="Greet.", attachments=[upload("names.txt", b"Ada")])
    boss.post(f"/requests/{made['id']}/choose-worker", workspace="docs")
    model.script("Hello.")
    assert standing(ci, made["id"]) == ("running", None, "review")
    assert ci.get(f"/requests/{made['id']}")["output"]["text"] == "Hello."
    assert ci.send("GET", f"/files/{made['attachments'][0]['id']}").content == b"Ada"

    admin.judge(Task.objects.get(), "reject", note="No.")

    assert standing(ci, made["id"]) == ("running", "rejected", "decision")
    admin.submit(reverse("skip_piece", args=[Piece.objects.get().id]))
    assert standing(ci, made["id"]) == ("answered", "cancelled", "acceptance")
    assert boss.post(f"/requests/{made['id']}/cancel")["outcome"] == "cancelled"


def test_a_token_supersedes_only_its_own_requests(workspace, ci, boss):
    others = Caller("other", is_submit_only=True).post("/requests", brief="Theirs.", reference="12")["id"]
    first, second = (ci.post("/requests", brief="Mine.", reference="12", supersede=True)["id"] for _ in "12")

    assert [boss.get(f"/requests/{each}")["outcome"] for each in (others, first, second)] == [
        None,
        "superseded",
        None,
    ]
    assert ci.ids("/requests?reference=12") == [second, first]
    assert boss.ids("/requests?state=routing") == [second, others]


def test_an_error_names_the_field_as_it_was_sent(ci):
    assert ci.refusal("POST", "/requests", {"brief": " "})[:2] == (422, "brief")
    assert ci.refusal("POST", "/requests", {"brief": "Go.", "tokenLimit": -1})[:2] == (422, "tokenLimit")
    assert ci.refusal("POST", "/requests", {"brief": "Go.", "sourceUrl": "ftp://a"})[:2] == (422, "sourceUrl")
