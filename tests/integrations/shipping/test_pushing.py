"""What approving a change pushes, and what it never does, with a plain git remote."""

import pytest
from django.db.models.functions import Now

from foundation.diffs import files_of
from integrations.jobs import release_results, ship_changes
from integrations.shipping import pushing
from integrations.shipping.models import Shipment
from reviews.jobs import judge_outputs
from reviews.models import Verdict
from reviews.services import Judgement, reconsider
from tasks.code.mirror import Mirror
from tasks.code.models import Change
from tasks.models import Task
from tests.agentrq.api.client import Caller
from tests.integrations.shipping.shop import (
    FILES,
    FIXED,
    RENAMED,
    Shop,
    change_of,
    is_held_up,
    look,
    notes,
    revisions,
    ship,
)
from tests.repositories import Repo, give_change
from tests.reviews.judge.scripted_judge import checks, needs_review
from tests.reviews.sampling.records import FAMILIAR, decide, earn
from tests.team import at_once, fresh, lessons_of, text_of
from workspaces.members.services import actor_for


@pytest.fixture
def origin(tmp_path):
    return Repo(tmp_path / "origin", FILES)


@pytest.fixture
def shop(admin, workspace, origin, tmp_path):
    return Shop(admin, workspace, tmp_path, str(origin.folder), after_approval="push")


def test_no_policy_and_no_batch_approves_a_change(shop, admin, workspace, model, monkeypatch):
    monkeypatch.setattr("reviews.sampling.selection.is_drawn", lambda share: False)
    earn(admin, workspace)
    decide(admin, workspace, "start", share=20)
    assert fresh(workspace).review_sample
    sampled = shop.in_review(brief=FAMILIAR)
    judge_outputs()
    unattended = admin.add_task(workspace)
    Task.objects.filter(pk=unattended.pk).update(review="unattended")
    shop.hand_in(unattended, FIXED)
    judge_outputs()
    admin.configure(workspace, review_policy="supervisor")
    judged = shop.in_review()
    model.script(checks())
    judge_outputs()

    tasks = [sampled, unattended, judged]
    assert admin.read("/").count("Review the diff") >= 3
    page = admin.submit("/review/list/", True, kind="approve", output_id=[each.output_id for each in tasks])
    assert text_of(page).count("its diff must be reviewed by itself") >= 3
    assert all(needs_review(each) and "changes code" in fresh(each).state_note for each in tasks)


def test_the_approved_commit_is_pushed_once_the_time_to_undo_has_passed(shop, admin, origin):
    task = shop.in_review()
    change = change_of(task)
    assert f"Approving pushes the branch {change.branch}" in shop.page(task)
    admin.judge(task, "approve")
    release_results()
    ship_changes()
    assert "Nothing is pushed until the time to undo" in shop.page(task)
    admin.undo(task)
    ship()
    assert list(shop.remote()) == ["main"]

    # The agent's branch has moved on since.
    shop.clone.git("checkout", change.branch)
    shop.clone.commit({"later.py": "unseen\n"})
    main = origin.git("rev-parse", "main")
    shop.approve(task, edited_text="Sums the items.")
    assert shop.remote() == {"main": main, change.branch: change.commit}
    assert f"Pushed commit {change.commit[:10]} to {change.branch}" in shop.page(task)
    assert "Too late to undo" in text_of(admin.undo(task, follow=True))


def test_a_kept_change_and_a_supervisors_approval_wait_for_a_persons_button(shop, admin, viewer):
    shop.connect(after_approval="keep")
    kept = shop.shipped()
    assert "Kept, and not pushed." in shop.page(kept)
    shop.connect(after_approval="push")
    task, boss = shop.in_review(), Caller("boss")
    boss.post("/verdicts", kind="approve", outputId=task.output_id)
    ship()
    assert (
        "boss (supervisor) approved this, and nothing is pushed until a person says so. Push it"
        in admin.read("/")
    )
    assert viewer.post(f"/outputs/{task.output_id}/push/?past=unconfirmed").status_code == 403
    assert list(shop.remote()) == ["main"]

    admin.undo(task)
    assert not is_held_up(task)
    assert "Only an approved change" in text_of(admin.post(f"/outputs/{task.output_id}/push/"))
    boss.post("/verdicts", kind="approve", outputId=task.output_id)
    ship()
    shop.press(task, past="unconfirmed")
    shop.press(kept)
    assert set(shop.remote()) == {"main", change_of(task).branch, change_of(kept).branch}
    assert not is_held_up(task)


