import pytest

from foundation.accounts.actors import SYSTEM
from tests.reviews.judge.scripted_judge import checks, reviewed
from tests.reviews.sampling.records import give
from tests.reviews.scorecards.test_learning_curve import add_history
from tests.team import work
from workspaces.memory.checks import Check
from workspaces.memory.services import add_lesson


def scorecard(person, workspace):
    return person.read(f"/workspaces/{workspace.id}/scorecard/")


def test_no_figure_is_shown_for_too_few_tasks(admin, workspace):
    add_history(workspace, [1] * 9)
    assert "Corrections repeated Shown after 10 reviewed tasks; 9 so far." in scorecard(admin, workspace)


def test_a_repeat_counts_once_for_its_task_and_undo_takes_it_back(admin, workspace):
    add_history(workspace, [1] * 7)
    first, meanwhile = admin.finished_task(workspace), admin.finished_task(workspace)
    give(admin, first, "reject", note="Sign it.")
    # It was written before the lesson was taught.
    give(admin, meanwhile, "reject", note="Sign it.")
    task = admin.finished_task(workspace)
    give(admin, task, "reject", note="Sign it.")
    assert "Corrections repeated 10% of the last 10 tasks" in scorecard(admin, workspace)

    admin.undo(task)
    give(admin, task, "revise", note="Date it.")
    assert "Corrections repeated 0% of the last 10 tasks" in scorecard(admin, workspace)
    for note in ("Sign it.", "Date it."):
        work()
        give(admin, task, "revise", note=note)
    assert "Corrections repeated 10% of the last 10 tasks" in scorecard(admin, workspace)


def test_text_changed_goes_by_each_tasks_last_version(admin, workspace, model):
    add_history(workspace, [1] * 8 + [0])
    model.script("First", "one two three four")
    task = admin.finished_task(workspace)
    give(admin, task, "revise")
    assert "Shown after 10 finished tasks; 9 so far." in scorecard(admin, workspace)
    work()
    give(admin, task, "edit", edited_text="one two five six")
    assert "Text changed by people 15% in the last 10 tasks" in scorecard(admin, workspace)


def test_a_task_that_the_judge_sent_back_counts_once_a_person_reviews_it(admin, supervised, model):
    add_history(supervised, [1] * 9)
    task = reviewed(admin, supervised, model, checks("unmet"))
    assert "9 so far" in scorecard(admin, supervised)
    work()
    give(admin, task, "reject")
    assert "Text changed by people 10% in the last 10 tasks" in scorecard(admin, supervised)


@pytest.mark.parametrize(
    ("approvals", "figure", "chart"),
    [
        ([0] * 10 + [1] * 10, "0% in the last 10 tasks · was 100%", "20 tasks, oldest first: 100%, 0%."),
        ([0] * 250 + [1] * 50, "0% in the last 50 tasks · was 100%", "100 tasks, oldest first: 100%, "),
    ],
)
def test_the_trend_is_of_the_latest_tasks(admin, workspace, monkeypatch, approvals, figure, chart):
    monkeypatch.setattr("reviews.scorecards.views.TASKS_A_CHART", 100)
    add_history(workspace, approvals)
    assert figure in scorecard(admin, workspace)
    assert chart in admin.get(f"/workspaces/{workspace.id}/scorecard/").content.decode()


def test_a_try_before_review_is_a_catch_and_no_revision(admin, workspace, model):
    add_lesson(
        workspace,
        "Do not apologise.",
        check=Check.given({"kind": "never", "phrases": ["sorry"]}),
        by=SYSTEM,
    )
    model.script("So sorry.", "Hello.", "Hello.")
    for _ in range(2):
        give(admin, admin.finished_task(workspace))
    page = scorecard(admin, workspace)
    tokens = workspace.tasks.earliest("created_at").output.extra_tokens
    assert f"Caught 1 of the last 2 outputs, by checks · 1 extra try · {tokens:,} tokens" in page
    assert "Revised 0% of 2" in page
    assert "100% of 2 (34% to 100%) 0.00" in page
