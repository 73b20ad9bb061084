import codecs
from datetime import timedelta
from decimal import Decimal

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from foundation.accounts.actors import COMMAND_LINE
from foundation.errors import Refused
from foundation.llm.models import ModelCall
from reviews.models import Verdict
from tasks.models import Run, Task
from tests.model_server import Reply
from tests.reviews.judge.scripted_judge import checks, reviewed, work_and_judge
from tests.supervision.insights.figures import (
    DAY,
    assert_lists_match,
    backdate,
    counted_links,
    exported,
    seed,
    workers_on,
)
from tests.team import distilled, learn, text_of, work
from tests.workspaces.supervisor import call
from workspaces.models import Workspace
from workspaces.tokens.services import create_token


def numbers(row, *names):
    return [float(row[name]) for name in names]


def test_outcomes_are_kept_apart_and_each_figure_opens_its_tasks(admin, reviewer, workspace, model):
    admin.judge(admin.finished_task(workspace), "approve")
    admin.judge(admin.finished_task(workspace), "edit", edited_text="Better.")
    admin.judge(admin.finished_task(workspace), "reject", note="Not ours.", wrong_worker="on")
    admin.judge(undone := admin.finished_task(workspace), "reject", note="No.")
    admin.undo(undone)
    reviewer.judge(escalated := admin.finished_task(workspace), "escalate", note="Unsure.")
    admin.judge(escalated, "reject", note="No.")
    admin.judge(revised := admin.finished_task(workspace), "revise", note="Shorter.")
    work()
    admin.judge(revised, "approve")
    admin.judge(earlier := admin.finished_task(workspace), "approve")
    backdate(earlier, 40 * DAY)
    call("reviewTask", taskId=admin.finished_task(workspace).id, verdict="approve")
    model.script(Reply(tool_calls=[("ask_question", {"question": "For whom?"})]))
    admin.finished_task(workspace)
    Task.objects.filter(pk=admin.add_task(workspace).pk).update(review="unattended")
    work_and_judge()
    admin.configure(workspace, review_policy="supervisor")
    reviewed(admin, workspace, model, checks())
    reviewed(admin, workspace, model, checks("unsure"))

    row = exported(admin)["Docs"]

    assert numbers(row, "received", "received_before", "questions", "asked_tasks") == [11, 1, 1, 1]
    rates = [f"people_{name}_tasks" for name in ("first_pass", "revision", "rejection", "escalation")]
    assert numbers(row, *rates, "people_first_pass_out_of", "people_escalation_out_of") == [1, 2, 1, 1, 4, 5]
    assert numbers(row, "people_approved", "agents_approved", "judge_approved", "unreviewed") == [3, 1, 1, 1]
    assert numbers(row, "judge_first_pass_rate", "judge_escalation_rate", "cost_tasks") == [1, 0.5, 6]
    assert Verdict.objects.first_pass().count() == 4 + 1 + 1
    pages = [f"/insights/workers/{workspace.id}/?by={who}" for who in ("people", "judge", "agents")]
    assert len(assert_lists_match(admin, "/insights/", *pages)) > 25


def test_the_judges_first_pass_counts_work_that_it_passed_on_to_a_person(admin, workspace, model):
    admin.configure(workspace, review_policy="supervisor_first")
    reviewed(admin, workspace, model, checks())
    reviewed(admin, workspace, model, checks("unmet"))

    assert numbers(exported(admin)["Docs"], "judge_first_pass_rate", "judge_approved") == [0.5, 0]


def test_waiting_running_and_review_add_up_to_a_tasks_life(admin, workspace):
    admin.judge(task := admin.finished_task(workspace), "revise", note="Shorter.")
    work()
    admin.judge(task, "approve")
    start = timezone.now() - DAY
    at = [start + timedelta(minutes=minutes) for minutes in (5, 6, 16, 18, 21, 41)]
    for run, verdict, (began, ended, judged) in zip(
        task.runs.order_by("started_at"), task.verdicts.order_by("seq"), (at[:3], at[3:]), strict=True
    ):
        Run.objects.filter(pk=run.pk).update(started_at=began, ended_at=ended)
        Verdict.objects.filter(pk=verdict.pk).update(created_at=judged)
    Task.objects.filter(pk=task.pk).update(created_at=start, state_changed_at=at[-1])

    times = numbers(exported(admin)["Docs"], "waiting_seconds", "running_seconds", "in_review_seconds")

    assert times == pytest.approx([7 * 60, 4 * 60, 30 * 60], abs=0.01)
    assert "7 min" in admin.read("/insights/tasks/?figure=waiting")


