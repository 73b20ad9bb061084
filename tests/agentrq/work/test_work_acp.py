"""`agentrq work --acp` with a small scripted agent, against a real server."""

import json
import os
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from tests.agentrq.mcp.outside import Server
from tests.agentrq.work.work import Worker, are_gone, attachment
from tests.product import Installation
from tests.services import eventually

pytestmark = pytest.mark.standalone

AGENT = (sys.executable, "-I", str(Path(__file__).with_name("acp_agent.py")))
COUNTED = "answer['usage'] = {'outputTokens': 1, 'totalTokens': 3}"


def acp_worker(workspace, folder, *options, quirks=(), **variables):
    return Worker(workspace, folder, "--acp", *options, command=(*AGENT, *quirks), **variables)


@pytest.fixture(scope="module")
def worker(product, tmp_path_factory):
    folder = tmp_path_factory.mktemp("agent")
    workspace = product.create_workspace(folder.name)
    secrets = {"AGENTRQ_TOKEN": workspace.token, "SOME_URL": workspace.url, "ITS_OWN_KEY": "kept"}
    with acp_worker(workspace, folder, "--concurrency", "2", **secrets) as worker:
        yield worker


def test_the_agent_gets_the_task_in_the_mode_that_asks_and_without_the_token(worker):
    task = worker.finish("say(json.dumps([prompt, os.getcwd(), session['mode'], dict(os.environ)]))")

    prompt, folder, mode, environment = json.loads(task["output"])
    assert "Answer every letter." in prompt
    assert environment["AGENTRQ_OUTPUT_DIR"] in prompt
    assert (Path(folder), mode, environment["ITS_OWN_KEY"]) == (worker.folder.resolve(), "default", "kept")
    assert worker.workspace.token not in task["output"]
    eventually(lambda: not Path(environment["AGENTRQ_OUTPUT_DIR"]).exists())


def test_its_steps_stream_to_the_task_page_and_only_its_last_words_are_the_result(worker):
    (worker.folder / "settings.txt").write_text(worker.workspace.url)
    task_id = worker.give(r"""
say("hmm".upper(), "agent_thought_chunk")
say("First I "); say("look.".upper())
plan = [{"content": "fix it".upper(), "priority": "high", "status": "in_progress"}]
update("plan", entries=plan)
use("cat settings".upper(), Path("settings.txt").read_text() + "\0\ud800")
edit = {"type": "diff", "path": "a.py", "oldText": "old\n".upper(), "newText": "<b>new\n".upper()}
use("Edit", content=[edit])
use("make".upper(), "no rule".upper(), "failed")
say("All ".upper())
wait_for("seen")
say("done.")
update("plan", entries=[plan[0] | {"status": "completed"}])
""")
    page = eventually(lambda: ": ALL" in (page := worker.workspace.page(task_id)) and page)
    worker.mark("seen")

    steps = [
        "HMM",
        "First I LOOK.",
        "▸ FIX IT",
        "CAT SETTINGS",
        "token=[token]",
        "-OLD +<B>NEW",
        "Failed MAKE",
    ]
    assert sorted(steps, key=page.index) == steps
    assert worker.workspace.wait_for(task_id, "in_review")["output"] == "ALL done."
    assert worker.workspace.token not in worker.workspace.transcript(task_id)


@pytest.mark.parametrize(
    ("decision", "options", "chosen"),
    [
        ("allow", "OPTIONS", "allow_once"),
        ("deny", "OPTIONS", "reject_once"),
        ("deny", "OPTIONS[:3]", "cancelled"),
    ],
)
def test_a_person_sees_the_exact_input_and_answers_for_once(worker, decision, options, chosen):
    task_id = worker.give(f"say(ask({options}, name='Shell', rawInput={{'command': 'rm -r ' + 'build'}}))")

    card = worker.workspace.answer(task_id, decision)

    assert "wants to use Shell" in card
    assert '{"command": "rm -r build"}' in card
    assert worker.workspace.wait_for(task_id, "in_review")["output"] == chosen