def test_an_approval_that_is_taken_back_at_the_last_moment_pushes_nothing(shop, admin, monkeypatch):
    task, take = shop.in_review(), Mirror.take

    def take_then_reject(mirror, change):
        take(mirror, change)
        reconsider(fresh(task), Judgement(Verdict.Kind.REJECT, "No."), by=actor_for(admin.user))

    monkeypatch.setattr(Mirror, "take", take_then_reject)
    assert shop.approve(task).state == "rejected"
    assert list(shop.remote()) == ["main"]
    assert not Shipment.objects.exclude(due_at=None).exists()


@pytest.mark.parametrize("lacking", ["LFS files", "without its commits"])
def test_what_only_the_worker_has_is_pushed_from_there(shop, lacking):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 9\n"
    task = shop.in_review({"logo.png": pointer})
    if lacking == "without its commits":
        Change.objects.update(bundle=b"")
    assert lacking in shop.approve(task).state_note
    assert list(shop.remote()) == ["main"]

    shop.clone.git("push", "origin", change_of(task).branch)

    assert not is_held_up(shop.press(task, past="failed"))


def test_only_what_was_shown_is_pushed(shop, origin):
    def refusal(task, **lies):
        Change.objects.filter(task=task).update(**lies)
        assert is_held_up(shop.approve(task))
        return task.state_note

    harmless = change_of(shop.in_review()).diff
    assert "do not make the diff" in refusal(shop.in_review({**FIXED, "spy.py": "x\n"}), diff=harmless)
    hidden = shop.in_review()
    as_binary = harmless.partition("--- ")[0] + "Binary files a/cart.py and b/cart.py differ\n"
    assert "do not make the diff" in refusal(hidden, diff=as_binary)
    assert "own base branch" in refusal(shop.in_review(), branch="main")
    assert "Only branches that start with" in refusal(shop.in_review(), branch="release")
    old = shop.clone.git("rev-parse", "main")
    origin.commit({"guard.py": "1\n"})
    shop.clone.git("pull")
    reverting = shop.in_review({**FIXED, "guard.py": None})
    assert shop.clone.diff(old, change_of(reverting).commit) == harmless
    assert "could do more than was shown" in refusal(reverting, base=old, diff=harmless)
    shop.clone.commit({"secret.txt": "Not pushed yet.\n"})
    private = shop.in_review()
    assert "Push that commit first" in refusal(private)
    # Being on another branch of the remote does not put it into the diff.
    shop.clone.git("push", "origin", "main:draft")
    assert "not on main at the remote" in shop.press(private, past="failed").state_note
    assert set(shop.remote()) == {"main", "draft"}

    assert not is_held_up(shop.press(hidden, way="leave"))
    assert shop.press(private, "update").state == "queued"
    assert not is_held_up(private)


@pytest.mark.parametrize(
    ("files", "message", "said"),
    [
        ({"keys.txt": "secret\n"}, "Try", "a version of keys.txt that no diff has shown"),
        ({}, "Tidy\n\nFixes #7", "would close #7"),
    ],
)
def test_what_only_the_history_holds_needs_a_second_yes(shop, files, message, said):
    task = shop.in_review()
    first = change_of(task)
    shop.clone.git("checkout", first.branch)
    shop.clone.commit(files, message)
    first.commit = shop.clone.commit(dict.fromkeys(files))
    give_change(task, shop.clone, RENAMED, after=first)
    assert said in shop.approve(task).state_note
    assert "cart.py" not in task.state_note
    assert list(shop.remote()) == ["main"]
    assert "Push it anyway" in shop.page(task)
    shop.press(task, past="unseen")
    assert shop.remote()[first.branch] == change_of(task).commit