def test_a_long_list_behind_a_time_holds_the_newest_and_says_so(admin, workspace, monkeypatch):
    monkeypatch.setattr("supervision.insights.views.MOST_TIMED", 2)
    seed(workspace, "approve", 1, ago=2 * DAY)
    seed(workspace, "reject", 2)
    page = admin.read("/insights/tasks/?figure=waiting")
    assert "Only the newest 2" in page
    assert (page.count("Rejected"), page.count("Approved")) == (2, 0)


def test_cost_leaves_out_replays_and_says_what_is_unknown(admin, workspace):
    tasks = [admin.finished_task(workspace) for _ in range(4)]
    for task in tasks[:2]:
        admin.judge(task, "approve")
    calls = ModelCall.objects.filter(workspace_id=workspace.id)
    calls.update(cost=None)
    assert "unknown 2 tasks 4 unpriced calls" in admin.read("/insights/")
    assert exported(admin)["Docs"]["cost_usd"] == ""

    calls.exclude(task_id=tasks[0].id).update(cost=Decimal(1))
    calls.filter(task_id=tasks[3].id).update(purpose="replay")
    assert "at least $1.00 2 tasks 1 unpriced call" in admin.read("/insights/")

    calls.update(cost=Decimal(1))
    assert exported(admin)["Docs"]["cost_is_complete"] == "yes"
    assert "$1.50 2 tasks" in admin.read("/insights/")

    create_token("bot", workspace, by=COMMAND_LINE)
    # An outside agent took over after the last call, and reported none of its own.
    Run.objects.filter(task=tasks[0]).update(token=workspace.tokens.get(), started_at=timezone.now())
    assert "at least $1.50 2 tasks outside agent's costs unknown" in admin.read("/insights/")


def test_only_a_change_that_the_intervals_allow_is_marked(admin):
    for name, before, now in (
        ("Noisy", (7, 3), (9, 1)),
        ("Better", (20, 20), (38, 2)),
        ("Tiny", (0, 4), (4, 0)),
    ):
        workspace = Workspace.objects.create(name=name)
        for ago, (approved, rejected) in ((10 * DAY, before), (DAY, now)):
            seed(workspace, "approve", approved, ago=ago)
            seed(workspace, "reject", rejected, ago=ago)

    rows = exported(admin, "period=7d")

    assert {name: row["people_first_pass_change"] for name, row in rows.items()} == {
        "Noisy": "",
        "Better": "up",
        "Tiny": "",
    }
    assert b"Really down, which is better" in admin.get("/insights/?period=7d").content
    assert workers_on(admin, "period=7d&sort=-people_first_pass") == ["Tiny", "Better", "Noisy"]


def test_own_dates_include_both_days_and_a_link_keeps_its_period(admin):
    workspace = Workspace.objects.create(name="Docs")
    for days in (2, 3, 4, 5, 6, 7):
        seed(workspace, "approve", days, ago=days * DAY)
    today = timezone.now().date()

    row = exported(admin, f"from={today - 4 * DAY}&to={today - 3 * DAY}")["Docs"]

    assert numbers(row, "received", "received_before") == [3 + 4, 5 + 6]
    link, count = next(iter(counted_links(admin, "/insights/").items()))
    seed(workspace, "approve", 1, ago=timedelta())
    assert f"{count} tasks" in admin.read(link)


def test_a_bad_address_is_explained(admin):
    for query, reason in {
        "from=yesterday": "is not a date",
        "from=2020-02-02&to=2020-02-01": "cannot be before",
        "from=2020-01-01&to=2022-01-01": "366 days at most",
        "from=0001-01-01": "must be between",
        "from=9999-12-31": "must be between",
        "to=2020-01-01": "first day as well",
        "period=ever": "must be one of",
        "by=%00": "must be one of",
        "at=0001-01-01": "link is damaged",
    }.items():
        response = admin.get(f"/insights/?{query}")
        assert (response.status_code, reason in text_of(response)) == (400, True), query
    assert "No workers to compare" in admin.read("/insights/?sort=nonsense&page=x")
    for path in (
        "tasks/?figure=x",
        "supervisor/requests/",
        "supervisor/guesses/?band=3",
        "supervisor/briefs/",
    ):
        assert admin.get(f"/insights/{path}").status_code == 404


