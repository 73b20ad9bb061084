"""The command runs in this process. Each of its pauses lets the test take its next step."""

import json
import os
import re
import select
import sys
from collections import deque
from dataclasses import dataclass
from datetime import timedelta
from types import SimpleNamespace

import httpx2
import pytest
from django.utils import timezone

from agentrq.cli import main
from agentrq.cli.ask import client, terminal
from foundation.accounts.actors import COMMAND_LINE
from integrations.models import Presence
from supervision.jobs import read_reports
from supervision.requests.models import Request
from tasks.models import Task
from tests.agentrq.mcp.conftest import server  # noqa: F401
from tests.model_server import Error
from tests.product import FROM_COLD, Installation
from tests.services import free_port
from tests.supervision.requests.conftest import team  # noqa: F401
from tests.supervision.requests.requester import plan, settle, step
from tests.supervision.requests.test_asking import SALES, question
from tests.supervision.talk.supervisor import calling
from tests.team import work
from workspaces.tokens.models import Token
from workspaces.tokens.services import create_token

DIFF = "diff --git a/shop.py b/shop.py\n--- a/shop.py\n+++ b/shop.py\n@@ -1 +1 @@\n-a\n+b = '```'\n"


@dataclass
class Ended:
    status: int
    out: str
    error: str