def test_always_is_the_workspaces_rule_and_never_the_agents(worker):
    task_id = worker.give("say([ask(name='Lint'), ask(name='Lint'), ask(OPTIONS[:2], name='Lint'), ask()])")

    worker.workspace.answer(task_id, "always")
    assert "wants to use execute" in worker.workspace.answer(task_id, "deny")

    chosen = ["allow_once", "allow_once", "cancelled", "reject_once"]
    assert worker.workspace.wait_for(task_id, "in_review")["output"] == str(chosen)


def test_an_edit_without_an_input_is_shown_as_its_diff(worker):
    task_id = worker.give("say(ask(kind='edit', content=[{'type': 'diff', 'path': 'a', 'newText': 'hi'}]))")

    assert "+++ a\n@@ -0,0 +1 @@\n+hi" in worker.workspace.answer(task_id, "allow")


def test_an_agent_that_ends_its_turn_when_denied_is_told_to_go_on(worker):
    task_id = worker.give("say(prompt) if prompts[1:] else (say('Trying.'), ask(), cancelled.set())")

    worker.workspace.answer(task_id, "deny")

    assert worker.workspace.wait_for(task_id, "in_review")["output"].startswith("That call was not allowed.")


def test_an_agent_that_ends_with_a_tool_call_is_asked_for_its_result(worker):
    task = worker.finish("say('Fixed.') if prompts[1:] else (say('Let me see.'), use('Edit'))")

    assert task["output"] == "Fixed."


def test_a_stop_cancels_the_turn_and_its_request_and_books_the_cost(worker):
    task_id = worker.give("""
mark("pids", f"{os.getpid()} {subprocess.Popen(['sleep', '600']).pid}")
mark("chosen", ask())
cancelled.wait()
cost(0.25)
""")
    permission_id, _ = worker.workspace.permission_card(task_id)

    worker.workspace.server.call("stopTask", taskId=task_id)

    eventually(lambda: are_gone(worker.marked("pids")))
    assert worker.marked("chosen") in ("cancelled", "reject_once")
    assert permission_id not in worker.workspace.needs("permission")
    assert "$0.2500 · 0 tokens" in worker.workspace.page(task_id)
    assert worker.workspace.task(task_id)["state"] == "cancelled"


def test_a_message_waits_for_the_tool_in_hand_and_then_reaches_the_same_conversation(worker):
    task_id = worker.give("""
if prompts[1:]:
    say(json.dumps([session["pid"] == os.getpid(), prompt]))
else:
    session["pid"] = os.getpid()
    Path(os.environ["AGENTRQ_OUTPUT_DIR"], "early.txt").write_text("kept")
    update("tool_call", toolCallId="long", title="Migrate")
    mark("migrating")
    assert not cancelled.wait(1.5)
    update("tool_call_update", toolCallId="long", status="completed")
    cancelled.wait()
""")
    worker.marked("migrating")

    worker.workspace.reply(task_id, "Use tabs.")

    is_same_process, prompt = json.loads(worker.workspace.wait_for(task_id, "in_review")["output"])
    assert is_same_process
    assert "Use tabs." in prompt
    assert "Answer every letter." not in prompt
    assert worker.workspace.output_files(task_id) == ["early.txt"]


def test_a_broken_lesson_reaches_the_same_conversation(product, tmp_path):
    workspace = product.create_workspace(tmp_path.name)
    check = {"kind": "never", "phrases": ["alas"]}
    product.call("teachWorkspace", workspaceId=workspace.id, text="Do not lament.", check=check)

    with acp_worker(workspace, tmp_path) as worker:
        task = worker.finish("say('Late.' if prompts[1:] and 'lament' in prompt else 'Alas, late.')")

    assert (task["output"], task["outputVersion"], task["checks"][0]["wasCaught"]) == ("Late.", 1, True)


def test_an_answer_to_its_question_continues_the_conversation(worker):
    task = worker.finish("say(f'{len(prompts)} {prompt}' if prompts[1:] else 'QUESTION: Which?')", "waiting")

    worker.workspace.reply(task["id"], "Blue")

    output = worker.workspace.wait_for(task["id"], "in_review")["output"]
    assert output.startswith("2 A message")
    assert "Any other output folder that you were given is gone" in output