def test_many_workers_take_no_more_queries_and_archived_ones_show_if_they_worked(admin):
    def queries():
        with CaptureQueriesContext(connection) as made:
            admin.get("/insights/")
        return len(made)

    seed(Workspace.objects.create(name="Retired", archived_at=timezone.now()), "approve", 2)
    seed(Workspace.objects.create(name="Long gone", archived_at=timezone.now()), "approve", 2, ago=40 * DAY)
    Workspace.objects.create(name="Idle")
    assert workers_on(admin) == workers_on(admin, "sort=people_first_pass") == ["Retired", "Idle"]
    few = queries()
    for number in range(52):
        seed(Workspace.objects.create(name=f"Worker {number}"), "approve", 1)

    assert queries() == few
    assert len(workers_on(admin, "page=3")) == 4
    assert workers_on(admin, "q=ER+51") == ["Worker 51"]
    assert len(exported(admin)) == 54


def test_the_export_is_safe_in_a_spreadsheet(admin):
    for name in ("=1+1", "@SUM(A1)", " -2", 'Café, "le" 1;=2'):
        Workspace.objects.create(name=name)

    assert admin.get("/insights/workers.csv").content.startswith(codecs.BOM_UTF8)
    assert set(exported(admin)) == {"'=1+1", "'@SUM(A1)", "' -2", 'Café, "le" 1;\'=2'}


def test_notes_that_say_the_same_are_one_reason(admin, workspace, model):
    def reject(note, **fields):
        admin.judge(task := admin.finished_task(workspace), "reject", note=note, **fields)
        return task

    reject("Always cite your sources.")
    reject("Cite the sources for each claim.")
    model.script(distilled("Always cite your sources."), distilled("Always cite your sources.", same_as=1))
    learn()
    seed(workspace, "reject", 2, note="Use British spelling.")
    seed(workspace, "reject", 1, note="use British spelling", quoting="Secret colour")
    seed(workspace, "reject", 1, note="Do not use British spelling. <b>")
    reject("It never said for whom.", brief_at_fault="on")
    page = f"/insights/workers/{workspace.id}/"

    (worker,) = call("getInsights", workspaceId=workspace.id)["workers"]

    assert [(each["text"], each["taskCount"]) for each in worker["reasons"]] == [
        ("Use British spelling.", 3),
        ("Cite the sources for each claim.", 2),
        ("The brief was at fault", 1),
        ("Do not use British spelling. <b>", 1),
    ]
    assert "Secret" not in admin.read(page)
    assert b"<b>" not in admin.get(page).content
    reasons = {link: count for link, count in counted_links(admin, page).items() if "/reasons/" in link}
    assert [admin.get(link).content.count(b" data-item>") for link in reasons] == [3, 2, 1, 1]


def test_somebody_limited_sees_only_their_workspaces(admin, viewer, outsider, workspace):
    seed(workspace, "reject", 1, note="No.")
    reason = f"/insights/reasons/{Verdict.objects.get().id}/"
    ours = [
        f"/insights/workers/{workspace.id}/",
        f"/insights/tasks/?figure=received&workspace={workspace.id}",
        reason,
    ]
    supervisors = [
        f"/insights/supervisor/{path}"
        for path in ("", "requests/?figure=made", "guesses/", "briefs/?fault=any")
    ]

    assert workers_on(outsider) == list(exported(outsider)) == ["Elsewhere"]
    assert "0 tasks" in outsider.read("/insights/tasks/?figure=received")
    assert b"/insights/supervisor/" not in outsider.get("/insights/").content
    assert {outsider.get(path).status_code for path in ours} == {404}
    assert {outsider.get(path).status_code for path in supervisors} == {403}
    assert {viewer.get(path).status_code for path in ["/insights/", *ours, *supervisors]} == {200}


def test_an_agent_gets_the_same_figures(admin):
    workspace = Workspace.objects.create(name="Docs")
    Workspace.objects.create(name="Idle")
    seed(workspace, "approve", 30)
    seed(workspace, "reject", 10)
    seed(workspace, "reject", 20, ago=10 * DAY)

    insights = call("getInsights", period="7d", limit=1)

    (worker,) = insights["workers"]
    figure = worker["figures"]["peopleFirstPass"]
    assert (figure["value"], figure["sampleSize"], figure["change"]) == (0.75, 40, "up")
    assert (figure["before"]["value"], insights["nextOffset"]) == (0, 1)
    assert set(worker["figures"]) == set(insights["definitions"])
    with pytest.raises(Refused, match="cannot be before"):
        call("getInsights", **{"from": "2020-02-02", "to": "2020-02-01"})
