"""`agentrq work` with small real commands, against a real server."""

import base64
import json
import signal
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from agentrq.work.task import save
from tests.agentrq.mcp.agents import Wire
from tests.agentrq.mcp.outside import Server
from tests.agentrq.work.work import Worker, are_gone, attachment
from tests.product import FROM_COLD, Installation
from tests.services import eventually, free_port, program

pytestmark = pytest.mark.standalone

# It and its child outlive a TERM, and it leaves proof of having had one.
STUBBORN = """
signal.signal(signal.SIGTERM, signal.SIG_IGN)
child = subprocess.Popen(["sleep", "600"])
signal.signal(signal.SIGTERM, lambda *_: mark("warned"))
mark("pids", f"{os.getpid()} {child.pid}")
time.sleep(600)
"""


@pytest.fixture(scope="module")
def worker(product, tmp_path_factory):
    # A process that is given this file's tests in two lots sets this up twice.
    folder = tmp_path_factory.mktemp("worker")
    workspace = product.create_workspace(folder.name)
    secrets = {"AGENTRQ_TOKEN": workspace.token, "SOME_URL": workspace.url}
    with Worker(workspace, folder, "--concurrency", "2", **secrets) as worker:
        yield worker


def test_the_command_gets_the_prompt_and_its_folder_but_not_the_token(worker):
    code = "print(json.dumps([prompt, os.getcwd(), dict(os.environ)]))"
    task = worker.finish(code, criteria="Be polite.")

    prompt, folder, environment = json.loads(task["output"])
    assert "Answer every letter." in prompt
    assert "Be polite." in prompt
    assert environment["AGENTRQ_OUTPUT_DIR"] in prompt
    assert environment["AGENTRQ_TASK_ID"] == task["id"]
    assert Path(folder) == worker.folder.resolve()
    assert worker.workspace.token not in task["output"]
    assert not Path(environment["AGENTRQ_OUTPUT_DIR"]).parent.exists()
    assert not (worker.folder.parent / "data").exists()
    worker.wait_for(f"Task {task['id']} submitted")


def test_the_command_runs_again_if_its_result_holds_a_placeholder(worker):
    task = worker.finish('print("Hello." if "result" + " again" in prompt else f"Hello [NAME_{1}].")')

    assert task["output"] == "Hello."
    worker.wait_for("trying again")


def test_the_command_runs_again_with_the_lesson_that_it_broke(product, tmp_path):
    workspace = product.create_workspace(tmp_path.name)
    check = {"kind": "never", "phrases": ["alas"]}
    product.call("teachWorkspace", workspaceId=workspace.id, text="Do not lament.", check=check)

    with Worker(workspace, tmp_path) as worker:
        task = worker.finish('print("Late." if "It " + "says" in prompt else "Alas, late.")')

    assert (task["output"], task["outputVersion"], task["checks"][0]["wasCaught"]) == ("Late.", 1, True)


def test_files_go_both_ways(worker):
    code = """
out = Path(os.environ["AGENTRQ_OUTPUT_DIR"])
for path in sorted(Path(os.environ["AGENTRQ_ATTACHMENTS_DIR"]).iterdir()):
    assert str(path) in prompt
    print(path.name, path.stat().st_size)
(out / "answer.txt").write_text("Dear Ada")
(out / "huge.bin").write_bytes(bytes(11_000_000))
(out / "broken.pdf").write_text("Not a PDF")
(out / "link").symlink_to(out / "answer.txt")
os.mkfifo(out / "pipe")
"""
    sent = [attachment("a b.txt", b"one"), attachment("a b.txt", bytes(3_000_000))]
    task = worker.finish(code, attachments=sent)

    assert task["output"] == "2-a_b.txt 3000000\na_b.txt 3"
    [answer] = [each for each in task["attachments"] if each["filename"] != "a b.txt"]
    fetched = worker.workspace.server.call(
        "getAttachment", workspaceId=worker.workspace.id, attachmentId=answer["id"]
    )
    assert (fetched["Filename"], base64.b64decode(fetched["Data"])) == ("answer.txt", b"Dear Ada")
    for name in ("huge.bin", "link", "pipe"):
        assert f"{name} was not attached" in worker.workspace.transcript(task["id"])
    assert "It is damaged" in worker.workspace.transcript(task["id"])