@pytest.mark.parametrize("mark", ["**QUESTION:**", "**QUESTION**:"])
def test_a_question_with_a_bold_mark_is_a_question(worker, mark):
    task = worker.finish(f"say('{mark} ' + 'which?'.title())", "waiting")

    assert worker.workspace.transcript(task["id"]).splitlines()[-1] == "Which?"


def test_each_turn_books_only_what_the_running_total_has_risen_by(worker):
    task_id = worker.finish("""
for total in [(0.5, 1), (1.5,), (0.25,)][len(prompts) - 1]:
    cost(total)
answer["usage"] = {"inputTokens": 1, "cachedReadTokens": 899, "outputTokens": 100, "totalTokens": 1000}
say(len(prompts))
""")["id"]
    assert "$1.00 · 1,000 tokens, 899 of them cached" in worker.workspace.page(task_id)

    worker.workspace.revise(task_id, "Shorter.")
    assert "$1.50 · 2,000 tokens" in worker.workspace.page(task_id)

    worker.workspace.revise(task_id, "Longer.")
    assert "$1.75 · 3,000 tokens" in worker.workspace.page(task_id)


def test_a_cost_in_another_currency_is_unknown(worker):
    code = f"cost(9, 'JPY'); {COUNTED}; say('Done')"

    assert "cost unknown · 3 tokens" in worker.workspace.page(worker.finish(code)["id"])


def test_a_revision_gets_the_note_and_the_last_files(worker):
    code = "Path(os.environ['AGENTRQ_OUTPUT_DIR'], f'v{len(prompts)}.txt').write_text('x'); say(prompt)"
    task_id = worker.finish(code, attachments=[attachment("brief.txt", b"0")])["id"]

    prompt = worker.workspace.revise(task_id, "Sign it.")["output"]

    assert prompt.startswith("A reviewer sent your result back")
    assert all(part in prompt for part in ("Sign it.", "/brief.txt", "- v1.txt, saved at"))
    assert worker.workspace.output_files(task_id) == ["v2.txt"]


def test_a_changed_mission_reaches_a_conversation_that_continues(product, tmp_path):
    workspace = product.create_workspace("New mission")
    with acp_worker(workspace, tmp_path) as worker:
        task_id = worker.finish("say([len(prompts), 'rhyme'.upper() in prompt])")["id"]
        product.call("updateWorkspace", id=workspace.id, description="RHYME.")

        assert workspace.revise(task_id, "Again.")["output"] == "[2, True]"


@pytest.mark.parametrize(
    ("quirks", "is_lost", "output"),
    [
        (["loads", "mode-option"], False, "2 False True default"),
        (["forgets"], False, "1 True True default"),
        ([], True, "1 True True default"),
    ],
    ids=["loads", "cannot", "lost"],
)
def test_a_revision_after_a_restart_continues_or_gets_the_whole_task(
    product, tmp_path, quirks, is_lost, output
):
    workspace = product.create_workspace(f"Restarted {quirks}")
    code = """
has_mission, has_note = "Your mis" + "sion" in prompt, "shorter".upper() in prompt
say(f"{len(prompts)} {has_mission} {has_note} {session['mode']}")
"""
    with acp_worker(workspace, tmp_path, quirks=quirks) as worker:
        task_id = worker.finish(code)["id"]
    for saved in worker.folder.glob("*.json") if is_lost else ():
        saved.unlink()

    with acp_worker(workspace, tmp_path, quirks=quirks):
        assert workspace.revise(task_id, "SHORTER")["output"] == output


@pytest.mark.parametrize(
    "limit",
    [
        "raise Error(-32003, 'Used up', {'resetsAt': time.strftime('%FT%TZ', time.gmtime(time.time() + 2))})",
        f"{COUNTED}; use('Edit'); say('Usage limit reached. Try again in 1 second.')",
        "say('Usage limit reached. Try again in 1 second.')",
    ],
    ids=["error", "words after work", "words alone"],
)
def test_a_usage_limit_makes_the_task_wait_and_the_conversation_go_on(worker, limit):
    task = worker.finish(f"if prompts[1:]:\n    say('Done')\nelse:\n    {limit}")

    assert task["output"] == "Done"
    assert "The agent is at its usage limit" in worker.workspace.transcript(task["id"])


