"""A plan's deliverable, who must see which step, and sending the answer back."""

import json
import re
from hashlib import sha256

import pytest
from django.test import Client

from foundation.errors import Refused
from integrations.destinations.models import Delivery, Webhook
from integrations.jobs import release_results
from reviews.models import Verdict
from supervision.jobs import find_concerned_steps
from supervision.plans.models import SavedPlan, Step
from supervision.requests.models import Request, SendBack
from supervision.routing.models import Sample
from tasks.code.models import Repository
from tests.agentrq.api.client import Caller
from tests.integrations.automations.helpers import trigger
from tests.integrations.destinations.receivers import add_webhook, receiving
from tests.supervision.requests.requester import (
    acceptance_form,
    act,
    calls,
    finish,
    judge,
    piece_of,
    pieces_of,
    plan,
    propose,
    settle,
    start,
    states_of,
    step,
    step_of,
)
from tests.supervision.requests.test_sharing import link_to
from tests.tasks.tools.calls import use
from tests.team import fresh, lessons_of, prompt_of, text_of
from tests.workspaces.supervisor import call
from workspaces.memory.models import MemoryItem
from workspaces.models import Workspace


def plain(number, title, workspace="Writing", **fields):
    return step(number, title, workspace, **{"needs_person": False} | fields)


ARTICLE = plan(
    plain(1, "Draft", "Research"), plain(2, "Edit", "Legal", after=[1]), plain(3, "Assemble", after=[2])
)


@pytest.fixture
def announced(admin, settings):
    """Lists the answers that a webhook has been given."""
    settings.UNDO_SECONDS = 0

    def answers():
        release_results()
        bodies = Delivery.objects.order_by("created_at").values_list("body", flat=True)
        return [json.loads(body)["data"]["request"]["answer"] for body in bodies]

    with receiving() as receiver:
        add_webhook(admin, receiver.url, ["request.answered"])
        yield answers


def read(request):
    return call("getRequest", id=request.id)["request"]


def accept(person, request):
    return act(
        person,
        f"/requests/{request.id}/accept/",
        **acceptance_form(person.get(request.get_absolute_url()).text),
    )


def send_back(person, request, **fields):
    return act(person, f"/requests/{request.id}/send-back/", **fields)


def in_view(response):
    """The page above its folded working."""
    above, fold, _ = response.text.partition('<details id="working" class="working">')
    assert fold
    return " ".join(re.sub(r"<[^>]+>", " ", above).split())


def test_two_approvals_give_one_answer_that_is_the_same_at_every_door(team, reviewer, model, announced):
    request = propose(reviewer, model, ARTICLE)
    assert "The answer: Assemble Stops for a person: Assemble" in in_view(
        reviewer.get(request.get_absolute_url())
    )
    assert "Do Edit. · may go on unreviewed Writing: Do Assemble. Approve" in reviewer.read("/")
    assert [each["stopsForPerson"] for each in read(request)["steps"]] == [False, False, True]
    model.script("A draft.", "An edit.", use("write_file", name="week.csv", content="a,b"), "The week.")

    act(reviewer, f"/requests/{request.id}/approve/")
    shown = in_view(reviewer.get(request.get_absolute_url()))
    assert ("The week." in shown, "week.csv" in shown, "A draft." in shown) == (True, True, False)
    assert (read(request).get("answer"), announced()) == (None, [])
    stale = acceptance_form(reviewer.get(request.get_absolute_url()).text) | {"version": "stale"}
    assert "changed since" in text_of(reviewer.post(f"/requests/{request.id}/accept/", **stale))
    accept(reviewer, request)

    caller, link = Caller(), link_to(reviewer, request)
    rest, mcp, (hook,) = caller.get(f"/requests/{request.id}"), read(request), announced()
    downloads = reviewer.get(f"/requests/{request.id}/answer.txt"), Client().get(f"{link}?format=text")
    assert {rest["answer"]["text"], mcp["answer"], hook["text"], *(each.text for each in downloads)} == {
        "The week."
    }
    (file_id,) = {each["id"] for each in [*rest["answer"]["files"], *mcp["answerFiles"], *hook["files"]]}
    assert Client().get(link, {"file": file_id}).getvalue() == b"a,b"
    assert ("The week." in (shared := in_view(Client().get(link))), "A draft." in shared) == (True, False)
    assert (rest["state"], [each["isUnreviewed"] for each in rest["steps"]]) == (
        "accepted",
        [True, True, False],
    )
    seen = [piece_of(request, "Assemble").task_id]
    assert list(Verdict.objects.values_list("task", flat=True)) == seen
    assert list(MemoryItem.objects.examples().values_list("source_task_id", flat=True)) == seen
    assert list(Sample.objects.exclude(task=None).values_list("task", flat=True)) == seen


