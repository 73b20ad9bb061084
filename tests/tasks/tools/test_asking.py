"""The built-in agent behind a permission request."""

import pytest
from django.db import OperationalError, connection
from django.db.models.functions import Now

from tasks.agent.journal import RunJournal
from tasks.agent.runner import run_next_task
from tasks.models import Run
from tasks.tools.servers.sessions import ServerSessions
from tests.model_server import Reply
from tests.tasks.tools.attached import calls, choose, received, results
from tests.team import at_once, fresh, work
from tests.workspaces.supervisor import call


@pytest.fixture
def waiting(admin, workspace, desk, model):
    choose(admin, workspace, "ask", "desk__send")
    model.script(calls(("send", "Dear Ada")))
    return admin.finished_task(workspace)


def answer(person, task, decision, **which):
    return person.post(f"/permissions/{task.permissions.get(answer='', **which).id}/", **{decision: ""})


def test_it_waits_without_a_run_and_then_makes_the_call_that_was_shown(waiting, reviewer, model, journal):
    assert (waiting.state, Run.objects.live().count(), received(journal)) == ("waiting", 0, [])
    for path in ("/", f"/tasks/{waiting.id}/"):
        assert "The worker wants to use desk__send" in reviewer.read(path)
        assert '"text": "Dear Ada"' in reviewer.read(path)
    assert "waiting for permission" in reviewer.post(f"/tasks/{waiting.id}/retry/").text

    answer(reviewer, waiting, "allow")
    work()

    assert (fresh(waiting).state, received(journal), len(model.requests)) == ("in_review", ["Dear Ada"], 2)
    assert results(model) == ["Did send: Dear Ada"]
    assert "Result of desk__send" in reviewer.read(f"/tasks/{waiting.id}/")


def test_a_text_of_several_lines_is_shown_as_it_reads(admin, workspace, model):
    choose(admin, workspace, "ask", "run_python")
    model.script(Reply(tool_calls=[("run_python", {"code": "a = 1\nb = 2\u202e"})]))
    admin.finished_task(workspace)

    assert "a = 1\nb = 2&lt;U+202E&gt;" in admin.get("/").text
    assert "Run Python. In a sandbox" in admin.read("/")


def test_the_page_says_that_a_tool_is_running(waiting, admin, monkeypatch):
    seen = []

    def look(*ignored):
        seen.append("Using a tool" in admin.read(f"/tasks/{waiting.id}/"))
        return "Sent."

    monkeypatch.setattr(ServerSessions, "call", look)
    answer(admin, waiting, "allow")
    run_next_task()

    assert seen == [True]


def test_denied_it_goes_on_and_reads_the_reason(waiting, reviewer, model, journal):
    reviewer.submit(f"/tasks/{waiting.id}/", message="Ada has left.")
    assert fresh(waiting).state == "waiting"

    answer(reviewer, waiting, "deny")
    work()

    denial, reason = (turn["content"] for turn in model.requests[-1]["messages"][-2:])
    assert ("was denied" in denial, reason) == (True, "Ada has left.")
    assert (fresh(waiting).state, received(journal)) == ("in_review", [])


@pytest.mark.parametrize(
    ("decision", "sent", "next_task"),
    [("allow", 1, "waiting"), ("all_for_task", 2, "waiting"), ("always", 2, "in_review")],
)
def test_how_far_each_decision_reaches(waiting, admin, workspace, model, journal, decision, sent, next_task):
    model.script(calls(("send", "Dear Ada")))

    answer(admin, waiting, decision)
    work()

    assert len(received(journal)) == sent
    model.script(calls(("send", "Dear Bo")))
    assert admin.finished_task(workspace).state == next_task
    assert not workspace.allowed_tools.exists()


def test_a_reviewer_and_a_supervisor_can_only_answer_once(waiting, reviewer, journal):
    assert [answer(reviewer, waiting, each).status_code for each in ("always", "all_for_task")] == [403, 403]

    [need] = call("listNeeds")["needs"]
    call("answerPermission", permissionId=need["id"], decision="allow")
    work()

    assert received(journal) == ["Dear Ada"]


def test_an_outside_agents_allowance_is_not_the_built_in_agents(admin, workspace, desk, model):
    workspace.allowed_tools.create(name="desk__send")
    choose(admin, workspace, "ask", "desk__send")
    model.script(calls(("send", "a")))

    assert admin.finished_task(workspace).state == "waiting"


