"""`agentrq work` with the real coding agents, by the lines that the Connect tab gives."""

import html
import os
import re
import shlex
import threading
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.agentrq.mcp.real_agents import real_agent
from tests.agentrq.work.work import Worker, are_gone
from tests.model_server import Body, Error, Reply
from tests.product import Installation
from tests.services import eventually

pytestmark = pytest.mark.standalone
slow = pytest.mark.slow

ROOT = Path(__file__).parents[3]
# What follows the URL, and the program that it starts.
LINES = {
    "claude-agent-acp": "--agent claude",
    "codex-acp": "--agent codex",
    "gemini": "--agent gemini",
    "claude": "-- claude -p --permission-mode acceptEdits",
    "codex": "-- codex exec --sandbox workspace-write --skip-git-repo-check -",
}


def write(program, path, text):
    if program.startswith("codex"):
        patch = f"*** Begin Patch\n*** Add File: {path}\n+{text}\n*** End Patch"
        return "exec_command", {"cmd": f"apply_patch <<'END'\n{patch}\nEND"}
    return "write_file" if program == "gemini" else "Write", {"file_path": str(path), "content": f"{text}\n"}


def run(program, command):
    """A command that none of them may run unasked."""
    if program.startswith("codex"):
        escalated = {"sandbox_permissions": "require_escalated", "justification": "May I?"}
        return "exec_command", {"cmd": command, **escalated}
    return "run_shell_command" if program == "gemini" else "Bash", {"command": command}


def calling(call, text="One moment."):
    return Reply(text, tool_calls=[call])


@contextmanager
def working(program, product, folder):
    workspace = product.create_workspace(f"Real {uuid.uuid4()}")
    options, _, command = f" {LINES[program]}".partition(" -- ")
    variables = {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}", "AGENTRQ_TOKEN": workspace.token}
    with (
        real_agent(program, folder) as model,
        Worker(workspace, folder, *options.split(), command=shlex.split(command), **variables) as worker,
    ):
        yield worker, model


def test_every_line_that_people_are_given_is_one_that_these_tests_run(product):
    workspace = product.create_workspace("Lines")
    pages = [
        product.admin.read(f"/workspaces/{workspace.id}/connect/"),
        (ROOT / "templates/agentrq/dashboard/welcome.html").read_text(),
    ]
    texts = [*map(html.unescape, pages), *(path.read_text() for path in (ROOT / "docs").rglob("*.md"))]

    given = re.findall(r"(?:--agent|--) (?:claude|codex|gemini)\b(?: [\w-]+)*", "\n".join(texts))

    assert set(given) == set(LINES.values())


@pytest.mark.parametrize(
    "program", ["claude-agent-acp", pytest.param("codex-acp", marks=slow), pytest.param("gemini", marks=slow)]
)
def test_over_acp_it_changes_a_file_is_refused_a_command_and_takes_a_revision(product, tmp_path, program):
    with working(program, product, tmp_path) as (worker, model):
        workspace, letter = worker.workspace, worker.folder / "letter.txt"
        model.script(
            calling(write(program, letter, "Dear Ada")), calling(run(program, "rm letter.txt")), "Written."
        )
        task_id = workspace.add_task("Write to Ada.")

        workspace.permission_card(task_id)
        assert not letter.exists()
        assert "Dear Ada" in workspace.answer(task_id, "allow")
        assert "rm letter.txt" in workspace.answer(task_id, "deny")

        assert workspace.wait_for(task_id, "in_review")["output"] == "Written."
        assert letter.read_text() == "Dear Ada\n"
        assert all(step in workspace.page(task_id) for step in ("One moment.", "+Dear Ada", "Not allowed."))

        model.script("Signed.")
        assert workspace.revise(task_id, "Sign it.")["output"] == "Signed."
        assert all(said in model.last_request for said in ("rm letter.txt", "Sign it."))
        assert model.last_request.count("Answer every letter.") == 1
        cost = re.search(r"(cost unknown|\$[\d.]+) · 60 tokens", workspace.page(task_id))[1]
        if program == "claude-agent-acp":
            # Each call of 15 tokens costs this much at the price of its usual model.
            assert 4 <= round(float(cost[1:]) / 0.00014) <= 4 + model.side_calls
        assert workspace.token not in model.last_request