def test_a_limits_message_that_the_model_wrote_goes_to_review(worker):
    banner = "You've hit your usage limit. Upgrade to Pro."

    assert worker.finish(f"{COUNTED}; say({banner!r})")["output"] == banner


@pytest.mark.parametrize(
    ("code", "causes"),
    [
        ("print('No disk'.upper(), file=sys.stderr, flush=True); os._exit(3)", ["status 3", "NO DISK"]),
        ("subprocess.Popen(['sleep', '600']); os.kill(os.getpid(), 9)", ["signal 9"]),
        ("raise Error(-32603, 'Internal error', {'details': 'overheated'.upper()})", ["OVERHEATED"]),
        ("answer['stopReason'] = 'refusal'", ["refused to go on"]),
        ("answer['stopReason'] = 7", ["not the Agent Client Protocol"]),
        ("pass", ["without a result"]),
        ("sys.stdout.write('x' * 65_000_000); cancelled.wait()", ["a message of over 64 MB"]),
    ],
    ids=["crash", "child keeps pipes", "error", "refusal", "nonsense", "silence", "endless line"],
)
def test_a_failure_names_its_cause(worker, code, causes):
    note = worker.finish(code, "failed")["stateNote"]

    assert all(cause in note for cause in causes), note
    assert worker.finish("say('Next')")["output"] == "Next"


def test_a_result_and_a_failure_hold_neither_half_a_character_nor_the_token(worker):
    (worker.folder / "token.txt").write_text(worker.workspace.token)
    text = r"'Cut \ud83d ' + Path('token.txt').read_text()"

    assert worker.finish(f"say({text})")["output"] == "Cut \ufffd [token]"
    assert "Cut \ufffd [token]" in worker.finish(f"raise Error(1, {text})", "failed")["stateNote"]


@pytest.mark.parametrize("method", ["fs/read_text_file", "fs/write_text_file", "terminal/create"])
def test_an_agent_that_asks_for_files_or_a_terminal_is_told_that_there_are_none(worker, method):
    params = "{'sessionId': session['id'], 'path': os.path.abspath('a'), 'content': '', 'command': 'true'}"

    task = worker.finish(f"send(id=1, method='{method}', params={params}); say(answers.get()['message'])")

    assert task["output"] == "Method not found"


def test_an_answer_that_ran_out_of_tokens_is_marked_as_cut_off(worker):
    task = worker.finish("say('Dear'); answer['stopReason'] = 'max_tokens'")

    worker.wait_for(f"Task {task['id']} submitted, cut off")


@pytest.mark.slow
def test_the_time_limit_spares_a_wait_for_permission_and_ends_a_deaf_agent(product, tmp_path):
    workspace = product.create_workspace("Deaf")
    with acp_worker(workspace, tmp_path, "--timeout", "2", "--mode", "auto", quirks=["stays"]) as worker:
        task_id = worker.give("""
threading.Timer(3, mark, ["late"]).start()
mark("pid", os.getpid())
mark("chosen", f"{ask()} {session['mode']}")
time.sleep(600)
""")
        worker.marked("late")
        workspace.answer(task_id, "allow")

        assert "timed out after 2 s." in workspace.wait_for(task_id, "failed")["stateNote"]
        assert worker.marked("chosen") == "allow_once auto"
        eventually(lambda: are_gone(worker.marked("pid")))


def test_a_signal_ends_the_agent_and_hands_its_task_back(product, tmp_path):
    workspace = product.create_workspace("Interrupted agent")
    with acp_worker(workspace, tmp_path) as worker:
        task_id = worker.give("mark('pid', os.getpid()); cancelled.wait(); cost(2)")
        pid = worker.marked("pid")
        worker.popen.send_signal(signal.SIGINT)

        assert worker.popen.wait(60) == 0
    assert workspace.task(task_id)["state"] == "queued"
    assert "$2.00" in workspace.page(task_id)
    assert are_gone(pid)