def test_the_requesters_verdicts_on_all_of_a_marked_deliverable_accept_it(team, reviewer, admin, model):
    written = plan(
        plain(1, "Article", in_answer=True),
        plain(2, "Post", after=[1], for_each=["Oslo", "Rome"], in_answer=True),
        plain(3, "Notes", "Research"),
    )
    request = start(reviewer, model, written)
    judge(reviewer, request, "Article")
    oslo, rome = (piece.task for piece in pieces_of(request, "Post"))
    reviewer.judge(oslo, "approve")
    admin.judge(rome, "approve")
    settle()
    assert fresh(request).state == "answered"

    admin.undo(rome)
    reviewer.judge(rome, "approve")
    settle()
    assert fresh(request).state == "accepted"
    assert re.findall("## (.*)", read(request)["answer"]) == ["Article", "Post: Oslo", "Post: Rome"]

    reviewer.submit(f"/requests/{request.id}/save/", name="Launch", keeps_items="on")
    again = Request.objects.get(pk=reviewer.create(SavedPlan.objects.get().get_absolute_url()))
    assert [each["isDeliverable"] for each in read(again)["steps"]] == [True, True, False]
    call("editStep", stepId=step_of(request, "Article").id, changes={"inAnswer": "no"})
    assert re.findall("## (.*)", read(request)["answer"]) == ["Post: Oslo", "Post: Rome"]


def test_a_draft_stands_in_for_a_skipped_deliverable_and_goes_nowhere_unseen(
    team, reviewer, model, announced
):
    request = start(reviewer, model, ARTICLE)
    act(reviewer, f"/pieces/{piece_of(request, 'Assemble').id}/skip/")

    rest = Caller().get(f"/requests/{request.id}")
    assert rest["answer"]["text"] == "## Edit\n\nResult of Edit.\n\n## Missing\n\n- Assemble: skipped"
    assert (rest["outcome"], rest["answer"]["isUnreviewed"], announced()) == (None, True, [])
    accept(reviewer, request)
    assert [each["text"] for each in announced()] == [rest["answer"]["text"]]


def test_steps_stop_where_an_admin_requires_it_or_something_outside_would_follow(team, admin, model):
    names = ["Strict", "Doubled", "Outside", "Fetching", "Watched", "Hooked", "Code"]
    made = {name: admin.create_workspace(name) for name in names}
    titles = [*names, "Research", "Legal"]
    drafts = [plain(n, name, name, after=[9] * (name == "Fetching")) for n, name in enumerate(titles, 1)]
    request = propose(admin, model, plan(*drafts, plain(10, "Last", after=list(range(1, 10)))))
    assert [each["title"] for each in read(request)["steps"] if each["stopsForPerson"]] == ["Last"]

    admin.configure(made["Strict"], plan_review="every_step")
    admin.configure(made["Doubled"], review_policy="supervisor_first")
    admin.configure(made["Outside"], runner="external")
    Workspace.objects.filter(name="Fetching").update(tool_modes={"fetch_url": "allow"})
    trigger(admin, watched=[made["Watched"]])
    with receiving() as receiver:
        add_webhook(admin, receiver.url, workspaces=[made["Hooked"].id])
    Repository.objects.create(workspace=made["Code"])
    unseen = [each["title"] for each in read(request)["steps"] if not each["stopsForPerson"]]
    assert unseen == ["Outside", "Research"]

    Repository.objects.all().delete()
    act(admin, f"/requests/{request.id}/approve/")
    passed = [title for title, state in states_of(request).items() if state == "approved"]
    assert passed == ["Code", "Research"]
    assert "Result of Strict." in in_view(admin.get(request.get_absolute_url()))


