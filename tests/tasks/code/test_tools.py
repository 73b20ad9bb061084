"""The built-in agent reads and edits a repository."""

import shutil
from collections import Counter

import pytest
from filelock import FileLock

from foundation.accounts.actors import COMMAND_LINE
from foundation.diffs import files_of
from reviews.models import Verdict
from reviews.services import Judgement, record_verdict
from tasks.agent.journal import RunJournal
from tasks.code import search as searching
from tasks.code.changes import start_of
from tasks.code.mirror import Mirror, mirrors_folder
from tasks.code.models import Change, Checkout, Edit
from tasks.models import Event
from tasks.services import NewTask, create_task
from tests.model_server import Reply
from tests.reviews.replay import replays
from tests.tasks.checks.lessons import checked
from tests.tasks.code.coding import (
    calls,
    change_of,
    code_tab,
    connect,
    offered,
    read,
    received,
    replace,
    results,
    search,
    write,
)
from tests.team import fresh, prompt_of, work
from workspaces.members.services import actor_for

ASK = Reply(tool_calls=[("ask_question", {"question": "Which price?"})])


def answer(admin, task):
    admin.submit(f"/tasks/{task.id}/", message="Go on.")
    work()


def test_a_fix_is_read_at_one_commit_and_handed_in_as_one_commit(admin, workspace, origin, model):
    connect(admin, workspace, origin.folder, test_command="make test")
    start = origin.commit({".gitattributes": "*.lock linguist-generated\n", "old.txt": "price list\n"})
    model.script(
        calls(
            replace("shop.py", "price = 1", "price = 5"),
            write("deps/a.lock", "price: 5\n"),
            ("delete", {"path": "old.txt"}),
            ("rename", {"path": "README.md", "new_path": "docs/README.md"}),
        ),
        ASK,
    )
    task = admin.finished_task(workspace, "Raise the price.")
    origin.commit({"shop.py": "price = 99\n"})
    # As on another host.
    shutil.rmtree(mirrors_folder())
    model.script(
        calls(("list", {}), search(r"pric\w"), read("shop.py"), ("list", {"changed": True})), "Raised."
    )

    answer(admin, task)

    assert results(model, 4) == [
        ".gitattributes\ndeps/a.lock\ndocs/README.md\nshop.py",
        "deps/a.lock:1: price: 5\nshop.py:1: price = 5",
        "1\tprice = 5\n2\ttax = 2\n[Lines 1 to 2 of 2.]",
        "README.md (deleted)\ndeps/a.lock (added)\ndocs/README.md (added)\n"
        "old.txt (deleted)\nshop.py (changed)",
    ]
    assert "git repository" in prompt_of(model.requests[0])
    assert f"reads the repository at commit {start[:10]} of main" in admin.read(task.get_absolute_url())
    change = change_of(task)
    assert origin.git("log", "--format=%P %s", "-1", received(origin, change)) == f"{start} Raise the price."
    assert (change.base, change.diff) == (start, origin.diff(start, change.commit))
    assert (change.generated, change.since, task.checkout.commit) == (["deps/a.lock"], "", start)
    assert (change.test_command, change.tests_passed) == ("make test", None)
    assert "runs no code" in change.test_output
    assert not Edit.objects.exists()


def test_only_its_own_workspace_has_the_tools_and_reading_makes_no_change(admin, coder, model):
    model.script(calls(read("shop.py")), "It is 1.")
    assert change_of(admin.finished_task(coder)) is None
    assert offered(model) == {"list", "search", "read", "write", "replace", "delete", "rename"}

    other = admin.create_workspace("Other")
    model.script(calls(read("shop.py")), "I cannot.")
    admin.finished_task(other)

    assert offered(model) == set()
    assert "price" not in prompt_of(model.requests[-1])
    assert "repository" not in prompt_of(model.requests[-1])
    assert ["read_code" in admin.read(f"/workspaces/{each.id}/tools/") for each in (coder, other)] == [
        True,
        False,
    ]


