"""Lessons for files, as an outside agent meets them."""

import pytest

from reviews.models import Verdict
from reviews.services import Judgement, record_verdict
from tasks.models import Task
from tests.agentrq.mcp.agents import Failed
from tests.reviews.comments.changes import USERS, loading
from tests.team import fresh
from workspaces.members.services import actor_for

LESSON = {
    "text": "Log through the logger.",
    "when": "src/**/*.py",
    "check": {"kind": "never", "phrases": ["print("]},
}


@pytest.fixture
def hand_in(worker, repo):
    base = repo.git("rev-parse", "HEAD")

    def submit(task_id, files, text="Logged it, and sorry: print(x) is gone."):
        commit = repo.commit(files)
        change = {"branch": "work", "base": base, "commit": commit, "diff": repo.diff(base, commit)}
        return worker.text("submitOutput", taskId=task_id, text=text, change=change)

    return submit


def test_a_change_that_breaks_a_lesson_goes_back_with_file_and_line(
    admin, outside, worker, hand_in, connect, url_for
):
    boss = connect(url_for(name="Planner"))
    boss.text("teachWorkspace", workspaceId=outside.id, **LESSON)
    boss.text("teachWorkspace", workspaceId=outside.id, text="No SQL.", when="*.sql", check=LESSON["check"])
    boss.text(
        "teachWorkspace",
        workspaceId=outside.id,
        text="No TODO.",
        check={"kind": "never", "phrases": ["TODO"]},
    )
    with pytest.raises(Failed, match="cannot read code"):
        boss.text(
            "teachWorkspace", workspaceId=outside.id, **LESSON | {"check": {"kind": "length", "most": 9}}
        )
    task = admin.add_task(outside)
    assert (
        "In files matching src/**/*.py: Log through the logger. (Never add “print(”)"
        in worker.next_task()["prompt"]
    )

    # The same words with other code are a new try, and so go back again.
    for line in ("print(name)", "print(name, 2)"):
        answer = hand_in(task.id, {USERS: loading(line)})
        assert "Your change is kept" in answer
        assert f"It adds “print(” in {USERS}, line 5." in answer
    hand_in(task.id, {USERS: loading("log(name)  # TODO"), "README.md": "print(y)\n"})

    results = boss.data("getTask", taskId=task.id)["task"]["checks"]
    assert [(each["check"], each["passed"], each["wasCaught"]) for each in results] == [
        ("Never says “TODO”", True, False),
        ("Never adds “print(”", True, True),
    ]
    assert "Caught and put right: Log through the logger." in admin.read(f"/review/{task.id}/")

    comments = [
        {"text": "Use `print` for this, it runs before logging starts.", "path": USERS, "firstLine": 5}
    ]
    boss.text("reviewTask", taskId=task.id, verdict="revise", comments=comments, thisTaskOnly=True)
    assert f"Comment 1, on `{USERS}`, line 5" in worker.next_task()["prompt"]
    hand_in(task.id, {USERS: loading("print(name)")}, "Printed it.")

    page = admin.read(f"/review/{task.id}/")
    assert f"It adds “print(” in {USERS}, line 5. as a note asked" in page


def test_a_waiting_change_meets_a_later_lesson_which_survives_export(admin, outside, worker, hand_in, boss):
    admin.add_task(outside)
    task = Task.objects.get(pk=worker.start_next())
    hand_in(task.id, {USERS: loading("print(name)")})

    lesson = boss.post(f"/workspaces/{outside.id}/memory", **LESSON)

    assert f"It adds “print(” in {USERS}, line 5. taught since" in admin.read(f"/review/{fresh(task).id}/")
    assert boss.patch(f"/memory/{lesson['id']}", **LESSON)["versionId"] == lesson["versionId"]
    assert (
        "When: src/**/*.py"
        in admin.get(f"/workspaces/{outside.id}/memory/export/?format=markdown").getvalue().decode()
    )


def test_a_moved_base_is_no_fault_of_the_worker(admin, outside, worker, hand_in):
    task = admin.add_task(outside)
    hand_in(worker.start_next(), {USERS: loading("log(name)")})
    update = Judgement(Verdict.Kind.REVISE, updates_base=True)

    record_verdict(fresh(task).output, update, by=actor_for(admin.user))

    assert "The base branch has moved on" in worker.next_task()["prompt"]
    hand_in(task.id, {"README.md": "New.\n"}, "Merged.")
    admin.judge(task, "approve")
    assert [each.kind for each in Verdict.objects.first_pass()] == ["approve"]
    assert not outside.memory.exists()
