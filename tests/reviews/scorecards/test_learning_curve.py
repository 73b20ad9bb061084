import html
import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from foundation.pages.charts import Chart, Label
from foundation.statistics import Rate
from reviews.models import Verdict
from reviews.scorecards.curves import curve_of
from tasks.models import Output, Task
from tests.reviews.judge.scripted_judge import checks, reviewed
from tests.reviews.sampling.records import give
from tests.team import work


def add_history(workspace, approvals):
    """One reviewed task an hour, until now."""
    tasks = Task.objects.bulk_create(Task(workspace=workspace, state="approved") for _ in approvals)
    outputs = Output.objects.bulk_create(Output(task=task, version=1) for task in tasks)
    start = timezone.now() - timedelta(hours=len(approvals))
    facts = {"workspace": workspace, "seq": 1, "is_first": True, "by_kind": "person"}
    Verdict.objects.bulk_create(
        Verdict(
            task=output.task,
            output=output,
            kind="approve" if is_approved else "reject",
            worked_at=start + timedelta(hours=hour),
            created_at=start + timedelta(hours=hour),
            **facts,
        )
        for hour, (output, is_approved) in enumerate(zip(outputs, approvals, strict=True))
    )


def test_wilsons_interval_matches_the_published_example():
    assert (Rate(81, 263).low, Rate(81, 263).high) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert (Rate(0, 0).low, Rate(0, 0).high) == (0, 1)


def test_a_task_has_one_first_pass_verdict_through_escalation_undo_and_revision(admin, reviewer, workspace):
    task = admin.finished_task(workspace)
    give(reviewer, task, "escalate")
    give(admin, task)
    admin.undo(task)
    assert not Verdict.objects.first_pass().exists()
    give(admin, task, "revise")
    work()
    give(admin, task)
    assert [verdict.kind for verdict in Verdict.objects.first_pass().by_people()] == ["revise"]


def test_overruling_the_judge_makes_a_first_pass_verdict(admin, supervised, model):
    task = reviewed(admin, supervised, model, checks("unmet"))
    assert not Verdict.objects.first_pass().exists()
    give(admin, task)
    assert Verdict.objects.first_pass().get().kind == "approve"


def test_the_curve_shows_approval_revisions_edits_and_what_changed(admin, workspace, model):
    model.script("one two three four", "First", "Second", "one two three four", "Fine")
    give(admin, admin.finished_task(workspace), "edit", edited_text="one two three five")
    admin.submit(f"/workspaces/{workspace.id}/mission/", mission="Be brief.", reason="<b>Long", based_on=1)
    revised = admin.finished_task(workspace)
    for note in ("Sign it.", "Date it."):
        give(admin, revised, "revise", note=note)
        work()
    give(admin, revised, "edit", edited_text="one six seven eight")
    give(admin, admin.finished_task(workspace))
    Output.objects.update(text="")

    path = f"/workspaces/{workspace.id}/scorecard/"
    page, source = admin.read(path), admin.get(path).content.decode()
    assert "With 3 reviewed tasks, it is too early" in page
    assert "33% of 3 (6% to 79%) 0.67 50% in 2 edits 2 lessons added" in page
    assert "Mission, version 2: <b>Long · after task 1" in page
    assert "<b>Long" not in source
    changes = admin.read(html.unescape(re.search(r'href="([^"]+)">2 lessons added', source)[1]))
    assert "Sign it. Added" in changes
    assert "Sign it." in admin.read(f"{path}changes/?since=0001-01-01T00:00%2B09:00&until=soon")
    assert "Learned: Date it." in page
    assert all(item.get_absolute_url() in source for item in workspace.memory.all())


@pytest.mark.parametrize(
    ("approvals", "sentence"),
    [
        ([0, 0, 1] * 10 + [1] * 30, "has improved: first-pass approval was 29% in its first 17"),
        ([1] * 30 + [0, 1] * 15, "has got worse"),
        ([1, 1, 0] * 10 + [1, 1, 1, 0] * 8, "no clear change"),
        ([0] * 40 + [1] * 50 + [0] * 10, "in the latest 30, but it fell to 0% in the last 10."),
    ],
)
def test_the_sentence_claims_only_what_the_sample_shows(workspace, approvals, sentence):
    add_history(workspace, approvals)
    assert sentence in curve_of(workspace.id).summary


def test_a_long_history_is_cut_and_the_sentence_says_so(admin, workspace, monkeypatch):
    monkeypatch.setattr("reviews.scorecards.curves.MOST_TASKS", 30)
    add_history(workspace, [0] * 10 + [1] * 30)
    page = admin.read(f"/workspaces/{workspace.id}/scorecard/")
    assert "no clear change over its last 30 reviewed tasks: first-pass approval was 100%" in page


def test_the_scorecard_takes_as_many_queries_for_many_tasks_as_for_few(admin, workspace):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            admin.read(f"/workspaces/{workspace.id}/scorecard/")
        return len(captured)

    give(admin, admin.finished_task(workspace), "reject")
    few = queries()
    give(admin, admin.finished_task(workspace), "reject", note="Shorter.")
    add_history(workspace, [1] * 318)
    Verdict.objects.exclude(note="").update(created_at=timezone.now())
    assert queries() == few
    assert [point.tasks for point in curve_of(workspace.id).points] == [20] * 16


def test_crowded_flags_are_joined():
    rules = [Label(x, str(number)) for number, x in enumerate((0.1, 0.11, 0.12, 0.9), 1)]
    assert [flag.text for flag in Chart("", "", [], rules=rules).flags] == ["1\N{EN DASH}3", "4"]