def test_a_draft_stops_once_it_is_moved_to_a_stricter_worker_or_put_in_the_answer(team, admin, model):
    admin.configure(team["Legal"], plan_review="every_step")
    written = plan(plain(1, "A", "Research"), plain(2, "B", "Research"), plain(3, "C", after=[1, 2]))
    request = propose(admin, model, written)
    admin.submit(f"/requests/{request.id}/approve/")

    admin.submit(f"/pieces/{piece_of(request, 'A').id}/reassign/", workspace_id=team["Legal"].id)
    act(admin, f"/steps/{step_of(request, 'B').id}/mark/")

    assert states_of(request) == {"A": "in_review", "B": "in_review", "C": ""}


def test_a_request_from_before_deliverables_keeps_its_answer(team, reviewer, admin, model, announced):
    request = propose(reviewer, model, plan(step(1, "Facts", "Research"), step(2, "Draft", after=[1])))
    request.steps.update(in_answer=Step._meta.get_field("in_answer").db_default)
    model.script("Facts.", use("write_file", name="a.csv", content="a,b"), "Draft.")
    act(reviewer, f"/requests/{request.id}/approve/")

    assert finish(reviewer, request).state == "answered"
    ids = " ".join(piece_of(request, title).task.output_id for title in ("Facts", "Draft"))
    (answer,) = announced()
    assert answer["version"] == sha256(ids.encode()).hexdigest()[:12]
    assert answer["text"] == "## Facts\n\nFacts.\n\n## Draft\n\nDraft."
    assert Client().get(link_to(reviewer, request), {"file": answer["files"][0]["id"]}).status_code == 404
    accept(reviewer, request)
    assert announced() == [answer]


def test_a_plan_saved_before_deliverables_keeps_every_section(team, reviewer, model):
    request = start(reviewer, model, plan(step(1, "Facts", "Research"), step(2, "Draft", after=[1])))
    reviewer.submit(f"/requests/{request.id}/save/", name="Weekly")
    saved = SavedPlan.objects.get()
    for row in saved.steps:
        del row["in_answer"], row["replaces"]
    saved.save()

    again = Request.objects.get(pk=reviewer.create(saved.get_absolute_url()))
    settle()

    assert finish(reviewer, again).state == "answered"
    assert re.findall("## (.*)", read(again)["answer"]) == ["Facts", "Draft"]


def test_accepting_what_was_read_as_approved_does_not_approve_it_again(team, reviewer, admin, model):
    request = start(reviewer, model, ARTICLE)
    judge(admin, request, "Assemble")
    form, task = (
        acceptance_form(reviewer.get(request.get_absolute_url()).text),
        piece_of(request, "Assemble").task,
    )
    admin.undo(task)

    assert "not complete" in text_of(reviewer.post(f"/requests/{request.id}/accept/", **form))
    with pytest.raises(Refused, match="not complete"):
        call("acceptAnswer", requestId=request.id, answerVersion=form["version"])
    assert fresh(task).state == "in_review"


def test_a_specialist_is_no_way_round_required_review(team, admin, model):
    written = plan(plain(1, "Notes", "(none fits)", specialist_role="Lawyer"), plain(2, "Memo", after=[1]))
    request = propose(admin, model, written)

    def stops():
        return read(request)["steps"][0]["stopsForPerson"]

    assert not stops()
    with receiving() as receiver:
        add_webhook(admin, receiver.url)
    assert stops()
    Webhook.objects.all().delete()
    admin.configure(team["Legal"], plan_review="every_step")
    assert stops()
    act(admin, f"/requests/{request.id}/approve/")
    assert states_of(request) == {"Notes": "in_review", "Memo": ""}