def test_no_path_or_link_leads_outside(admin, workspace, origin, model, tmp_path):
    (outside := tmp_path / "outside.txt").write_text("Private words\n")
    (origin.folder / "link").symlink_to(outside)
    (origin.folder / "up").symlink_to(tmp_path)
    origin.commit({"src/a.py": "a\n", "logo.png": b"\x89PNG\0"})
    connect(admin, workspace, origin.folder)
    paths = [
        ".git/config",
        "a/.GIT/hooks/x",
        "git~1/x",
        ".g\u200cit/x",
        ".git./x",
        "../outside.txt",
        "a\\b",
        "a\nb",
    ]
    refused = [
        *(
            write(path, "x")
            for path in [*paths, "link", "up/outside.txt", "src", "shop.py/x", "logo.png", "."]
        ),
        *map(read, [str(outside), "up/outside.txt", "../outside.txt", "logo.png", ":(glob)*.py"]),
        ("rename", {"path": "shop.py", "new_path": "README.md"}),
        replace("shop.py", " = ", "="),
        replace("shop.py", "absent", ""),
        search("("),
    ]
    model.script(calls(*refused, read("link"), search("Private|outside"), search("--help")), "Done.")

    task = admin.finished_task(workspace)

    failed = [each.data["failed"] for each in task.events.filter(kind=Event.Kind.TOOL_RESULT)]
    assert failed == [True] * len(refused) + [False] * 3
    assert results(model, 2) == ["Nothing matches."] * 2
    assert "The pattern cannot be used" in results(model, 4)[0]
    assert "unexpected" not in prompt_of(model.requests[-1])
    assert "Private words" not in prompt_of(model.requests[-1])
    assert (change_of(task), outside.read_text()) == (None, "Private words\n")


def test_an_edit_keeps_modes_line_ends_and_encodings(admin, coder, origin, model):
    french = "# Le café est très chaud, à côté de la fenêtre.\nn = 1\n"
    files = {
        "run.sh": b"n = 1\n",
        "dos.txt": b"a\r\nn = 1\r\nb\r\n",
        "mixed.txt": b"a\r\nb\nc\nn = 1\n",
        "latin.py": french.encode("cp1252"),
        "wide.txt": "\ufeffé\r\nn = 1\r\n".encode("utf-16-be"),
        "marked.cs": "\ufeffn = 1\r\n".encode(),
    }
    origin.commit(files)
    (origin.folder / "run.sh").chmod(0o755)
    origin.commit({})
    model.script(
        calls(
            *(replace(name, "n = 1", "n = 2") for name in ("run.sh", "latin.py", "wide.txt")),
            replace("dos.txt", "a\nn = 1", "a\nn = 2\nm = 3"),
            write("mixed.txt", "a\nb\nc\nn = 2\n"),
            write("marked.cs", "n = 2\n"),
            replace("latin.py", "n = 2", "n = '日本'"),
            read("latin.py", last_line=1),
        ),
        "Done.",
    )

    origin.git("checkout", received(origin, change_of(admin.finished_task(coder))))

    expected = {name: content.replace(b"1", b"2") for name, content in files.items()}
    expected["dos.txt"] = b"a\r\nn = 2\r\nm = 3\r\nb\r\n"
    assert {name: (origin.folder / name).read_bytes() for name in files} == expected
    assert origin.git("ls-tree", "HEAD", "run.sh").startswith("100755")
    assert "has no “日”" in results(model, 2)[0]
    assert "café est très" in results(model, 1)[0]


@pytest.mark.parametrize("is_busy", [False, True])
def test_results_come_in_pages_from_the_export_or_the_objects(
    admin, coder, origin, model, monkeypatch, is_busy
):
    many = {f"src/[id]/{number:03}.ts": "hit\n" for number in range(310)}
    attributes = "*.ts -diff ident working-tree-encoding=UTF-16 eol=crlf\n"
    origin.commit({**many, "long.txt": "x\n" * 1500, "min.js": f"{'a' * 2_000_000}\n{'b' * 9000}NEEDLE É\n"})
    (origin.folder / ".gitattributes").write_text(attributes)
    origin.git("add", ".gitattributes")
    origin.git("commit", "--message", "Attributes")
    model.script(
        calls(
            ("list", {}),
            ("list", {"path": "src/**/*.ts", "start": 300}),
            search("hit", path="src/[id]"),
            search("HIT", path="src/[id]/3*", ignore_case=True, start=8),
            search("needle é|^a", ignore_case=True),
            read("long.txt"),
        ),
        "Done.",
    )
    monkeypatch.setattr(searching, "WAIT_SECONDS", 0)
    folder = Mirror(coder.repository).folder

    with FileLock(folder / ("export.lock" if is_busy else "other.lock")):
        admin.finished_task(coder)

    top, rest, first, last, long, lines = results(model, 6)
    assert (folder / "export/files/long.txt").exists() != is_busy
    assert top == ".gitattributes\nREADME.md\nlong.txt\nmin.js\nshop.py\nsrc/"
    assert rest.split() == list(many)[300:]
    assert first.endswith("src/[id]/099.ts:1: hit\n[There are more. Go on with start=100.]")
    assert last == "src/[id]/308.ts:1: hit\nsrc/[id]/309.ts:1: hit"
    assert long == f"min.js:1: {'a' * 240}…\nmin.js:2: …{'b' * 119}NEEDLE É"
    assert lines.endswith("1000\tx\n[Lines 1 to 1000 of 1500. Go on with first_line=1001.]")


