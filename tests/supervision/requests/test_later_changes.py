"""What a request says and does when work in it is overruled, withdrawn or resumed."""

import re
from datetime import timedelta
from importlib import import_module

import pytest
import time_machine
from django.apps import apps
from django.utils import timezone

from supervision.plans import engine
from supervision.requests.models import Request
from tasks.models import Run
from tests.agentrq.api.client import Caller
from tests.reviews.judge.scripted_judge import checks, is_review
from tests.supervision.requests.requester import (
    act,
    by_goal,
    calls,
    finish,
    judge,
    piece_of,
    plan,
    propose,
    settle,
    start,
    states_of,
    step,
)
from tests.team import fresh, prompt_of, text_of
from tests.workspaces.supervisor import call

CHAIN = plan(step(1, "Facts", "Research"), step(2, "Draft", after=[1]))


@pytest.fixture
def judged(team, admin, model):
    """The built-in judge approves whatever these workers write."""
    model.default = lambda body: checks()(body) if is_review(body) else by_goal(body)
    for workspace in team.values():
        admin.configure(workspace, review_policy="supervisor")


def start_judged(admin, model):
    """Start a chain whose steps are both in the answer, and are reviewed as their workspaces say."""
    request = propose(admin, model, CHAIN)
    request.steps.update(review="usual", in_answer="yes")
    act(admin, f"/requests/{request.id}/approve/")
    return fresh(request)


def examples_of(workspace):
    return [item.current.output for item in workspace.memory.examples().active()]


@pytest.mark.parametrize(("kind", "now"), [("edit", "edited"), ("reject", "rejected")])
def test_an_accepted_answer_follows_an_overruling_and_says_so(judged, admin, model, client, kind, now):
    request = start_judged(admin, model)
    act(admin, f"/requests/{request.id}/accept/")
    link = re.search(
        r"http://\S+?(/\w+/[\w-]{20,}/?)",
        text_of(admin.submit(f"/requests/{request.id}/share/", follow=True)),
    )
    runs = Run.objects.count()

    judge(
        admin,
        request,
        "Facts",
        kind,
        edited_text="The right facts." * (kind == "edit"),
        note="Wrong.",
        overrule="on",
    )

    note = f"an output of step 1 is now {now}; step 2 was built on an earlier version."
    for page in (admin.read(request.get_absolute_url()), text_of(client.get(link[1]))):
        assert ("Changed since accepted" in page, note in page) == (True, True)
    over_mcp, over_rest = (
        call("getRequest", id=request.id)["request"],
        Caller().get(f"/requests/{request.id}"),
    )
    assert over_mcp["stateNote"] == over_rest["stateNote"] == fresh(request).state_note
    for answer in (
        over_mcp["answer"],
        over_rest["answer"]["text"],
        text_of(client.get(f"{link[1]}?format=text")),
    ):
        assert "Result of Facts." not in answer
        assert ("The right facts." if kind == "edit" else "Facts: rejected") in answer
    assert (request.state, Run.objects.count()) == ("accepted", runs)


def test_no_step_takes_longer_than_its_request_after_an_overruling(judged, admin, model):
    request = start_judged(admin, model)
    act(admin, f"/requests/{request.id}/accept/")
    with time_machine.travel(timezone.now() + timedelta(hours=3, minutes=10)):
        judge(admin, request, "Facts", "reject", note="Wrong.", overrule="on")

    of_request, of_overruled, of_other = re.findall(
        r"(\d\S* \w+) in all", admin.read(request.get_absolute_url())
    )

    assert of_request == of_overruled != of_other


def test_confirming_the_judge_changes_nothing_in_an_accepted_answer(judged, admin, model):
    request = start_judged(admin, model)
    act(admin, f"/requests/{request.id}/accept/")

    judge(admin, request, "Facts", overrule="on")

    assert fresh(request).state_note == ""


@pytest.mark.parametrize("kind", ["revise", "reject", "edit", "escalate"])
def test_nothing_sets_a_cancelled_requests_worker_going_again(judged, admin, model, kind):
    request = start_judged(admin, model)
    task, runs = piece_of(request, "Facts").task, Run.objects.count()
    act(admin, f"/requests/{request.id}/cancel/")

    admin.judge(task, kind, edited_text="Other." * (kind == "edit"), note="Again.", overrule="on")
    admin.post(f"/tasks/{task.id}/", message="Again, please.")
    admin.post(f"/tasks/{task.id}/retry/")
    admin.judge(task, "revise", note="Again.")
    settle()

    assert Run.objects.count() == runs


def test_a_withdrawn_output_leaves_memory_before_its_step_is_done_again(team, reviewer, model):
    request = finish(reviewer, start(reviewer, model, CHAIN))
    assert examples_of(team["Writing"]) == ["Result of Draft."]

    act(reviewer, f"/pieces/{piece_of(request, 'Facts').id}/revise/", note="Check them.")
    judge(reviewer, request, "Facts")

    redone = prompt_of(calls(model, "work")[-1])
    assert ("Do Draft." in redone, "Result of Draft." in redone) == (True, False)
    assert (examples_of(team["Writing"]), examples_of(team["Research"])) == ([], ["Revised of Facts."])


def test_confirming_a_withdrawn_output_does_not_keep_it(judged, team, admin, model):
    request = start_judged(admin, model)
    withdrawn = piece_of(request, "Draft").task
    act(admin, f"/pieces/{piece_of(request, 'Facts').id}/revise/", note="Check them.")

    admin.judge(withdrawn, "approve", overrule="on")
    settle()

    assert (withdrawn.verdicts.by_people().count(), examples_of(team["Writing"])) == (1, [])


@pytest.mark.parametrize("is_heard_of", [True, False])
def test_a_step_that_is_resumed_while_a_new_plan_waits_stays(team, reviewer, model, is_heard_of):
    request = start(reviewer, model, CHAIN)
    task = piece_of(request, "Facts").task
    judge(reviewer, request, "Facts", "reject", note="No.")
    model.script(plan(step(1, "Memo")))
    act(reviewer, f"/requests/{request.id}/replan/")
    assert call("getRequest", id=request.id)["request"]["earlierPlan"] == {
        "replaced": [{"title": "Facts", "state": "rejected"}, {"title": "Draft", "state": "pending"}]
    }

    reviewer.undo(task)
    if is_heard_of:
        settle()
        assert Caller().get(f"/requests/{request.id}")["replaces"] == ["Draft"]
    act(reviewer, f"/requests/{request.id}/approve/")

    assert states_of(request) == {"Facts": "in_review", "Memo": "in_review"}
    assert "earlierPlan" not in call("getRequest", id=request.id)["request"]


def test_an_upgrade_retires_withdrawn_examples_and_marks_overruled_answers(
    judged, team, admin, model, monkeypatch
):
    request = start_judged(admin, model)
    judge(admin, request, "Draft", overrule="on")
    with monkeypatch.context() as earlier_version:
        earlier_version.setattr(engine, "set_active", lambda *_, **__: None)
        act(admin, f"/pieces/{piece_of(request, 'Facts').id}/revise/", note="Check them.")
        judge(admin, request, "Facts")
    act(admin, f"/requests/{request.id}/accept/")
    judge(admin, request, "Draft", "reject", note="Wrong.", overrule="on")
    Request.objects.update(state_note="")
    assert examples_of(team["Writing"]) == ["Result of Draft."]

    import_module("supervision.migrations.0006_follow_earlier_changes").report_again(apps, None)
    settle()

    assert (examples_of(team["Writing"]), examples_of(team["Research"])) == ([], ["Revised of Facts."])
    assert "step 2 is now rejected" in fresh(request).state_note
