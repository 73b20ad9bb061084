"""A verdict is the same act, with the same result, on the page, over MCP and over REST."""

import pytest

from tests.agentrq.api.client import Caller
from tests.agentrq.mcp.agents import Failed
from tests.reviews.judge.scripted_judge import checks, reviewed
from tests.team import fresh, lessons_of, text_of


@pytest.fixture(params=["page", "mcp", "rest"])
def judge(request, admin):
    """Gives a verdict on a task's first version through one door, and returns the refusal, if any."""

    def on_the_page(task, kind, note="", overrules=False, **edit):
        fields = {"note": note, "edited_text": edit.get("editedOutput", ""), "overrule": "on" * overrules}
        response = admin.judge(task, kind, output_id=task.outputs.get(version=1).id, **fields)
        return text_of(response) if response.status_code >= 400 else ""

    def over_mcp(task, kind, **fields):
        try:
            result = request.getfixturevalue("boss").data(
                "reviewTask", taskId=task.id, verdict=kind, version=1, **fields
            )
        except Failed as refusal:
            return str(refusal)
        return as_stored(task, result["verdict"], result["learned"])

    def over_rest(task, kind, **fields):
        body = {"outputId": task.outputs.get(version=1).id, "kind": kind, **fields}
        result = caller.send("POST", "/verdicts", body).json()
        return result["error"]["message"] if "error" in result else as_stored(task, result, result["learned"])

    def as_stored(task, verdict, learned):
        stored = task.verdicts.get(undone_at=None)
        assert (verdict["id"], verdict["kind"]) == (stored.id, stored.kind)
        assert {each["id"] for each in learned} == {change.item_id for change in stored.changes.all()}
        return ""

    caller = Caller("script")
    return {"page": on_the_page, "mcp": over_mcp, "rest": over_rest}[request.param]


def test_approving_a_changed_text_is_an_edit_and_nothing_else_takes_one(judge, admin, workspace):
    changed, same = admin.finished_task(workspace), admin.finished_task(workspace)

    assert "can only be approved" in judge(changed, "reject", note="No.", editedOutput="Dear Ada.")
    assert not judge(changed, "approve", editedOutput="Dear Ada.")
    assert not judge(same, "edit", editedOutput=same.output.text)

    assert (fresh(changed).state, changed.output.text) == ("approved", "Dear Ada.")
    assert [task.verdicts.get().kind for task in (changed, same)] == ["edit", "approve"]


def test_the_judge_can_be_overruled_and_a_person_cannot(judge, admin, reviewer, workspace, model):
    by_person = admin.finished_task(workspace)
    reviewer.judge(by_person, "approve", this_task_only="on")
    admin.configure(workspace, review_policy="supervisor")
    sent_back = reviewed(admin, workspace, model, checks("unmet"))

    assert "ravi was first" in judge(by_person, "reject", note="No.", overrules=True)
    assert not judge(sent_back, "approve", note="Be formal.", editedOutput="Dear Ada.", overrules=True)

    assert (fresh(sent_back).state, sent_back.output.text) == ("approved", "Dear Ada.")
    assert [(each.kind, bool(each.undone_at)) for each in sent_back.verdicts.order_by("seq")] == [
        ("revise", True),
        ("edit", False),
    ]
    assert lessons_of(workspace) == ["Be formal."]


def test_an_agents_verdict_is_replaced_only_on_purpose(judge, admin, workspace):
    task = admin.finished_task(workspace)
    Caller("other").post("/verdicts", outputId=task.output_id, kind="reject", note="No.")

    assert "other (supervisor) was first" in judge(task, "approve")
    assert not judge(task, "approve", overrules=True)

    assert (fresh(task).state, lessons_of(workspace)) == ("approved", [])