def test_a_tasks_files_are_inside_the_folder_and_git_ignores_them(worker):
    subprocess.run([program("git"), "init", "--quiet", worker.folder], check=True)
    code = """
[file] = Path().glob("*/attachments/*")
print(file.read_text(), file.parts[0] in subprocess.getoutput("git status --short"))
"""
    assert worker.finish(code, attachments=[attachment("a.txt", b"one")])["output"] == "one False"


def test_what_it_prints_reaches_the_transcript_as_plain_text_while_it_runs(worker):
    task_id = worker.give(r"""
print("\x1b[31m" + "thinking".upper() + "\x1b[0m hard", file=sys.stderr, flush=True)
wait_for("thought")
print("\x1b[1mDone\x1b[0m")
""")
    eventually(lambda: "THINKING hard" in worker.workspace.transcript(task_id))
    worker.mark("thought")

    assert worker.workspace.wait_for(task_id, "in_review")["output"] == "Done"


def test_spinners_and_redrawn_words_reach_neither_the_result_nor_the_transcript(worker):
    task = worker.finish(r"""
for frame in "|/-":
    print(f"\r{frame} " + "loading".upper(), end="", flush=True)
    time.sleep(0.5)
print("\r\x1b[KIn the wareho\x1b[6D\x1b[K\nwarehouse")
""")

    assert task["output"] == "In the \nwarehouse"
    assert "LOADING" not in worker.workspace.transcript(task["id"])


def test_a_revision_is_given_the_last_files_and_keeps_only_those_that_it_sends(worker):
    code = """
given, out = (Path(os.environ[f"AGENTRQ_{name}_DIR"]) for name in ("ATTACHMENTS", "OUTPUT"))
version = 1 + sum(int(path.read_text()) for path in given.glob("a.txt"))
print({path.name: path.read_text() for path in sorted(given.iterdir())}, os.listdir(out))
for name in ["a.txt", "b.txt"][: 3 - version]:
    (out / name).write_text(str(version))
"""
    task_id = worker.finish(code, attachments=[attachment("brief.txt", b"0")])["id"]
    assert worker.workspace.output_files(task_id) == ["a.txt", "b.txt"]

    second = worker.workspace.revise(task_id, "AGAIN")
    assert second["output"] == "{'a.txt': '1', 'b.txt': '1', 'brief.txt': '0'} []"
    assert worker.workspace.output_files(task_id) == ["a.txt"]

    third = worker.workspace.revise(task_id, "AGAIN")
    assert third["output"] == "{'a.txt': '2', 'brief.txt': '0'} []"
    assert worker.workspace.output_files(task_id) == []


@pytest.mark.parametrize("ending", ["", "; sys.exit(1)"], ids=["exits 0", "exits 1"])
def test_a_usage_limit_makes_the_task_wait_and_go_on_by_itself(worker, ending):
    task = worker.finish(f"""
if Path(os.environ["AGENTRQ_TASK_ID"]).exists():
    print("Dear Ada")
else:
    mark(os.environ["AGENTRQ_TASK_ID"])
    print("You've hit your usage limit. Try again in 1 second."){ending}
""")

    assert task["output"] == "Dear Ada"
    assert "The agent is at its usage limit: “You've hit" in worker.workspace.transcript(task["id"])


def test_a_task_that_waits_for_a_usage_limit_says_why_and_needs_nobody(product, tmp_path):
    workspace = product.create_workspace("At its limit")
    task_id = workspace.add_task("Write")

    with Worker(workspace, tmp_path, command=["echo", "You've hit your weekly limit · resets Oct 9"]):
        assert not workspace.wait_for(task_id, "waiting").get("output")

    assert "resets Oct 9” The next try is" in product.admin.read(f"/tasks/{task_id}/")
    assert f"need-{task_id}" not in workspace.needs("")


def test_an_answer_about_usage_limits_goes_to_review(worker):
    answer = "You've hit your usage limit. Your plan allows 100 exports a month, Ada."

    assert worker.finish(f"print({answer!r})")["output"] == answer


def test_a_flood_is_cut_off(worker):
    task = worker.finish("for _ in range(20): print('x' * 1_000_000)")

    assert task["output"] == "x" * 200_000
    assert "characters left out" in worker.workspace.transcript(task["id"])
    worker.wait_for(f"Task {task['id']} submitted, cut off")


def test_a_process_left_holding_the_pipes_is_ended(worker):
    task = worker.finish("print(subprocess.Popen(['sleep', '600']).pid)")

    eventually(lambda: are_gone(task["output"]))