def test_a_login_that_expires_hands_the_task_back_and_says_what_to_run(product, tmp_path):
    workspace = product.create_workspace("Expired")
    tasks = [workspace.add_task("<<<raise Error(-32000, 'Authentication required')>>>") for _ in range(2)]

    with acp_worker(workspace, tmp_path) as worker:
        assert worker.popen.wait(60) == 1

    assert "Run `scripted login`" in worker.printed.splitlines()[-1]
    assert [workspace.task(each)["state"] for each in tasks] == ["queued", "queued"]
    assert ["is not logged in" in workspace.transcript(each) for each in tasks] == [True, False]


OLD_NODE = '#!/bin/sh\n[ "$1" = --version ] && echo v18.1.0 || exit 1\n'
NODE_SCRIPT = "#!/usr/bin/env node\n"


@pytest.mark.parametrize(
    ("arguments", "programs", "message"),
    [
        (["--agent", "claude"], {}, "`npm install -g @agentclientprotocol/claude-agent-acp`"),
        (["--agent", "gemini"], {}, "`npm install -g @google/gemini-cli`"),
        (["--agent", "codex"], {"codex-acp": NODE_SCRIPT}, "none was found. Install it from nodejs.org"),
        (["--agent", "claude"], {"claude-agent-acp": NODE_SCRIPT, "node": OLD_NODE}, "this is Node 18."),
        (["--agent", "codex"], {"codex-acp": f"#!/bin/sh\nexec {' '.join(AGENT)}"}, "no mode “read-only”"),
        (["--acp", "--", *AGENT, "logged-out"], {}, "not logged in. It offers: Run `scripted login`"),
        (["--acp", "--mode", "bold", "--", *AGENT], {}, "Choose one with --mode: auto, default."),
        (["--acp", "--", "hello"], {"hello": "#!/bin/sh\necho Hi"}, "speak the Agent Client Protocol?"),
        (["--mode", "auto", "--", "cat"], {}, "--mode needs --agent or --acp"),
        (["--acp"], {}, "give a command after --"),
    ],
    ids="claude gemini no-node old-node no-asking login mode not-acp mode-alone no-command".split(),
)
def test_a_fault_in_the_set_up_gets_one_line_and_takes_no_task(
    product, tmp_path, arguments, programs, message
):
    workspace = product.create_workspace(f"Set-up {uuid.uuid4()}")
    task_id = workspace.add_task("Write")
    for name, text in programs.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)

    done = Installation(tmp_path, PATH=str(tmp_path)).run("work", workspace.url, *arguments)

    assert done.returncode
    [line] = (done.stdout + done.stderr).splitlines()
    assert message in line
    assert workspace.task(task_id)["state"] == "queued"
    assert "was given" not in workspace.page(task_id)


@pytest.mark.slow
def test_it_says_that_it_is_waiting_for_an_agent_that_does_not_answer(product, tmp_path):
    command = ["sh", "-c", "echo $$ > pid; exec sleep 600"]

    with Worker(product.create_workspace("Mute"), tmp_path, "--acp", command=command) as worker:
        worker.wait_for("sh has not answered yet. Waiting up to 180 s.")

    assert are_gone(worker.marked("pid"))


def test_it_loads_no_django():
    code = "import sys, agentrq.cli, agentrq.work.acp.driver; sys.exit('django' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code], env=os.environ).returncode == 0


@pytest.mark.slow
def test_a_permission_request_outlasts_a_restart_of_the_server(installation):
    workspace = Server(installation).create_workspace()
    with acp_worker(workspace, installation.folder) as worker:
        task_id = worker.give("say(ask())")
        asked, _ = workspace.permission_card(task_id)

        installation.kill()
        worker.wait_for("Lost the connection")
        installation.start()

        assert workspace.permission_card(task_id)[0] == asked
        workspace.answer(task_id, "allow")
        assert workspace.wait_for(task_id, "in_review")["output"] == "allow_once"
