"""A request for one worker."""

import json
import re
import threading
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from supervision.jobs import think_on_requests
from supervision.requests.models import Request
from tasks.models import Task
from tests.model_server import Error, Reply
from tests.services import eventually
from tests.supervision.requests.requester import THREE_STEPS, act, ask, calls, settle
from tests.team import Person, fresh, in_background, text_of
from workspaces.needs.models import Need

pytestmark = pytest.mark.postgres

CONTRACT = "Check this contract for legal risks."
VAGUE = "Please sort out the thing from Tuesday."


def chooses(choice):
    return json.dumps({"reason": "It fits.", "choice": choice, "certainty": "high"})


def test_a_clear_request_goes_straight_to_its_worker_word_for_word(team, reviewer, model):
    request = ask(reviewer, CONTRACT, attachments=SimpleUploadedFile("terms.txt", b"Terms"))

    task = team["Legal"].tasks.get()
    assert (request.state, task.state, task.brief) == ("running", "in_review", CONTRACT)
    assert bytes(task.attachments.get().content) == b"Terms"
    assert len(model.requests) == len(calls(model, "work")) == 1
    assert request.decisions.get().task == task
    assert "decided by embeddings" in reviewer.read(request.get_absolute_url())


def test_a_requester_who_approves_the_output_is_not_asked_again_and_can_still_undo(team, reviewer):
    request = ask(reviewer, CONTRACT)
    task = Task.objects.get()

    reviewer.judge(task, "approve")
    settle()
    assert (fresh(request).state, Need.objects.count()) == ("accepted", 0)

    reviewer.undo(task)
    settle()
    assert (fresh(request).state, request.ended_at) == ("running", None)


def test_somebody_elses_approval_leaves_the_last_word_to_the_requester(team, reviewer):
    request, colleague = ask(reviewer, CONTRACT), Person("rosa", "reviewer")
    colleague.judge(Task.objects.get(), "approve")
    settle()
    assert ("Read the answer" in reviewer.read("/"), "Read the answer" in colleague.read("/")) == (
        True,
        False,
    )
    assert colleague.post(f"/requests/{request.id}/accept/").status_code == 403

    act(reviewer, f"/requests/{request.id}/send-back/", note="Cite the clauses.")

    assert Task.objects.get().output.text == "Revised of the request."
    assert fresh(request).state == "running"


def test_an_unclear_request_is_put_to_the_model(team, reviewer, model):
    model.script(chooses("Research"))

    request = ask(reviewer, VAGUE)

    assert Task.objects.get().workspace == team["Research"]
    assert "Routing call to test-model: a prompt of 10 tokens" in reviewer.read(request.get_absolute_url())


def test_when_nobody_is_sure_a_person_chooses_with_one_click(team, reviewer):
    request = ask(reviewer, VAGUE)
    assert (request.state, Task.objects.count()) == ("unrouted", 0)
    assert f'name="workspace_id" value="{team["Legal"].id}"'.encode() in reviewer.get("/").content

    act(reviewer, f"/requests/{request.id}/choose/", workspace_id=team["Legal"].id)
    again = reviewer.post(f"/requests/{request.id}/choose/", workspace_id=team["Writing"].id)

    assert Task.objects.get().workspace == team["Legal"]
    assert "cannot be done now" in text_of(again)
    assert not Need.objects.filter(kind="request").exists()


def test_planning_can_be_forbidden(team, reviewer, model):
    model.script(chooses("needs several workers"), THREE_STEPS)
    assert ask(reviewer, VAGUE).state == "proposed"

    assert ask(reviewer, VAGUE, planning="never").state == "unrouted"
    assert "needs several workers" not in json.dumps(model.requests[-1])


def test_a_model_that_keeps_failing_leaves_the_request_with_a_person(team, reviewer, model):
    model.default = lambda body: Error(500, "Out of order.") if VAGUE in str(body) else "OK"
    request = ask(reviewer, VAGUE)
    assert "will try again" in reviewer.read(request.get_absolute_url())

    for _ in range(3):
        Request.objects.update(think_at=timezone.now() - timedelta(seconds=1))
        settle()

    assert (fresh(request).state, str(model.requests).count(VAGUE)) == ("unrouted", 4)
    assert "Out of order." in reviewer.read("/")


def test_a_late_routing_answer_does_not_override_a_person(team, reviewer, model):
    release = threading.Event()
    model.script(Reply(chooses("Research"), hold=release))
    reviewer.submit("/requests/new/", text=VAGUE)
    thinking = in_background(think_on_requests)
    eventually(lambda: model.requests)

    reviewer.submit(f"/requests/{Request.objects.get().id}/choose/", workspace_id=team["Legal"].id)
    release.set()
    thinking.result(60)

    assert Task.objects.get().workspace == team["Legal"]


def test_the_page_says_why_a_worker_is_waited_for(team, admin):
    admin.submit(f"/workspaces/{team['Legal'].id}/pause/")

    assert "paused until an admin resumes it" in admin.read(ask(admin, CONTRACT).get_absolute_url())


def test_the_box_can_also_send_work_straight_to_a_workspace(team, reviewer):
    reviewer.submit("/requests/new/", text=VAGUE, workspace_id=team["Legal"].id)

    assert (team["Legal"].tasks.get().brief, Request.objects.count()) == (VAGUE, 0)


def test_bad_requests_are_refused_with_the_cause_and_keep_their_text(team, reviewer):
    twins = [SimpleUploadedFile("a.txt", b"1"), SimpleUploadedFile("a.txt", b"2")]

    too_long = reviewer.post("/requests/new/", text="x" * 200_001)
    doubled = reviewer.post("/requests/new/", text="Compare them.", attachments=twins)

    assert "the limit is 200,000" in text_of(too_long)
    assert ("Two files are named" in text_of(doubled), "Compare them." in text_of(doubled)) == (True, True)
    assert not Request.objects.exists()


def test_a_limited_person_is_routed_among_their_workspaces_and_sees_only_their_own(team, admin, model):
    person = Person("lena", "reviewer", team["Writing"], team["Research"])
    others = ask(admin, "Write a blog post.")

    own = ask(person, CONTRACT)

    assert "Legal" not in json.dumps(calls(model, "routing")[-1]) + person.read("/") + person.read(
        own.get_absolute_url()
    )
    assert person.get(others.get_absolute_url()).status_code == 404
    assert "Write a blog post" not in person.read("/requests/")
    act(admin, f"/requests/{own.id}/choose/", workspace_id=team["Legal"].id)
    assert person.get(own.get_absolute_url()).status_code == 404


def test_the_home_page_notices_a_request_that_needs_a_person(team, reviewer):
    before = reviewer.get("/").context["cursor"]
    ask(reviewer, VAGUE)

    assert reviewer.get("/").context["cursor"] != before


def test_needs_you_and_the_requests_page_offer_every_worker_by_name(team, admin):
    workers = [*team.values(), *(admin.create_workspace(name) for name in ("Ants", "Bees", "Cats"))]
    request = ask(admin, "Hmm.", planning="never")

    for path in ("/", f"/requests/{request.id}/"):
        select = admin.get(path).text.partition(" worker…</option>")[2].partition("</select>")[0]
        offered = re.findall(r'<option value="(\w+)">(.*?)</option>', select)
        assert sorted(offered) == sorted((each.id, each.name) for each in workers)
