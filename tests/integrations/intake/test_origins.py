import pytest

from integrations.intake.models import Supersession
from integrations.intake.services import finish_supersessions
from supervision.requests.models import Request
from tasks.models import Task
from tests.agentrq.api.client import Caller
from tests.supervision.proposals.teams import merge
from tests.team import fresh, text_of, work
from tests.workspaces.supervisor import call

LINK = "https://code.example.com/shop/pull/12"


def push(workspace, body, **more):
    sent = {"title": "Review", "body": body, "assignee": "agent", "reference": "shop#12", "supersede": True}
    return Task.objects.get(pk=call("createTask", workspaceId=workspace.id, **sent | more)["task"]["id"])


def test_the_origin_is_shown_to_reviewers_and_not_to_the_worker(admin, workspace, model):
    task = push(workspace, "Diff.", sourceUrl=LINK, metadata={"commit": "9f2c<b>", "lines": [1, 2]})
    work()

    page = admin.get(f"/review/{task.id}/")
    assert f'href="{LINK}"' in page.text
    assert all(text in text_of(page) for text in ("shop#12", "9f2c<b>", "[1, 2]"))
    assert "9f2c" not in str(model.requests)
    assert call("getTask", taskId=task.id)["task"]["metadata"] == {"commit": "9f2c<b>", "lines": [1, 2]}


def test_three_pushes_make_one_review(admin, workspace, model):
    elsewhere = push(admin.create_workspace("Security", "Find holes."), "First.")
    approved = push(workspace, "Zeroth.")
    work()
    admin.judge(fresh(approved), "approve")
    in_review = push(workspace, "First.")
    work()
    queued, last = push(workspace, "Second."), push(workspace, "Third.")
    work()

    states = [fresh(task).state for task in (elsewhere, approved, in_review, queued, last)]
    assert states == ["in_review", "approved", "cancelled", "cancelled", "in_review"]
    assert workspace.needs.filter(kind="review").count() == 1


def test_a_task_that_was_moved_is_superseded_where_it_went(admin, workspace, model):
    other = admin.create_workspace("Security", "Find holes.")
    admin.submit(f"/tasks/{push(workspace, 'First.').id}/move/", workspace_id=other.id)

    push(workspace, "Second.")

    assert (other.tasks.get().reference, other.tasks.get().state) == ("shop#12", "cancelled")


def test_a_request_supersedes_requests_and_hands_its_origin_to_its_tasks(admin, workspace, model):
    def ask():
        asked = call("submitRequest", text="Review it.", reference="shop#12", supersede=True)["request"]
        admin.submit(f"/requests/{asked['id']}/choose/", workspace_id=workspace.id)
        return Request.objects.get(pk=asked["id"])

    first, second = ask(), ask()

    assert (fresh(first).state, fresh(second).state) == ("cancelled", "running")
    assert sorted(workspace.tasks.values_list("reference", "state")) == [
        ("shop#12", "cancelled"),
        ("shop#12", "queued"),
    ]


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        ({"sourceUrl": "javascript:alert(1)"}, "address is not valid"),
        ({"metadata": {"text": "a\x00"}}, "holds a NUL"),
        ({"reference": ""}, "give the reference"),
        ({"metadata": {"text": "x" * 10_001}}, "the limit is 10,000"),
    ],
)
def test_a_bad_origin_is_refused(workspace, bad, said):
    with pytest.raises(Exception, match=said):
        push(workspace, "Diff.", **bad)
    assert not workspace.tasks.exists()


def test_a_token_supersedes_its_own_task_that_a_merge_has_moved(admin, workspace, model):
    ci, kept = Caller(is_submit_only=True), admin.create_workspace("Security", "Find holes.")
    admin.submit(f"/workspaces/{kept.id}/pause/")
    sent = {"brief": "Review it.", "reference": "shop#12"}
    ci.post("/tasks", workspace="docs", **sent)
    Caller("other", is_submit_only=True).post("/tasks", workspace="security", **sent)
    admin.submit(f"/workspaces/{workspace.id}/pause/")
    merge(admin, workspace, kept)

    newer = ci.post("/tasks", workspace="security", supersede=True, **sent)["id"]

    others, moved, latest = kept.tasks.order_by("created_at")
    assert (others.state, moved.state, latest.state, latest.id) == ("queued", "cancelled", "queued", newer)


def test_superseding_that_a_crash_left_ends_when_its_sender_sees_no_request_any_more(workspace, model):
    asked = call("submitRequest", text="Review it.", reference="shop#12")["request"]
    sender = {"by_kind": "submitter", "by_id": "gone", "by_name": "CI", "role": "reviewer"}
    Supersession.objects.create(request_id=asked["id"], workspace_ids=[], **sender)

    finish_supersessions()

    assert (Supersession.objects.count(), Request.objects.get().ended_at) == (0, None)