@pytest.fixture
def run(transactional_db, monkeypatch, capsys, tmp_path):
    def run(*arguments, stdin=None, steps=()):
        left, pauses = deque(steps), []

        def pause(seconds):
            pauses.append(seconds)
            if left:
                left.popleft()()

        def look(readers, writers, others, seconds):
            pause(seconds)
            # The terminal hands over what is typed a moment later.
            return select.select(readers, writers, others, 0.05)

        monkeypatch.setattr(client, "sleep", pause)
        monkeypatch.setattr(terminal, "select", SimpleNamespace(select=look))
        monkeypatch.setattr(client, "monotonic", lambda: sum(pauses))
        if stdin is not None:
            (tmp_path / "in").write_bytes(stdin.encode() if isinstance(stdin, str) else stdin)
        with open(os.devnull if stdin is None else tmp_path / "in") as source:  # noqa: PTH123
            monkeypatch.setattr(sys, "stdin", source)
            with pytest.raises(SystemExit) as ended:
                main(["ask", "--timeout", "100", *arguments])
        return Ended(ended.value.code, *capsys.readouterr())

    for name in ("AGENTRQ_URL", "AGENTRQ_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    return run


@pytest.fixture
def local(run, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "sqlite://")
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.settings")
    for address in ("", "http://127.0.0.1:8123"):
        Presence.objects.create(address=address, lease_until=timezone.now() + timedelta(hours=1))
    return run


@pytest.fixture
def remote(run, server, monkeypatch):  # noqa: F811
    monkeypatch.setenv("AGENTRQ_URL", server)
    monkeypatch.setenv("AGENTRQ_TOKEN", create_token("ci", None, by=COMMAND_LINE, is_submit_only=True))
    return run


@pytest.fixture(params=["local", "remote"])
def ask(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def types(monkeypatch):
    """Gives the command a terminal, and makes the steps that type into it."""
    keyboard, device = os.openpty()
    monkeypatch.setattr("agentrq.cli.ask.open_terminal", lambda streams: terminal.Terminal(device, streams))
    yield lambda keys: lambda: os.write(keyboard, keys.encode())
    os.close(keyboard)
    os.close(device)


@pytest.fixture
def vague(team, model, tmp_path):  # noqa: F811
    """The arguments of a request that gets a question, and then a plan."""
    (table := tmp_path / "sales.csv").write_text(SALES)
    model.script(
        question(),
        plan(
            step(1, "Sums", "Research", files=["sales.csv"], needs_person=False), step(2, "Report", after=[1])
        ),
    )
    return ["Do something with this.", "--file", str(table), "--wait", "approved"]


def newest():
    return Task.objects.latest("created_at")


def test_a_piped_diff_comes_back_as_plain_text(ask, workspace, model):
    model.script("Looks \x1b[2J\x1b]0;title\x07fine\x9b.")
    origin = ["--reference", "shop#1", "--metadata", "a=b=c", "--metadata", '{"n": 1}']

    ended = ask("--workspace", "docs", "--wait", "output", *origin, stdin=DIFF, steps=[work])

    task = newest()
    assert (ended.status, ended.out) == (0, "Looks fine.\n")
    assert "Waiting for the worker. http://127.0.0.1:" in ended.error
    assert (task.title, task.brief) == ("Diff starting with shop.py", f"````diff\n{DIFF}````")
    assert (task.reference, task.metadata) == ("shop#1", {"a": "b=c", "n": 1})


def test_it_follows_a_move_and_a_revision_to_the_approved_edit(ask, workspace, admin, model):
    other = admin.create_workspace("Other")
    model.default = lambda body: f"Version {len(model.requests)}."
    steps = [
        lambda: admin.submit(f"/tasks/{newest().id}/move/", workspace_id=other.id),
        work,
        lambda: admin.judge(newest(), "revise", note="Shorter."),
        work,
        lambda: admin.judge(newest(), "edit", edited_text="Mine."),
    ]

    ended = ask("Greet.", "--workspace", "Docs", "--wait", "approved", "--json", steps=steps)

    result = json.loads(ended.out)
    assert (ended.status, result["output"]["text"], result["workspaceId"]) == (0, "Mine.", other.id)
    for said in ("It was moved", "A reviewer has to judge", "Waiting for a revision"):
        assert said in ended.error


def test_an_output_that_is_being_revised_is_not_the_result(local, workspace, admin, model):
    model.script("First.", "Second.")
    steps = [lambda: (work(), admin.judge(newest(), "revise", note="Again.", follow=True)), work]

    assert local("Greet.", "--workspace", "docs", "--wait", "output", steps=steps).out == "Second.\n"


def test_without_a_workspace_it_makes_a_request(ask, workspace, admin):
    def choose():
        admin.submit(f"/requests/{Request.objects.get().id}/choose/", workspace_id=workspace.id)

    steps = [choose, work, lambda: admin.judge(newest(), "approve"), read_reports]

    assert ask("Greet.", "--wait", "approved", steps=steps).out == "Done.\n"


def test_a_whole_conversation_at_a_terminal(local, vague, types, model):
    yes = types("y\n")
    steps = [settle, types("\n"), types("1\n"), settle, yes, settle, yes, settle]

    first = local(*vague, steps=steps)

    assert (first.status, first.out) == (0, "Result of Report.\n")
    for shown in (
        "  2. Chart it\n  3. Go ahead",
        "  2. Report (Writing; after 1; the answer; stops for a person)",
        "Approve it?",
    ):
        assert shown in first.error
    assert Request.objects.get().chosen == "Total it by region"
    model.script("En français.")
    command = re.search("To continue: agentrq ask (.*) TEXT", first.error)[1].split()
    second = local(*command, "Now in French.", steps=[settle, yes, settle])
    assert (second.out, "Result of Report." in newest().brief) == ("En français.\n", True)
    command = re.search("To continue: agentrq ask (.*) TEXT", second.error)[1].split()
    model.script("Bref.")
    third = local(*command, "Shorter, please.", steps=[settle, yes, settle])
    assert (third.out, "En français." in newest().brief) == ("Bref.\n", True)
    assert [file.filename for file in newest().attachments.all()] == ["sales.csv"]
    model.script(calling("getCost"), "")
    cost = local(
        "--follow-up", Request.objects.first().id, "What did that cost?", "--wait", "approved", steps=[settle]
    )
    # A question, a plan and four tasks, at 15 tokens a call.
    assert re.search(r"whole thread, 3 turns.* 90 tokens\.\]\[\d\]", cost.out)
    assert "]: http://127.0.0.1:8123/insights/" in cost.out
    model.script(calling("teachLesson", worker="Writing", lesson="Never promise dates."), "")
    card = local("Tell Writing never to promise dates.", "--wait", "output", steps=[settle])
    assert card.out.startswith("[To confirm][1]")
    assert f"[1]: http://127.0.0.1:8123{Request.objects.first().get_absolute_url()}" in card.out


def test_without_a_terminal_it_ends_with_the_command_that_answers(ask, vague, admin):
    asked = ask(*vague, "--json", steps=[settle])

    request = Request.objects.get()
    assert (asked.status, json.loads(asked.out)["error"]["code"]) == (9, "asking")
    assert "The supervisor asks: What should be done with it?\n  1. Total it by region" in asked.error
    command = re.search("`agentrq ask (.*) NUMBER_OR_TEXT`", asked.error)[1].split()
    steps = [
        settle,
        lambda: admin.submit(f"/requests/{request.id}/approve/"),
        settle,
        lambda: admin.judge(newest(), "approve"),
        settle,
    ]
    answered = ask(*command, "3", stdin="Not read.", steps=steps)
    assert (answered.out, Request.objects.get().best_guess) == ("Result of Report.\n", "Total it by region")
    assert "answered already" in ask(*command, "1").error
    followed = ask(
        "--follow-up", f"http://elsewhere{request.get_absolute_url()}#answer", "Add:", stdin="What is stuck?"
    )
    turn = Request.objects.get(pk=followed.out.strip())
    assert (turn.follows_request, turn.text, turn.about) == (request, "Add:\n\nWhat is stuck?", "work")


def test_a_terminal_offers_only_what_the_token_may_do_and_follows_the_page(remote, vague, types, admin):
    def on_the_page():
        admin.submit(f"/requests/{Request.objects.get().id}/question/", answer="Chart it")

    submitter = remote(*vague, "--timeout", "3", steps=[settle, on_the_page, settle])

    assert (submitter.status, "your own answer: \nWaiting" in submitter.error) == (8, True)
    assert ("has to approve the plan" in submitter.error, "Start this" in submitter.error) == (True, False)


def test_a_supervisors_token_approves_a_plan_and_can_leave_the_output_to_the_page(
    remote, vague, types, monkeypatch
):
    monkeypatch.setenv("AGENTRQ_TOKEN", create_token("boss", None, by=COMMAND_LINE))
    steps = [settle, types("Sum it up.\n"), settle, types("y\n"), settle, types("n\n")]

    ended = remote(*vague, "--timeout", "4", steps=steps)

    assert (ended.status, ended.error.count("Approve it?"), newest().state) == (8, 1, "in_review")
    assert "A reviewer has to judge" in ended.error.partition("Approve it?")[2]


def test_scripts_are_never_asked_and_piped_input_is_work(local, workspace):
    def sent(*arguments, **options):
        made = json.loads(local("What is stuck?", "--json", *arguments, **options).out)
        return Request.objects.values_list("may_ask", "about").get(pk=made["id"])

    wait = ["--wait", "output", "--timeout", "1"]
    assert sent(*wait) == (True, "auto")
    assert sent() == sent(*wait, "--no-questions") == (False, "auto")
    assert sent("--wait", "approved", "--timeout", "1") == (True, "work")
    assert sent(*wait, stdin="More.") == sent(*wait, "--reference", "shop#1") == (False, "work")

    def follow_up_of(request):
        Request.objects.update(state="cancelled")
        return sent("--follow-up", request.id, "--no-questions")[1]

    assert follow_up_of(Request.objects.get(reference="shop#1")) == "work"
    assert follow_up_of(Request.objects.exclude(thread_id="").get()) == "work"
    assert follow_up_of(Request.objects.filter(about="auto").first()) == "auto"


def test_a_task_is_continued_by_its_id_once_it_is_approved(ask, workspace, admin):
    first = ask("Greet.", "--workspace", "docs", "--wait", "output", steps=[work])
    task = newest()

    assert f"To continue, once it is approved: agentrq ask --follow-up {task.id}" in first.error
    assert "not reviewed yet" in ask("--follow-up", task.id, "Again.").error
    admin.judge(task, "approve")
    assert Request.objects.get(pk=ask("--follow-up", task.id, "Again.").out.strip()).follows_task == task
    unknown = ask("--follow-up", "A" * 11, "Again.")
    assert (unknown.status, "no request or task AAAAAAAAAAA" in unknown.error) == (3, True)


def test_each_ending_has_its_status(ask, workspace, admin, model):
    def ending(*steps):
        ended = ask("Go.", "--workspace", "docs", "--wait", "approved", "--json", steps=steps)
        result = json.loads(ended.out)
        return ended.status, result["error"]["code"], result["state"]

    assert ending(work, lambda: admin.judge(newest(), "reject", note="No.")) == (5, "rejected", "rejected")
    assert ending(lambda: admin.submit(f"/tasks/{newest().id}/stop/")) == (7, "cancelled", "cancelled")
    model.script(Error(400, "Flagged.", code="content_filter"))
    assert ending(work) == (6, "failed", "failed")
    assert ending(lambda: None) == (8, "timed_out", "queued")


@pytest.mark.parametrize(
    ("arguments", "stdin", "status", "cause"),
    [
        ([], None, 2, "Say what you need"),
        ([], "\n", 2, "Standard input is empty"),
        (["Review."], "", 2, "add --no-stdin"),
        (["Go.", "--file", "missing.txt"], None, 2, "Cannot read missing.txt"),
        (["Go.", "--metadata", "colour"], None, 2, "NAME=VALUE"),
        (["Go.", "--metadata", '{"a": NaN}'], None, 2, "not valid JSON"),
        (["Go.", "--supersede"], None, 2, "needs --reference"),
        (["Go.", "--follow-up", "the last one"], None, 2, "takes the id or the URL"),
        (["Go.", "--follow-up", "A" * 11, "--title", "T"], None, 2, "no --title"),
        (["--answer", "A" * 11], None, 2, "takes a text"),
        (["Go.", "--workspace", ""], None, 2, "--workspace is empty"),
        (["Go.", "--workspace", "dogs"], None, 3, "Try one of: docs."),
        (["Go.", "--reference", "r" * 201], None, 3, "200"),
        (["Go.", "--source-url", "javascript:1"], None, 3, "address is not valid"),
        pytest.param(["Go."], "x" * 10_000_001, 3, "more than 10 MB", id="too much"),
    ],
)
def test_bad_input_submits_nothing(local, workspace, arguments, stdin, status, cause):
    ended = local(*arguments, stdin=stdin)

    assert (ended.status, ended.out) == (status, "")
    assert cause in ended.error
    assert not Task.objects.exists()
    assert not Request.objects.exists()


def test_input_is_added_to_the_text_or_attached(local, workspace, tmp_path):
    def sent(*arguments, stdin):
        task = Task.objects.get(pk=local(*arguments, "--workspace", "docs", stdin=stdin).out.strip())
        return task.brief, sorted(task.attachments.values_list("filename", flat=True))

    (notes := tmp_path / "notes.md").write_text("Notes.")
    assert sent("-", stdin="\ufeffGreet.\n") == ("Greet.", [])
    assert sent("Sum up \udcff.", "--file", str(notes), stdin="One.") == (
        "Sum up \ufffd.\n\nOne.",
        ["notes.md"],
    )
    assert sent("Sum up.", "--no-stdin", stdin="One.") == ("Sum up.", [])
    assert sent("Sum up.", stdin="word " * 10_001) == ("Sum up.", ["stdin.txt"])
    assert sent(stdin=DIFF.encode() + b"+caf\xe9\n")[1] == ["stdin.diff"]


def test_it_says_when_no_server_is_running(local, workspace):
    Presence.objects.update(lease_until=timezone.now() - timedelta(seconds=1))

    left, waited = (local("Go.", "--workspace", "docs", *wait) for wait in ([], ["--wait", "output"]))

    assert (left.status, waited.status) == (0, 4)
    assert all("No AgentRQ server is running" in each.error for each in (left, waited))
    assert Task.objects.filter(state="queued").count() == 2


def test_a_lost_answer_does_not_make_a_second_task(remote, workspace, monkeypatch):
    send, lost = httpx2.Client.send, []

    def lose_the_first(*arguments, **options):
        response = send(*arguments, **options)
        if not lost:
            lost.append(response)
            raise httpx2.ReadError("Connection reset")
        return response

    monkeypatch.setattr(httpx2.Client, "send", lose_the_first)

    ended = remote("Go.", "--workspace", "docs")

    assert "Connection reset" in ended.error
    assert ended.out == f"{Task.objects.get().id}\n"


def test_a_server_that_does_not_know_a_newer_field_gets_the_work_without_it(remote, workspace, monkeypatch):
    monkeypatch.setattr("agentrq.cli.ask.remote._SINCE_FIRST_RELEASE", ("newer",))
    monkeypatch.setattr("agentrq.cli.ask._body", lambda *_, **__: {"brief": "Go.", "newer": True})

    assert remote("Go.").out == f"{Request.objects.get().id}\n"


def test_it_waits_out_the_rate_limit(remote, workspace, settings):
    settings.API_CALLS_A_MINUTE = 1
    steps = [work, lambda: Token.objects.update(calls_reset_at=timezone.now())]

    ended = remote("Go.", "--workspace", "docs", "--wait", "output", steps=steps)

    assert ended.out == "Done.\n"
    assert "over its rate limit" in ended.error


def test_a_workers_token_is_told_what_to_use(remote, workspace, monkeypatch):
    monkeypatch.setenv("AGENTRQ_TOKEN", create_token("bot", workspace, by=COMMAND_LINE))

    ended = remote("Go.", "--workspace", "docs", "--wait", "approved")

    assert (ended.status, Task.objects.count()) == (3, 0)
    assert "Set AGENTRQ_TOKEN to a submit-only token." in ended.error


def test_trouble_with_a_server_never_shows_the_token(remote, model_server, monkeypatch):
    monkeypatch.setenv("AGENTRQ_TOKEN", "arq_unknown")
    for url, status, cause in [
        (os.environ["AGENTRQ_URL"], 3, "does not know AGENTRQ_TOKEN"),
        (f"http://127.0.0.1:{free_port()}/arq_unknown", 4, "Cannot reach"),
        (model_server.origin, 4, "does not answer as AgentRQ does"),
        (f"{model_server.origin}?token=arq_unknown", 2, "must look like"),
    ]:
        ended = remote("Go.", "--url", url, "--json")

        assert (ended.status, cause in ended.error) == (status, True), ended
        assert "arq_unknown" not in ended.out + ended.error


@pytest.mark.standalone
def test_a_client_loads_no_django_and_makes_no_data_folder(tmp_path, model_server):
    client = Installation(tmp_path, FROM_COLD, PYTHONPROFILEIMPORTTIME="1", AGENTRQ_TOKEN="arq_unknown")
    client.environment.pop("DATABASE_URL", None)

    elsewhere = client.run("ask", "--url", model_server.origin, stdin="Go.")
    here = client.run("ask", stdin="Go.")

    assert (elsewhere.returncode, here.returncode) == (4, 4)
    assert "httpx2" in elsewhere.stderr
    assert "django" not in elsewhere.stderr
    assert "has never run with the data folder" in here.stderr
    assert not (tmp_path / "data").exists()
