"""Continuing finished work: what the next worker gets, who that is, and how the thread reads."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from foundation import limits
from foundation.accounts.actors import COMMAND_LINE
from foundation.llm.budgets.amounts import Limits
from reviews.models import Verdict
from supervision.plans.models import Piece
from supervision.requests.models import Request
from supervision.routing.models import Guess, Sample
from supervision.threads.context import thread_context
from tasks.files.services import File, attach, stored_fields
from tasks.models import Event, Output, Task
from tests.agentrq.api.client import Caller, upload
from tests.agentrq.mcp.agents import Failed
from tests.integrations.erasure.traces import assert_gone, erase, in_tables, mark
from tests.supervision.proposals import teams
from tests.supervision.requests.requester import ask, calls, finish, pieces_of, plan, settle, start, step
from tests.tasks.code import coding
from tests.team import Person, fresh, prompt_of, text_of
from workspaces.services import set_archived

POST = "Write a blog post for our newsletter."
CONTRACT = "Check this contract for legal risks."


def go_on(person, earlier, text, **fields):
    made = person.create(f"{earlier.get_absolute_url()}continue/", text=text, **fields)
    settle()
    return Request.objects.get(pk=made)


def task_of(request):
    return Piece.objects.get(step__request=request, replaced_at=None).task


def files_of(task):
    return {each.filename: each.content for each in task.attachments.filter(event__kind="created")}


def file(name, content):
    return SimpleUploadedFile(name, content.encode())


def answered(person, model, answer, text=POST, **fields):
    model.script(answer)
    return finish(person, ask(person, text, **fields))


def test_a_follow_up_gets_the_approved_work_and_changes_nothing_about_it(team, admin, viewer, model):
    model.script("A draft for Mrs Ada Quill, 020 7946 0958.", "Second draft.")
    first = ask(admin, POST, attachments=[file("a.txt", "old"), file("b.txt", "kept")], token_limit=90_000)
    admin.judge(task_of(first), "revise", note="A reviewer's remark.", this_task_only="on")
    settle()
    attach(task_of(first).events.filter(kind=Event.Kind.OUTPUT).last(), [File("chart.txt", b"made")])
    verdict = admin.judge(task_of(first), "approve", follow=True, edited_text="Ring Ada on 020 7946 0958.")
    assert f"/tasks/{task_of(first).id}/continue/".encode() in verdict.content
    settle()
    for page in (first, task_of(first)):
        assert b'id="continue"' in admin.get(page.get_absolute_url()).content
        assert b'id="continue"' not in viewer.get(page.get_absolute_url()).content
    taught = Sample.objects.count(), Guess.objects.count(), team["Writing"].memory.examples().count()

    model.script("Appelez Ada au 020 7946 0958.")
    second = go_on(admin, task_of(first), "now in French", attachments=file("a.txt", "new"))

    task = task_of(second)
    assert (second.follows_request, second.thread_id, task.workspace) == (first, first.id, team["Writing"])
    assert task.title == f"now in French · {POST}"
    assert POST in task.brief
    assert "Ring Ada on 020 7946 0958." in task.brief
    assert not any(each in task.brief for each in ("draft", "remark", "Writing"))
    assert files_of(task) == {"a.txt": b"new", "b.txt": b"kept", "chart.txt": b"made"}
    assert (second.budget.limits, second.left_out) == (Limits(90_000), "")
    assert second.budget != first.budget
    assert task.output.text == "Appelez Ada au 020 7946 0958."
    assert not task.events.filter(kind="retry")
    needs_you = admin.read("/")
    assert ("Appelez Ada" in needs_you, "Earlier in this thread" in needs_you) == (True, False)
    assert finish(admin, second).state == fresh(first).state == "accepted"
    assert Verdict.objects.standing().filter(task=task_of(first)).count() == 2
    assert (
        Sample.objects.count(),
        Guess.objects.count(),
        team["Writing"].memory.examples().count(),
    ) == taught
    assert calls(model, "routing") == []

    for page in (second, task):
        assert "Ring Ada on" in admin.read(page.get_absolute_url()).partition("now in French")[2]
    for page in (first, task_of(first)):
        assert "Then now in French" in admin.read(page.get_absolute_url())
    listed = admin.get("/requests/")
    assert list(listed.context["page"]) == [second]
    assert f"{POST} → now in French" in text_of(listed)
    assert list(admin.get("/requests/?q=newsletter").context["page"]) == [first]


def test_only_what_stands_approved_is_passed_on_and_talk_is_skipped(team, admin, reviewer, model):
    model.script("Taken back.", "Turned down.")
    task = admin.finished_task(team["Legal"], "Say hello.", criteria="Is polite.")
    refusal = admin.post(f"/tasks/{task.id}/continue/", text="Typed words")
    assert refusal.status_code == 422
    assert "not reviewed yet" in text_of(refusal)
    assert "Typed words" in text_of(refusal)
    admin.judge(task, "approve")
    second = go_on(admin, task, "louder")
    assert "Taken back." in task_of(second).brief
    assert "Is polite." in task_of(second).brief
    admin.judge(task_of(second), "reject", note="No.", this_task_only="on")
    admin.undo(task)
    model.script("I cannot tell what it cost.")
    talk = go_on(admin, second, "what did that cost?")
    assert talk.state == "replied"

    third = go_on(admin, talk, "now in German")

    brief = task_of(third).brief
    assert (third.thread_id, task_of(third).workspace) == (task.id, team["Legal"])
    assert "Say hello." in brief
    assert "louder" in brief
    assert not any(each in brief for each in ("Taken back.", "Turned down.", "cost"))
    said = talk.reply.text[:20]
    assert said in admin.read(third.get_absolute_url())
    assert said not in reviewer.read(third.get_absolute_url())


def test_the_fiftieth_turn_is_bounded_and_says_what_it_lacks(team, admin, model):
    first = answered(admin, model, "First answer.", f"{POST} {'Early 語. ' * 20} The end of it.")
    second = finish(admin, go_on(admin, first, "shorter"))
    with CaptureQueriesContext(connection) as early:
        admin.get(second.get_absolute_url())
    early = len(early)
    last = second
    for number in range(3, 50):
        text = f"Change {number}. {'語' * 300}"
        last = Request.objects.create(
            title=text[:20], text=text, follows_request=last, thread_id=first.id, **first.signer.signature
        )
        last.files.create(**stored_fields(File(f"{number}.txt", b"x")))
        approve_at_once(
            last, team["Writing"], f"Answer {number}. " + "語 " * (50_000 if number == 49 else 50)
        )

    fiftieth = go_on(admin, last, "once more")

    task, whole = task_of(fiftieth), task_of(last).output.text
    assert len(thread_context(fiftieth).text.encode()) <= 4 * limits.THREAD_TOKENS
    assert len(thread_context(fiftieth, 1000).text.encode()) <= 4000
    assert all(each in task.brief for each in (POST, "The end of it.", "Answer 49.", "Change 49."))
    files = files_of(task)
    assert files["latest-answer.md"].decode() == whole
    assert len(files) == limits.FILES_A_MESSAGE
    assert "49.txt" in files
    assert "3.txt" not in files
    assert "earlier turns" in fiftieth.left_out
    assert "“30.txt”" in fiftieth.left_out
    assert fiftieth.left_out in prompt_of(calls(model, "work")[-1])
    finish(admin, fiftieth)
    with CaptureQueriesContext(connection) as late:
        page = admin.read(fiftieth.get_absolute_url())
    assert len(late) <= early + 3
    assert fiftieth.left_out in page
    assert "First answer." in page


def approve_at_once(request, workspace, text):
    """Give a request an approved answer, without the time that fifty real turns take."""
    task = Task.objects.create(workspace=workspace, title="Turn", brief="Turn", state="approved")
    task.output = Output.objects.create(task=task, version=1, text=text, shape_kind="text")
    task.save()
    request.steps.create(title="Turn", gets_request=True, workspace=workspace).pieces.create(task=task)
    Request.objects.filter(pk=request.pk).update(state="accepted")


def test_it_goes_elsewhere_only_if_another_worker_clearly_fits_or_its_own_is_gone(team, admin, model):
    first = answered(admin, model, "A post.")
    assert task_of(go_on(admin, first, "Remove the legal risks of contracts.")).workspace == team["Writing"]
    assert calls(model, "routing") == []

    model.script(json.dumps({"choice": "(the same worker)"}))
    assert task_of(go_on(admin, first, CONTRACT)).workspace == team["Writing"]
    assert POST in prompt_of(calls(model, "routing")[-1])
    for answer in (json.dumps({"choice": "Legal"}), "Nothing usable."):
        model.script(answer, *["Nothing usable."] * answer.startswith("Nothing"))
        other = task_of(go_on(admin, first, CONTRACT))
        assert other.workspace == team["Legal"]
        assert "A post." in other.brief
        assert "Writing" not in prompt_of(calls(model, "work")[-1])

    set_archived(team["Writing"], True, by=COMMAND_LINE)
    stranded = go_on(admin, first, "shorter")
    assert stranded.state == "unrouted"
    assert POST in prompt_of(calls(model, "routing")[-1])
    admin.submit(f"/requests/{stranded.id}/choose/", workspace_id=team["Research"].id)
    assert "A post." in task_of(stranded).brief
    assert "legal risks" not in task_of(stranded).brief
    assert not Sample.objects.filter(workspace=team["Research"]).exists()


@pytest.mark.slow
def test_it_follows_a_merge(team, admin, model):
    first = answered(admin, model, "A post.")
    teams.merge(admin, team["Writing"], team["Research"])

    assert task_of(go_on(admin, first, "shorter")).workspace == team["Research"]


@pytest.mark.slow
def test_a_plans_answer_goes_to_its_writer_unless_the_whole_job_is_wanted_again(team, admin, reviewer, model):
    written = plan(step(1, "Facts", "Research"), step(2, "Draft", after=[1]))
    first = finish(reviewer, start(admin, model, written, attachments=file("feb.txt", "1")))
    assert first.state == "answered"

    french = finish(admin, go_on(admin, Task.objects.get(title="Draft"), "now in French"))
    assert (french.follows_request, task_of(french).workspace) == (first, team["Writing"])
    assert fresh(first).state == "answered"
    assert "Result of Draft." in task_of(french).brief
    assert "Result of Facts." not in task_of(french).brief
    assert calls(model, "routing") == []

    again = plan(
        step(1, "New facts", "Research", needs_request_text=True, files=["feb.txt"]),
        step(2, "Post", after=[1]),
    )
    model.script(again)
    march = go_on(admin, french, "same for March")
    assert march.state == "proposed"
    assert "Prepare the launch." in prompt_of(calls(model, "planning")[-1])
    assert march.similar == first
    admin.submit(f"/requests/{march.id}/approve/")
    assert "earlier turns" in text_of(admin.post(f"/requests/{march.id}/save/", name="Monthly"))
    assert "Result of Draft." in task_of(march).brief
    assert files_of(task_of(march)) == {"feb.txt": b"1"}

    model.script(json.dumps({"choice": "(a plan)"}), written)
    assert go_on(admin, first, "dasselbe für März").state == "proposed"


@pytest.mark.slow
def test_every_part_of_an_answer_is_passed_on_with_its_files(team, admin, model):
    first = start(admin, model, plan(step(1, "Post", for_each=["May", "June"])))
    for piece in pieces_of(first, "Post"):
        attach(piece.task.events.get(kind=Event.Kind.OUTPUT), [File("post.txt", piece.item.encode())])

    task = task_of(go_on(admin, finish(admin, first), "shorter"))

    assert all(f"Result of Post / {month}." in task.brief for month in ("May", "June"))
    assert files_of(task) == {"post.txt": b"May", "post (2).txt": b"June"}


@pytest.mark.slow
def test_a_specialists_answer_is_carried_on_by_a_new_plan(team, admin, model):
    written = plan(step(1, "Tune", "(none fits)", specialist_role="Piano tuner"))
    first = finish(admin, start(admin, model, written))
    model.script(json.dumps({"reason": "No.", "choice": "none fits", "certainty": "high"}), written)

    assert go_on(admin, first, "lower").state == "proposed"


@pytest.mark.slow
def test_code_goes_on_in_the_approved_branch(admin, coder, model):
    model.script(coding.calls(coding.write("a.py", "x\n")), "Done.")
    admin.judge(first := admin.finished_task(coder), "approve")
    model.script(coding.calls(coding.write("b.py", "x\n")), "Done.")
    admin.judge(task_of(second := go_on(admin, first, "add b")), "reject", note="No.", this_task_only="on")
    model.script(coding.calls(coding.write("c.py", "x\n")), "Done.")

    change = coding.change_of(task_of(go_on(admin, second, "add c")))

    assert [each.path for each in change.files] == ["a.py", "c.py"]
    assert change.branch == coding.change_of(first).branch


def test_each_viewer_sees_and_continues_only_their_own_turns(team, admin, model):
    limited = Person("lim", "reviewer", team["Writing"])
    first = answered(limited, model, "A post.")
    second = finish(admin, go_on(admin, first, "shorter, says the boss"))

    assert not any(second.id in limited.get(path).text for path in (first.get_absolute_url(), "/requests/"))
    assert POST in limited.read("/requests/")
    assert limited.post(f"/requests/{second.id}/continue/", text="more").status_code == 404
    assert "boss" not in task_of(go_on(limited, first, "longer")).brief
    # They may read the task, which is in their workspace, but not its request.
    apart = go_on(limited, task_of(second), "warmer")
    assert (apart.follows_request, apart.thread_id) == (None, task_of(second).id)


def test_programs_and_agents_continue_only_what_they_may_read(team, admin, model, boss):
    theirs = answered(admin, model, "A post.")
    ci = Caller("ci", is_submit_only=True)
    own = ci.post("/requests", brief=CONTRACT, reference="T-1")
    body = {"requestId": own["id"], "text": "what did that cost?", "attachments": [upload("a.txt", b"a")]}
    assert ci.refusal("POST", "/follow-ups", body)[0] == 409
    settle()
    finish(admin, theirs)

    made, again = (ci.send("POST", "/follow-ups", body, Idempotency_Key="k").json() for _ in range(2))
    assert made == again
    assert Request.objects.get(thread_id=own["id"]).about == "work"
    assert (made["followsRequestId"], made["threadId"], made["reference"]) == (own["id"], own["id"], None)
    for ids, status in [
        ({"requestId": theirs.id}, 404),
        ({"taskId": task_of(theirs).id}, 404),
        ({}, 422),
        ({"requestId": own["id"], "taskId": task_of(theirs).id}, 422),
    ]:
        assert ci.refusal("POST", "/follow-ups", {"text": "more"} | ids)[0] == status
    assert ci.refusal("POST", "/follow-ups", body | {"text": " "})[:2] == (422, "text")
    assert Caller("w", team["Writing"]).refusal("POST", "/follow-ups", body)[0] == 403

    over_mcp = boss.data("followUp", taskId=task_of(theirs).id, text="shorter")["request"]
    assert over_mcp["followsRequestId"] == theirs.id
    with pytest.raises(Failed, match="not finished"):
        boss.data("followUp", requestId=over_mcp["id"], text="shorter")


def test_erasure_takes_the_later_turns_and_leaves_the_earlier(team, admin, model):
    model.script(mark("answer"))
    task = admin.finished_task(
        team["Writing"], f"Greet {mark('brief')}.", attachments=file("a.txt", mark("file"))
    )
    admin.judge(task, "approve")
    second = finish(admin, go_on(admin, task, "shorter"))
    third = finish(admin, go_on(admin, second, "warmer"))
    fourth = go_on(admin, third, "longer")

    erase(admin, third)
    assert [fresh(each).title for each in (second, third, fourth)] == ["shorter", "[erased]", "[erased]"]
    assert files_of(task) == files_of(task_of(second)) == {"a.txt": mark("file").encode()}
    assert "has been erased" in text_of(admin.post(f"/requests/{third.id}/continue/", text="more"))
    assert "a later turn" in admin.read(f"/tasks/{task.id}/erase/")
    assert in_tables()

    erase(admin, task)
    assert_gone()