def test_a_programs_note_alone_has_more_steps_planned(team, admin, model):
    request = start(admin, model, ARTICLE)

    sent = call("sendAnswerBack", requestId=request.id, note="Add a poem.")["request"]

    assert (sent["state"], fresh(request).planning_note) == ("planning", "Add a poem.")


def test_a_note_finds_its_steps_and_only_the_one_at_fault_learns(team, reviewer, model):
    request = start(reviewer, model, ARTICLE)
    draft, edit = (piece_of(request, title).id for title in ("Draft", "Edit"))
    model.script(json.dumps({"redo": [1, 2], "at_fault": 1}))
    note = "Always give prices in euros."

    send_back(reviewer, request, note=note)
    assert all(
        words in prompt_of(model.requests[-1]) for words in (note, "Result of Draft.", "In the answer")
    )
    page = reviewer.get(request.get_absolute_url())
    assert "Draft · Research · then Edit, Assemble again" in in_view(page)
    assert re.findall(r'name="piece"\s+value="(\w+)"\s+checked', page.text) == [draft, edit]
    assert not Verdict.objects.exists()
    assert "Tick a step" in text_of(reviewer.post(f"/requests/{request.id}/send-back/", note=note, redo=""))

    send_back(reviewer, request, note=note, redo="", piece=[draft, edit], at_fault=draft)
    assert [lessons_of(each) for each in team.values()] == [[note], [], []]
    assert states_of(request) == {"Draft": "in_review", "Edit": "", "Assemble": ""}
    assert not SendBack.objects.exists()


def test_an_agent_gets_a_guess_when_the_model_fails_and_confirms_it(team, admin, model):
    request = start(admin, model, ARTICLE)

    def found(note, reply):
        sent = call("sendAnswerBack", requestId=request.id, note=note, moreSteps=False)
        assert "pieces" not in sent["request"]["sendBack"]
        model.script(reply)
        find_concerned_steps()
        finding = read(request)["sendBack"]
        return finding["isGuess"], [(each["title"], each["thenRedone"]) for each in finding["pieces"]]

    assert found("Add a poem.", json.dumps({"redo": [], "at_fault": 0})) == (False, [])
    assert found("Too long.", json.dumps({"redo": [7], "at_fault": 0})) == (True, [("Assemble", [])])
    assert found("The edit was sloppy.", json.dumps({"redo": [], "at_fault": -1})) == (
        True,
        [("Edit", ["Assemble"])],
    )
    call(
        "sendAnswerBack",
        requestId=request.id,
        note="The edit was sloppy.",
        pieceIds=[piece_of(request, "Edit").id],
    )
    settle()

    assert (piece_of(request, "Edit").task.output.text, lessons_of(team["Legal"])) == ("Revised of Edit.", [])


def test_erasing_a_request_takes_a_note_that_was_never_confirmed(team, admin, model):
    request = start(admin, model, plan(plain(1, "A")))
    admin.submit(f"/requests/{request.id}/send-back/", note="Ada lives in Oslo.")
    assert SendBack.objects.exists()

    call("eraseRequest", requestId=request.id)

    assert not SendBack.objects.exists()


def test_more_steps_add_to_the_answer_or_replace_part_of_it(team, reviewer, model):
    request = finish(reviewer, start(reviewer, model, plan(plain(1, "Article"))))

    def after_planning(*steps):
        model.script(plan(*steps))
        send_back(reviewer, request, note="More.", more_steps="")
        act(reviewer, f"/requests/{request.id}/approve/")
        return re.findall("## (.*)", read(finish(reviewer, request))["answer"])

    assert after_planning(plain(2, "Tweet", after=[1], replaces=[])) == ["Article", "Tweet"]
    assert "1. [Approved, in the answer] Article" in prompt_of(calls(model, "planning")[-1])
    assert after_planning(plain(3, "Shorter", replaces=[1])) == ["Tweet", "Shorter"]
    act(reviewer, f"/steps/{step_of(request, 'Shorter').id}/skip/")
    assert re.findall("## (.*)", read(request)["answer"]) == ["Article", "Tweet", "Missing"]