def test_a_call_that_is_repeated_after_a_crash_counts_once(admin, coder, origin, model, monkeypatch):
    model.script(calls(replace("shop.py", "tax", "tax_tax"), replace("shop.py", "1", "1 + 1")), "Done.")
    record, seen = RunJournal.record_result, Counter()

    def crash_once(journal, call, result):
        seen[call.id] += 1
        assert seen[call.id] > 1
        record(journal, call, result)

    monkeypatch.setattr(RunJournal, "record_result", crash_once)
    task = admin.finished_task(coder)
    for _ in range(2):
        assert fresh(task).state == "failed"
        admin.submit(f"/tasks/{task.id}/retry/")
        work()

    assert results(model, 2) == ["Done."] * 2
    assert origin.git("show", f"{received(origin, change_of(task))}:shop.py") == "price = 1 + 1\ntax_tax = 2"


def test_revisions_and_follow_ups_go_on_in_the_branch_without_undone_work(admin, coder, origin, model):
    model.script(calls(replace("shop.py", "1", "3")), "Done.")
    first = change_of(task := admin.finished_task(coder))
    model.script(calls(write("undone.py", "x\n")), ASK)
    admin.judge(task, "revise", note="Add a file.")
    work()
    admin.undo(task)
    shutil.rmtree(mirrors_folder())
    model.script(calls(replace("shop.py", "2", "4"), ("list", {})), "Done.", "Said better.")
    admin.judge(task, "revise", note="The tax too.")
    work()
    second, listed = change_of(task), results(model, 1)
    admin.judge(task, "revise", note="Say it better.")
    work()
    third = change_of(task)
    model.script(calls(write("more.py", "x\n")), "Done.")
    child = create_task(coder, NewTask(brief="More.", parent=task), by=COMMAND_LINE)
    work()
    follow_up = change_of(child)

    assert listed == ["README.md\nshop.py"]
    history = origin.git("rev-list", received(origin, follow_up)).split()
    assert history == [follow_up.commit, second.commit, first.commit, first.base]
    assert {second.branch, follow_up.branch} == {first.branch}
    assert (second.since, second.diff_since) == (first.commit, origin.diff(first.commit, second.commit))
    assert (third.commit, third.diff, third.diff_since) == (second.commit, second.diff, "")
    assert follow_up.diff == origin.diff(first.base, follow_up.commit)


def follow_up(task, model, name):
    model.script(calls(write(name, "x\n")), "Done.")
    child = create_task(task.workspace, NewTask(brief="More.", parent=task), by=COMMAND_LINE)
    work()
    return child


def test_follow_ups_build_on_each_other_but_not_on_a_rejected_one(admin, coder, model):
    model.script(calls(write("a.py", "x\n")), "Done.")
    task = admin.finished_task(coder)
    follow_up(task, model, "b.py")
    admin.judge(rejected := follow_up(task, model, "c.py"), "reject", note="Not this.")
    start = start_of(fresh(task))
    model.script(calls(write("d.py", "x\n")), "Done.")
    admin.judge(task, "revise", note="One more.")
    work()

    assert [file.path for file in change_of(task).files] == ["a.py", "b.py", "d.py"]
    assert [file.path for file in files_of(change_of(task).diff_since)] == ["b.py", "d.py"]
    assert (start.commit, start.rejected) == (change_of(rejected).since, [change_of(rejected).commit])


@pytest.mark.parametrize("how", ["--no-ff", "--squash"])
def test_a_follow_up_of_merged_work_shows_only_its_own(admin, coder, origin, model, how):
    model.script(calls(write("a.py", "x\n")), "Done.")
    task = admin.finished_task(coder)
    origin.git("merge", how, received(origin, change_of(task)))
    tip = origin.commit({"new.py": "x\n"})

    change = change_of(child := follow_up(task, model, "b.py"))

    assert (change.base, [file.path for file in change.files]) == (tip, ["b.py"])
    assert origin.git("log", "-1", "--format=%s", received(origin, change)) == fresh(child).title


