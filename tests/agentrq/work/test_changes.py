"""Changes on the server: from `agentrq work` when their base moves, and from any other agent."""

from types import SimpleNamespace

import pytest

from foundation.accounts.actors import COMMAND_LINE
from reviews.models import Verdict
from reviews.services import Judgement, record_verdict
from tasks.code.models import Change, Checkout
from tests.agentrq.work.coder import FILES, PRELUDE, Coder
from tests.repositories import Repo
from tests.services import eventually
from tests.team import fresh

DIFF = "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-old\r\n+new  \r\n"
CHANGE = {"branch": "fix/a", "base": "a" * 40, "commit": "b" * 40, "diff": DIFF}


def in_state(task, *states):
    return eventually(lambda: (now := fresh(task)).state in states and now)


def test_a_moved_base_is_reported_and_merged_in_and_a_review_gets_no_secrets(
    admin, outside, url_for, tmp_path
):
    repo = Repo(tmp_path / "project", FILES | {".gitattributes": "*.gen linguist-generated\n"})
    (repo.folder / ".env").write_text("secret")
    url = url_for(outside)
    code = """
if "markers are " + "left" in prompt:
    mark("app.py", "both\\n")
elif "- app" + ".py" not in prompt:
    mark("app.py", "ours\\n"); mark("a.gen")
print("Done.")
"""
    task = admin.add_task(outside, f"<<<{PRELUDE}{code}>>>", title="Mend it")
    look = "mark('note'); print(*sh('ls; cat .env; git branch --show-current').split())"
    review = admin.add_task(outside, f"<<<{PRELUDE}{look}>>>", title="Mend it")
    Checkout.objects.create(task=review, commit="c" * 40, base_branch="main", review_ref="refs/pull/1/head")
    address = SimpleNamespace(url=url, token=url.rpartition("=")[2])

    with Coder(address, tmp_path, "--copy", ".env", "--setup", "touch set-up"):
        output = in_state(review, "in_review").output
        assert output.change is None
        assert output.text == "app.py lock.txt note"

        first = in_state(task, "in_review").output
        assert first.change.generated == ["a.gen"]
        moved = repo.commit({"app.py": "theirs\n", "new.txt": "new\n", "lock.txt": "newer\n"})
        eventually(lambda: Change.objects.filter(pk=first.change_id, behind=1, conflicts=["app.py"]).exists())

        record_verdict(first, Judgement(Verdict.Kind.REVISE, updates_base=True), by=COMMAND_LINE)
        task = in_state(task, "in_review", "failed")

    change = task.output.change
    assert (task.state, change.base, change.since) == ("in_review", moved, first.change.commit)
    assert repo.git("rev-parse", f"{change.commit}^@").split() == [first.change.commit, moved]
    assert [file.path for file in change.files] == ["a.gen", "app.py"]
    assert change.diff.endswith("-theirs\n+both\n")
    assert "+both" in change.diff_since
    assert "new.txt" not in change.diff_since


def test_any_agent_hands_in_a_change_which_its_closing_words_keep(admin, outside, worker, boss):
    task = admin.add_task(outside)
    worker.start_next()
    for _ in range(2):
        worker.text("submitOutput", taskId=task.id, text="Fixed.", change=CHANGE)
    assert (task.outputs.count(), task.changes.count()) == (1, 1)

    worker.text("submitOutput", taskId=task.id, text="Fixed.", change=CHANGE | {"commit": "c" * 40})
    worker.text("reply", chatId=task.id, text="That is all.")

    shown = boss.data("getTask", taskId=task.id)["task"]
    assert (shown["outputVersion"], shown["change"]["commit"], shown["change"]["diff"]) == (3, "c" * 40, DIFF)
    (listed,) = boss.data("listTasks", workspaceId=outside.id)["tasks"]
    assert (listed["change"]["branch"], "diff" in listed["change"]) == ("fix/a", False)
    assert f"commit {'c' * 40} on fix/a" in worker.text("getTask", taskId=task.id)


def test_a_change_that_is_not_sound_is_refused(admin, outside, worker):
    task = admin.add_task(outside)
    worker.start_next()
    faults = [{"branch": name} for name in ("--force", "a..b", "a b", "refs/heads/main", "x.lock", "")]
    faults += [{"baseBranch": "-x"}, {"commit": "HEAD"}, {"base": "a" * 7}, {"diff": "All new."}]

    for fault in faults:
        answer = worker.result("submitOutput", taskId=task.id, text="Fixed.", change=CHANGE | fault)
        assert next(iter(fault)) in answer["content"][0]["text"]
        assert answer["isError"]
    assert worker.result("submitOutput", taskId=task.id, text="Fixed.", changeId="0" * 11)["isError"]
    assert not Change.objects.exists()


@pytest.mark.parametrize(("second", "answer"), [(DIFF, "submitted"), (DIFF + "+more\n", "Try again.")])
def test_the_same_words_with_other_code_are_another_try(admin, outside, worker, boss, second, answer):
    check = {"kind": "never", "phrases": ["alas"]}
    boss.data("teachWorkspace", workspaceId=outside.id, text="Do not lament.", check=check)
    task = admin.add_task(outside)
    worker.start_next()

    assert "Try again." in worker.text("submitOutput", taskId=task.id, text="Alas.", change=CHANGE)
    assert answer in worker.text(
        "submitOutput", taskId=task.id, text="Alas.", change=CHANGE | {"diff": second}
    )