def test_a_diff_that_follows_the_repositorys_attributes_is_the_same_diff(shop):
    files = {
        ".gitattributes": "*.lock -diff\n*.py diff=python\n",
        "a.lock": "1\n",
        "latin.txt": b"caf\xe9\r\n",
    }
    task = shop.in_review(files)
    change = change_of(task)
    shop.clone.git("checkout", change.branch)
    change.diff = shop.clone.diff(change.base, change.commit)
    change.save()
    assert "Binary files" in change.diff
    assert shop.approve(task).state_note == ""
    assert shop.remote()[change.branch] == change.commit


@pytest.mark.slow
def test_an_outage_is_retried_a_few_times_and_then_comes_to_a_person(shop, admin, origin):
    task = shop.in_review()
    away = origin.folder.rename(origin.folder.with_name("away"))
    shop.approve(task)
    assert "The next try is" in shop.page(task)
    for _ in pushing.WAITS:
        assert not is_held_up(task)
        ship()
    assert "Gave up after 6 tries. No repository was found there." in admin.read("/?kind=push")
    away.rename(origin.folder)
    shop.press(task, past="failed")
    assert change_of(task).branch in shop.remote()
    assert not is_held_up(task)


def test_somebody_elses_push_is_never_overwritten(shop, admin, origin):
    task = shop.shipped()
    branch = change_of(task).branch
    origin.git("checkout", branch)
    theirs = origin.commit({"theirs.py": "1\n"})
    origin.git("checkout", "main")
    reconsider(task, Judgement(Verdict.Kind.REVISE, "Rename x."), by=actor_for(admin.user))
    shop.approve(shop.hand_in(task, RENAMED))
    assert "has commits that this change lacks" in admin.read("/")
    assert "Look again" in text_of(admin.post(f"/outputs/{task.output_id}/push/?past=failed"))

    shop.press(task, past="diverged", way="merge")
    assert (task.state, shop.remote()[branch]) == ("in_review", theirs)
    assert [file.path for file in files_of(change_of(task).diff_since)] == ["theirs.py"]
    shop.approve(task)
    assert shop.remote()[branch] == change_of(task).commit

    shop.clone.git("fetch")
    origin.git("checkout", branch)
    theirs = origin.commit({"cart.py": "def total(items):\n    return 2\n"})
    origin.git("checkout", "main")
    reconsider(task, Judgement(Verdict.Kind.REVISE, "Go back."), by=actor_for(admin.user))
    shop.approve(shop.hand_in(task, FIXED))
    assert "conflict with this change in cart.py" in shop.press(task, past="diverged", way="merge").state_note
    shop.press(task, past="diverged", way="new_branch")
    (new,) = set(shop.remote()) - {"main", branch}
    assert (shop.remote()[branch], shop.remote()[new]) == (theirs, change_of(task).commit)
    reconsider(task, Judgement(Verdict.Kind.REVISE, "Add a test."), by=actor_for(admin.user))
    shop.approve(shop.hand_in(task, {"test.py": "1\n"}))
    assert shop.remote()[new] == change_of(task).commit


def test_a_moved_base_is_noticed_and_goes_back_at_no_cost_to_the_worker(
    shop, admin, workspace, origin, monkeypatch
):
    task = shop.in_review()
    look()
    assert "moved on" not in shop.page(task)
    origin.commit({"a.py": "1\n"})
    origin.commit({"b.py": "1\n"})
    look()
    assert "main has moved on by 2 commits. Send it back" in shop.page(task)
    origin.commit({"cart.py": "def total(items):\n    return 1\n"})
    look()
    assert "by 3 commits. It conflicts with this change in cart.py" in shop.page(task)
    with monkeypatch.context() as patch:
        taken = []
        patch.setattr(Mirror, "take", taken.append)
        look()
        assert not taken

    shop.press(task, "update")
    assert revisions(task)[0].data["updates_base"]
    assert not Verdict.objects.on_the_worker().exists()
    assert not lessons_of(workspace)


@pytest.mark.postgres
def test_two_workers_push_once(shop, admin):
    task = shop.in_review()
    admin.judge(task, "approve")
    Task.objects.update(release_at=Now())
    release_results()
    assert sorted(at_once(pushing.ship_next, pushing.ship_next)) == [False, True]
    assert notes(task).count("Pushed commit") == 1