def ask_for_update(admin, task):
    judgement = Judgement(Verdict.Kind.REVISE, note="Merge main.", updates_base=True)
    record_verdict(fresh(task).output, judgement, by=actor_for(admin.user))
    work()


def test_a_moved_base_is_merged_in_and_no_marker_is_handed_in(admin, coder, origin, model):
    model.script(calls(replace("shop.py", "1", "3"), write("README.md", "# Ours\n")), "Done.")
    first = change_of(task := admin.finished_task(coder))
    origin.commit({"new.py": "x\n"})
    ask_for_update(admin, task)
    clean = change_of(task)
    assert "without conflicts" in prompt_of(model.requests[-1])
    assert (clean.diff, clean.diff_since) == (first.diff, "")

    tip = origin.commit({"shop.py": "price = 7\ntax = 2\n", "README.md": None})
    half = [replace("shop.py", f"<<<<<<< {clean.commit}\n", ""), replace("shop.py", f">>>>>>> {tip}\n", "")]
    model.script("Done.", calls(*half), "Done.", "Done.")
    ask_for_update(admin, task)
    told = prompt_of(model.requests[-4])
    assert "take the markers out:\n- shop.py\n" in told
    assert "README.md deleted in main and modified in your branch" in told
    assert (fresh(task).state, task.state_note) == ("failed", "The worker left conflict markers in shop.py.")

    origin.commit({"later.py": "x\n"})
    model.script(calls(write("shop.py", "price = 10\ntax = 2\n")), "Merged.")
    admin.submit(f"/tasks/{task.id}/retry/")
    work()

    merged = change_of(task)
    assert origin.git("log", "--format=%P", "-1", received(origin, merged)) == f"{clean.commit} {tip}"
    assert (merged.base, merged.diff) == (tip, origin.diff(tip, merged.commit))
    assert "+price = 10" in merged.diff_since
    assert "README" not in merged.diff_since


def test_the_best_try_goes_to_review_with_its_own_change(admin, coder, model):
    checked(coder, "Be brief.", kind="length", most=3, unit="words")
    checked(coder, "Name the ticket.", kind="always", phrases=["TICKET"])
    model.script(
        calls(replace("shop.py", "1", "3")),
        "Raised it.",
        calls(replace("shop.py", "3", "4")),
        *["I have raised it once more now"] * 2,
    )

    task = admin.finished_task(coder)

    assert task.output.text == "Raised it."
    assert task.changes.count() == 3
    assert "+price = 3" in task.output.change.diff


def test_the_review_of_a_pull_request_reads_its_commit_and_cannot_edit(admin, coder, origin, model):
    origin.git("checkout", "--detach")
    origin.git("update-ref", "refs/pull/1/head", head := origin.commit({"shop.py": "price = 0\n"}))
    origin.git("checkout", "main")
    task = admin.add_task(coder, "Review it.")
    Checkout.objects.create(task=task, commit=head, base_branch="main", review_ref="refs/pull/1/head")
    model.script(calls(search("price"), write("a", "b")), "It is free now.")

    work()

    assert offered(model) == {"list", "search", "read"}
    assert results(model, 2)[0] == "shop.py:1: price = 0"
    assert change_of(task) is None


def test_edits_are_not_dropped_silently_when_the_repository_goes(admin, coder, origin, model):
    model.script(calls(replace("shop.py", "1", "3")), ASK)
    task = admin.finished_task(coder)
    admin.submit(f"{code_tab(coder)}disconnect/")

    answer(admin, task)
    assert fresh(task).state == "failed"
    assert "no repository" in task.state_note

    connect(admin, coder, origin.folder)
    admin.submit(f"/tasks/{task.id}/retry/")
    work()
    assert "+price = 3" in change_of(task).diff


def test_a_replay_reads_what_the_task_read_and_changes_nothing(admin, coder, origin, model):
    model.script(calls(read("shop.py")), "Done.")
    admin.judge(admin.finished_task(coder), "approve")
    origin.commit({"shop.py": "price = 3\n"})
    mirror = Mirror(coder.repository)
    mirror.fetch()

    def stored():
        return [each.objects.count() for each in (Event, Edit, Change, Checkout)], mirror.git.text(
            "count-objects"
        )

    before, looking = stored(), calls(write("a.py", "new\n"), search("price"))
    model.default = lambda body: "Done." if body["messages"][-1]["role"] == "tool" else looking
    replays.start(admin, coder, without_memory="on")
    replays.run_out()

    assert results(model, 1) == ["shop.py:1: price = 1"]
    assert stored() == before