@slow
@pytest.mark.parametrize("program", ["claude", "codex"])
def test_as_a_plain_command_it_changes_a_file_is_refused_a_command_and_takes_a_revision(
    product, tmp_path, program
):
    with working(program, product, tmp_path) as (worker, model):
        letter, outside = worker.folder / "letter.txt", tmp_path / "outside.txt"

        def attach(request):
            folder = re.search(r"[^\s\"]*/\.agentrq-task-\w+/output", str(request).replace("\\n", " "))[0]
            return calling(write(program, Path(folder, "copy.txt"), "Dear Ada"))

        refused = calling(run(program, f"touch {outside}"))
        model.script(calling(write(program, letter, "Dear Ada")), attach, refused, "Written.")
        task = worker.workspace.wait_for(worker.workspace.add_task("Write to Ada."), "in_review")

        assert (task["output"], letter.read_text(), outside.exists()) == ("Written.", "Dear Ada\n", False)
        assert worker.workspace.output_files(task["id"]) == ["copy.txt"]

        model.script("Signed.")
        assert worker.workspace.revise(task["id"], "Sign it.")["output"] == "Signed."
        assert all(said in model.last_request for said in ("Written.", "Sign it.", "copy.txt"))
        assert worker.workspace.output_files(task["id"]) == []


@slow
@pytest.mark.parametrize("program", ["claude-agent-acp", "codex-acp"])
def test_a_message_interrupts_the_model_and_a_stop_ends_the_tool(product, tmp_path, program):
    with working(program, product, tmp_path) as (worker, model):
        workspace, never = worker.workspace, threading.Event()
        model.script(Reply("Pondering at length.", hold=never))
        model.script(calling(run(program, "sh -c 'echo $$ > new; mv new pid; exec sleep 600'")))
        task_id = workspace.add_task("Write to Ada.")
        eventually(lambda: "Pondering" in workspace.page(task_id))

        workspace.reply(task_id, "Rest first.")

        workspace.answer(task_id, "allow")
        assert all(said in model.last_request for said in ("Write to Ada.", "Rest first."))
        pid = worker.marked("pid")

        product.call("stopTask", taskId=task_id)

        eventually(lambda: are_gone(pid))
        never.set()


@slow
@pytest.mark.parametrize("program", ["claude-agent-acp", "claude"])
def test_out_of_credit_the_task_waits(product, tmp_path, program):
    with working(program, product, tmp_path) as (worker, model):
        model.default = Error(400, "Your credit balance is too low to access the Anthropic API.")

        task = worker.workspace.wait_for(worker.workspace.add_task("Write to Ada."), "waiting")

        assert "balance is too low" in task["stateNote"]


@slow
@pytest.mark.parametrize("program", ["claude-agent-acp", "codex-acp", "gemini"])
def test_what_an_allowed_command_prints_is_on_the_tasks_page(product, tmp_path, program):
    with working(program, product, tmp_path) as (worker, model):
        model.script(calling(run(program, "sh -c 'expr 1234 + 4321; touch done'")), "Added.")
        task_id = worker.workspace.add_task("Add up.")

        worker.workspace.answer(task_id, "allow")

        worker.workspace.wait_for(task_id, "in_review")
        assert "5555" in worker.workspace.transcript(task_id)


@slow
@pytest.mark.parametrize("program", ["codex-acp", "codex"])
def test_at_its_usage_limit_the_task_waits(product, tmp_path, program):
    with working(program, product, tmp_path) as (worker, model):
        model.default = Body(
            {"error": {"type": "usage_limit_reached", "resets_at": int(time.time()) + 600}}, 429
        )

        task = worker.workspace.wait_for(worker.workspace.add_task("Write to Ada."), "waiting")

        assert "hit your usage limit" in task["stateNote"]


@slow
@pytest.mark.parametrize(
    ("program", "advice"),
    [
        ("claude-agent-acp", "`claude-agent-acp --cli auth login`"),
        ("codex-acp", "`codex-acp cli login`"),
        ("gemini", "Run `gemini` once"),
        ("claude", "`claude auth login`"),
    ],
)
def test_without_a_login_it_says_what_to_run_and_leaves_the_task(product, tmp_path, program, advice):
    workspace = product.create_workspace(f"Real {uuid.uuid4()}")
    task_id = workspace.add_task("Write to Ada.")
    installation = Installation(tmp_path, PATH=f"{tmp_path / 'bin'}:{os.environ['PATH']}")

    with real_agent(program, tmp_path, is_logged_in=False):
        done = installation.run("work", workspace.url, *LINES[program].split())

    assert done.returncode == 1
    assert advice in done.stderr
    assert workspace.task(task_id)["state"] == "queued"