def test_a_question_waits_for_its_answer(worker):
    code = "print('Blue it is' if 'blue'.upper() in prompt else 'QUESTION: ' + 'which colour?'.title())"
    task = worker.finish(code, "waiting")
    assert "Which Colour?" in worker.workspace.transcript(task["id"])

    worker.workspace.reply(task["id"], "BLUE")

    assert worker.workspace.wait_for(task["id"], "in_review")["output"] == "Blue it is"


@pytest.mark.parametrize(
    ("code", "causes"),
    [
        ("print('x' * 50_000, 'No disk'.upper(), file=sys.stderr); sys.exit(3)", ["status 3", "NO DISK"]),
        ("print(*range(2000), 'Log in'.upper(), sep='\\n'); sys.exit(1)", ["status 1", "LOG IN"]),
        ("os.kill(os.getpid(), signal.SIGKILL)", ["signal 9"]),
        ("print(' '); print('No key'.upper(), file=sys.stderr)", ["printed nothing", "NO KEY"]),
        ("print('QUESTION:')", ["The server refused"]),
    ],
    ids=["status", "stdout", "signal", "empty", "refused"],
)
def test_a_failure_appears_in_needs_you_with_its_cause(worker, code, causes):
    task = worker.finish(code, "failed")

    page = worker.workspace.needs("failure")
    card = page.partition(f'id="need-{task["id"]}"')[2].partition("</article>")[0]
    assert all(cause in card for cause in causes), card
    assert worker.finish("print('Next')")["output"] == "Next"


def test_a_command_that_keeps_failing_leaves_the_rest_of_the_inbox_to_others(product, tmp_path):
    workspace = product.create_workspace("Logged out")
    tasks = [workspace.add_task(f"Letter {number}") for number in range(6)]

    with Worker(workspace, tmp_path, command=["false"]) as worker:
        worker.wait_for("5 tasks failed in a row")
        with closing(Wire(workspace.url).listen()) as other:
            assert other.push()[1]["meta"]["chat_id"] == tasks[5]


def test_a_stop_ends_the_whole_process_group(worker):
    task_id = worker.give(STUBBORN)
    pids = worker.marked("pids")

    worker.workspace.server.call("stopTask", taskId=task_id)

    worker.wait_for(f"Task {task_id} stopped")
    worker.marked("warned")
    eventually(lambda: are_gone(pids))
    assert worker.workspace.task(task_id)["state"] == "cancelled"


def test_each_message_runs_the_command_again_up_to_a_limit(worker):
    task_id = worker.give("""
heard = prompt.count("more".upper())
mark(f"heard-{heard}")
wait_for(f"go-{heard}")
print(heard)
""")
    for heard in range(3):
        worker.marked(f"heard-{heard}")
        worker.workspace.reply(task_id, "MORE")
        worker.mark(f"go-{heard}")

    assert worker.workspace.wait_for(task_id, "in_review")["output"] == "2"
    assert "does not take it into account" in worker.workspace.transcript(task_id)


def test_it_runs_as_many_commands_at_once_as_it_is_told(worker):
    tasks = [worker.give(f"mark('began-{n}'); wait_for('end'); print({n})") for n in range(3)]
    worker.marked("began-0")
    worker.marked("began-1")
    assert worker.workspace.task(tasks[2])["state"] == "queued"

    worker.mark("end")

    assert [worker.workspace.wait_for(each, "in_review")["output"] for each in tasks] == ["0", "1", "2"]


def test_a_command_that_neither_reads_nor_ends_times_out(product, tmp_path):
    workspace = product.create_workspace("Slow")
    task_id = workspace.add_task("\N{CHRISTMAS TREE}" * 19_000)

    with Worker(workspace, tmp_path, "--timeout", "1", command=["sleep", "600"]):
        assert "timed out after 1 s." in workspace.wait_for(task_id, "failed")["stateNote"]


def test_a_signal_ends_the_command_and_hands_its_task_back(product, tmp_path):
    workspace = product.create_workspace("Interrupted")
    task_id = workspace.add_task(f"<<<{STUBBORN}>>>")

    for number in (signal.SIGINT, signal.SIGTERM):
        (tmp_path / number.name).mkdir()
        with Worker(workspace, tmp_path / number.name) as worker:
            pids = worker.marked("pids")
            worker.popen.send_signal(number)

            assert worker.popen.wait(60) == 0
            assert workspace.task(task_id)["state"] == "queued"
            eventually(lambda pids=pids: are_gone(pids))