def test_several_calls_are_asked_for_together_and_run_in_order(admin, workspace, desk, model, journal):
    choose(admin, workspace, "ask", "desk__send")
    choose(admin, workspace, "allow", "desk__count")
    model.script(calls(("send", "one"), ("count", "two"), ("nope", ""), ("send", "three"), ("send", "four")))
    task = admin.finished_task(workspace)

    for text, decision in (("four", "allow"), ("three", "deny"), ("one", "allow")):
        assert (fresh(task).state, received(journal)) == ("waiting", [])
        answer(admin, task, decision, input__contains=text)
    work()

    assert received(journal) == ["one", "two", "four"]
    assert [text[:9] for text in results(model)] == [
        "Did send:",
        "Did count",
        "There is ",
        "Permissio",
        "Did send:",
    ]


def test_a_question_beside_a_call_is_asked_after_it(admin, workspace, desk, model, journal):
    choose(admin, workspace, "allow", "desk__send")
    model.script(Reply(tool_calls=[("ask_question", {"question": "Who?"}), ("desk__send", {"text": "a"})]))
    task = admin.finished_task(workspace)
    assert task.state_note == "Who?"

    admin.submit(f"/tasks/{task.id}/", message="Ada.")
    work()

    assert (fresh(task).state, received(journal)) == ("in_review", ["a"])


@pytest.mark.parametrize("was_allowed", [False, True])
def test_a_stop_withdraws_the_request_and_a_retry_asks_afresh(
    waiting, admin, workspace, journal, was_allowed
):
    if was_allowed:
        answer(admin, waiting, "allow")

    admin.submit(f"/tasks/{waiting.id}/stop/")

    assert not workspace.needs.exists()
    admin.submit(f"/tasks/{waiting.id}/retry/")
    work()
    assert (fresh(waiting).state, received(journal), workspace.needs.count()) == ("waiting", [], 1)


def test_moving_the_task_settles_its_request(waiting, admin, workspace):
    admin.submit(f"/tasks/{waiting.id}/move/", workspace_id=admin.create_workspace("Other", "Other work.").id)

    assert (waiting.permissions.get().answer, workspace.needs.count()) == ("deny", 0)


def test_erasing_the_task_settles_and_empties_its_request(waiting, admin, workspace):
    call("eraseTask", taskId=waiting.id)

    assert list(waiting.permissions.values_list("answer", "input")) == [("deny", "")]
    assert not workspace.needs.exists()


def test_undoing_a_revision_drops_its_call(admin, workspace, desk, model, journal):
    choose(admin, workspace, "ask", "desk__send")
    task = admin.finished_task(workspace)
    admin.judge(task, "revise", note="Send it.")
    model.script(calls(("send", "a")))
    work()

    admin.undo(task)

    assert list(workspace.needs.values_list("kind", flat=True)) == ["review"]
    admin.judge(task, "revise", note="Shorter.")
    work()
    assert (fresh(task).state, received(journal), results(model)) == ("in_review", [], [])


@pytest.mark.parametrize("how", ["deny", "remove"])
def test_taking_the_tool_away_lets_the_task_go_on_without_it(waiting, admin, workspace, desk, journal, how):
    if how == "deny":
        choose(admin, workspace, "deny", "desk__send")
    else:
        admin.submit(f"/tool-servers/{desk.id}/remove/")
    work()

    assert (fresh(waiting).state, received(journal)) == ("in_review", [])


@pytest.mark.parametrize(
    ("decision", "times", "told"), [("deny", 1, "may or may not"), ("allow", 2, "Did send")]
)
def test_after_a_crash_a_person_decides_on_a_repeat(waiting, admin, model, journal, decision, times, told):
    def die(*arguments):
        raise OperationalError

    answer(admin, waiting, "all_for_task")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(RunJournal, "record_result", die)
        with pytest.raises(OperationalError):
            run_next_task()
    Run.objects.live().update(lease_until=Now())
    work()

    assert (fresh(waiting).state, len(received(journal))) == ("waiting", 1)
    assert "may have taken effect" in admin.read("/")
    answer(admin, waiting, decision)
    work()
    assert (fresh(waiting).state, len(received(journal))) == ("in_review", times)
    assert told in results(model)[0]


@pytest.mark.postgres
def test_two_answers_at_once_make_one_call_with_no_connection_held(waiting, admin, reviewer, monkeypatch):
    held = []
    monkeypatch.setattr(
        ServerSessions, "call", lambda *_: held.append(connection.connection is not None) or "Sent."
    )
    path = f"/permissions/{waiting.permissions.get().id}/"

    at_once(lambda: admin.post(path, allow=""), lambda: reviewer.post(path, allow=""))
    at_once(work, work)

    # SQLite has no pool to give a connection back to.
    assert held == [connection.vendor == "sqlite"]
