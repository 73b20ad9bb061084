"""Budgets, failing models, cancelling, restarts, and giving way to real work."""

import pytest
from django.utils import timezone

from agentrq import jobs
from foundation.database.leases import from_now
from foundation.llm import calls
from foundation.llm.models import BudgetWait, ChatModel
from reviews.jobs import run_trials
from reviews.replay import trials
from reviews.replay.runner import claim_next_trial, run_next_trial
from tasks.models import Task
from tests.model_server import Error
from tests.reviews.judge.scripted_judge import after, is_review
from tests.reviews.replay.replays import DRAFT, another_model, approved, replayed, report, run_out, start
from tests.team import at_once, fresh, work
from tests.workspaces.supervisor import call


def test_it_waits_for_a_spent_budget_and_goes_on_when_that_is_raised(admin, workspace, model):
    approved(admin, workspace, model)
    admin.submit(f"/workspaces/{workspace.id}/budget/", token_limit=100)
    estimate = call("estimateReplay", workspaceId=workspace.id, variants={"draftMission": DRAFT})
    replay = start(admin, workspace, mission=DRAFT)

    run_trials()

    assert "more than is left of the workspace's budget" in estimate["warnings"][-1]
    assert len(model.requests) == 1
    assert "Waiting. The workspace's budget of 100 tokens" in admin.read(replay.get_absolute_url())
    admin.submit(f"/workspaces/{workspace.id}/budget/", token_limit=100_000)
    run_out()
    assert (fresh(replay).state, BudgetWait.objects.count()) == ("finished", 0)
    assert call("getBudget", scope="workspace", id=workspace.id)["budget"]["used"]["tokens"] == 45


@pytest.mark.parametrize(("error", "most_calls"), [(Error(500, "Melted."), 12), (Error(401, "Melted."), 1)])
def test_a_failing_model_is_given_up_and_the_report_says_so(admin, workspace, model, error, most_calls):
    approved(admin, workspace, model, 4)
    other = another_model(admin, model)
    model.default = lambda body: error if body["model"] == other.name else "Bonjour."

    replay = replayed(admin, workspace, model, model=other.id)

    page = admin.read(replay.get_absolute_url())
    assert "No winner: too many trials have no output." in page
    assert "On other-model: 4 of 4 trials have no output." in page
    assert "Melted." in page
    assert sum(sent["model"] == other.name for sent in model.requests) == most_calls


def test_a_passing_failure_is_tried_again(admin, workspace, model):
    approved(admin, workspace, model)
    model.script(Error(503))

    replay = replayed(admin, workspace, model, mission=DRAFT)

    assert [(trial.state, trial.note) for trial in replay.trials.all()] == [("done", "")] * 2


def test_a_failing_judge_costs_only_the_criteria(admin, workspace, model):
    approved(admin, workspace, model, 2)
    model.default = lambda body: Error(500) if is_review(body) else "Bonjour."

    told = report(replayed(admin, workspace, model, mission=DRAFT, is_judged="on"))

    assert "stopped working" in told["whyUnjudged"]
    assert [each["measures"][0]["value"]["mean"] for each in told["variants"]] == [1, 1]


def test_cancelling_during_a_call_ends_it_and_counts_what_was_spent(admin, workspace, model):
    approved(admin, workspace, model, 2)
    replay = start(admin, workspace, mission=DRAFT)
    model.script("Hello.", after(lambda: admin.submit(f"/replays/{replay.id}/cancel/"), lambda _: "Late."))

    run_out()

    assert [trial.output for trial in replay.trials.all()] == ["Hello.", "", "", ""]
    assert (report(replay)["spentTokens"], len(model.requests)) == (30, 4)
    assert "No winner: the replay was cancelled" in admin.read(replay.get_absolute_url())


def test_a_task_that_is_erased_meanwhile_is_neither_written_nor_run(admin, workspace, model):
    approved(admin, workspace, model)
    replay = start(admin, workspace, mission=DRAFT)
    model.script(after(lambda: Task.objects.update(erased_at=timezone.now()), lambda _: "Private."))

    run_out()

    assert [(trial.state, trial.output) for trial in replay.trials.all()] == [("skipped", "")] * 2
    assert (fresh(replay).state, len(model.requests)) == ("finished", 2)


@pytest.mark.postgres
def test_a_dead_process_s_trial_is_taken_over_and_each_runs_once(admin, workspace, model):
    approved(admin, workspace, model, 3)
    replay = start(admin, workspace, mission=DRAFT)
    held = claim_next_trial(may_be_local=True)

    at_once(run_trials, run_trials)

    assert "5 of 6 trials" in admin.read(replay.get_absolute_url())
    replay.trials.filter(pk=held.pk).update(due_at=from_now(-1))
    jobs.sweep()
    run_trials()
    assert (fresh(replay).state, len(model.requests)) == ("finished", 3 + 6)


def test_it_waits_while_the_workspace_is_paused(admin, workspace, model):
    approved(admin, workspace, model)
    replay = start(admin, workspace, mission=DRAFT)
    admin.submit(f"/workspaces/{workspace.id}/pause/")

    assert not run_next_trial()
    assert "paused" in report(replay)["waitingBecause"]


def test_on_a_local_model_a_trial_gives_way_to_a_real_task(admin, workspace, model, monkeypatch):
    approved(admin, workspace, model)
    ChatModel.objects.update(source="local")
    monkeypatch.setattr(calls, "serve", lambda path: (model.url, ""))
    monkeypatch.setattr(trials, "LOOK_SECONDS", 0)
    replay = start(admin, workspace, mission=DRAFT)
    model.script(after(lambda: admin.add_task(workspace, "Real work."), lambda _: "Dropped."))

    run_trials()

    assert (report(replay)["trialsEnded"], len(model.requests)) == (0, 2)
    work()
    run_trials()
    assert [trial.output for trial in replay.trials.all()] == ["Done.", "Done."]