@pytest.mark.slow
def test_commands_outlast_a_restart_of_the_server(installation):
    workspace = Server(installation).create_workspace()
    with Worker(workspace, installation.folder, "--concurrency", "3") as worker:
        ending = worker.give("mark('first', os.getpid()); wait_for('down'); print(os.getpid())")
        stubborn = worker.give(STUBBORN)
        pid, stubborn_pids = worker.marked("first"), worker.marked("pids")

        installation.kill()
        worker.wait_for("Lost the connection")
        worker.mark("down")
        eventually(lambda: are_gone(pid))
        # Frozen, the worker has no stream on which to hear of the stop.
        worker.popen.send_signal(signal.SIGSTOP)
        try:
            installation.start()
            workspace.server.call("stopTask", taskId=stubborn)
        finally:
            worker.popen.send_signal(signal.SIGCONT)

        assert workspace.wait_for(ending, "in_review")["output"] == pid
        eventually(lambda: are_gone(stubborn_pids))
        assert worker.finish("print('Still here')")["output"] == "Still here"


def test_a_revoked_token_ends_the_command_and_the_worker(product, tmp_path):
    workspace = product.create_workspace("Revoked")
    with Worker(workspace, tmp_path) as worker:
        worker.give(STUBBORN)
        pids = worker.marked("pids")
        tokens = product.installation.run("token", "list").stdout.splitlines()
        [token_id] = [line.split()[0] for line in tokens if workspace.id in line]

        product.installation.run("token", "revoke", token_id)

        assert worker.popen.wait(60) == 1
        assert "refused the token" in worker.printed.splitlines()[-1]
        eventually(lambda: are_gone(pids))


def test_a_result_without_the_workspaces_shape_is_a_failure(product, tmp_path, monkeypatch):
    monkeypatch.setattr(Worker, "agentrq", FROM_COLD)
    workspace = product.create_workspace("Shaped", outputShape={"choices": ["yes", "no"]})
    with Worker(workspace, tmp_path) as worker:
        assert "The server refused" in worker.finish("print('perhaps')", "failed")["stateNote"]
        assert worker.finish("print('yes')")["output"] == "yes"


def test_it_warns_of_a_builtin_workspace(product, tmp_path):
    with Worker(product.create_workspace("Built in", runner="builtin"), tmp_path) as worker:
        worker.wait_for("Warning: the built-in agent")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("{url}?token={token} -- no-such-program", "no-such-program was not found"),
        ("{url}?token={token} --folder nowhere -- cat", "no folder nowhere"),
        ("{server}/mcp?token={token} -- cat", "The URL must look like"),
        ("{token} -- cat", "The URL must look like"),
        ("http://127.0.0.1:{closed}/mcp/00000000000?token={token} -- cat", "Cannot connect"),
        ("{url} -- cat", "There is no token"),
        ("{url}?token={token}x -- cat", "refused the token"),
    ],
    ids=["command", "folder", "supervisor", "no-url", "no-server", "no-token", "bad-token"],
)
def test_a_mistake_gets_one_line(worker, tmp_path, arguments, message):
    workspace = worker.workspace
    values = {"url": workspace.bare_url, "token": workspace.token, "server": workspace.server.url}

    done = Installation(tmp_path).run("work", *arguments.format(closed=free_port(), **values).split())

    assert done.returncode == 1
    [line] = (done.stdout + done.stderr).splitlines()
    assert message in line
    assert workspace.token not in line


@pytest.mark.parametrize(
    ("given", "saved"),
    [
        ("../up.txt", "up.txt"),
        ("C:\\a\\b.txt", "b.txt"),
        ("..", "attachment"),
        ("-rf", "rf"),
        ("é" * 300, "é" * 100),
    ],
    ids=["parent", "windows", "dots", "option", "long"],
)
def test_an_attachment_is_saved_under_a_safe_name(tmp_path, given, saved):
    assert save(tmp_path, given, "") == tmp_path / saved


@pytest.mark.parametrize(
    "arguments",
    [
        ("work", "claude", "http://127.0.0.1/mcp/00000000000?token=arq_secret", "--", "cat"),
        ("work", "--timeout", "http://127.0.0.1/mcp/00000000000?token=arq_secret", "--", "cat"),
        ("token", "revoke", "arq_secret"),
        ("token", "revoke", "\udcff"),
    ],
)
def test_a_misplaced_token_is_not_printed(product, arguments):
    result = product.installation.run(*arguments)

    assert result.returncode
    assert result.stderr.splitlines()[-1].startswith("agentrq")
    assert "arq_secret" not in result.stderr
