import pytest

from foundation.accounts.actors import SUPERVISOR
from foundation.errors import NotAllowed
from foundation.llm.models import ChatModel
from foundation.statistics import Rate
from reviews.jobs import judge_outputs
from reviews.models import Verdict
from reviews.sampling import rules, selection
from reviews.sampling.rules import allowed_if_unfamiliar, bad_stretch
from reviews.sampling.services import start_sampling
from supervision.reports import read_reports
from supervision.routing.models import Sample
from tasks.models import Task
from tests.model_server import Reply
from tests.reviews.judge.scripted_judge import checks, needs_review, reviewed, work_and_judge
from tests.reviews.sampling.records import FAMILIAR, STRANGE, USUAL, decide, earn, give, handed_in, is_told
from tests.team import at_once, fresh, text_of, work


@pytest.fixture
def sampled(admin, model, monkeypatch):
    """Only a share of 100% is ever drawn."""
    monkeypatch.setattr(selection, "randbelow", lambda limit: limit - 1)
    workspace = admin.create_workspace(keeps_examples="")
    earn(admin, workspace)
    decide(admin, workspace, "start", share=20)
    return fresh(workspace)


def scorecard(person, workspace):
    return person.read(f"/workspaces/{workspace.id}/scorecard/")


def test_the_offer_follows_the_lower_bound_and_never_switches_itself_on(admin, reviewer, workspace):
    assert "after 35 more approvals in a row" in scorecard(admin, workspace)
    last = earn(admin, workspace)[-1]
    assert "people approved 4 of 4 first outputs unchanged" in admin.read("/")
    assert "has earned sampled review" in admin.read(workspace.get_absolute_url())
    assert "sampled review" not in reviewer.read("/")
    assert needs_review(handed_in(admin, workspace))

    admin.undo(last)
    assert not is_told(workspace)
    refused = admin.post(f"/workspaces/{workspace.id}/sampled-review/", do="start", share=20)
    assert "has not earned" in text_of(refused)


def test_a_declined_offer_is_not_made_again_but_can_still_be_taken(admin, workspace):
    earn(admin, workspace)
    decide(admin, workspace, "decline")
    give(admin, handed_in(admin, workspace))
    assert not is_told(workspace)
    assert "Start sampled review" in scorecard(admin, workspace)


def test_only_a_human_admin_of_the_workspace_decides_and_with_sound_numbers(
    admin, reviewer, outsider, workspace
):
    earn(admin, workspace)
    path = f"/workspaces/{workspace.id}/sampled-review/"
    assert reviewer.post(path, do="start", share=20).status_code == 403
    assert outsider.post(path, do="start", share=20).status_code == 404
    assert outsider.get(f"/workspaces/{workspace.id}/scorecard/changes/").status_code == 404
    with pytest.raises(NotAllowed):
        start_sampling(workspace, 20, by=SUPERVISOR)
    for share in ("0", "101", "a fifth"):
        assert "from 1 to 100" in text_of(admin.post(path, do="start", share=share))
    assert "from 50 to 98" in text_of(admin.post(path, do="threshold", threshold=100))
    assert fresh(workspace).review_sample is None


def test_a_familiar_task_passes_labelled_and_counts_for_nothing_until_reviewed(admin, sampled):
    admin.configure(sampled)
    task = handed_in(admin, sampled)
    read_reports()
    assert (task.state, task.is_unreviewed, needs_review(task)) == ("approved", True, False)
    assert "Passed unreviewed" in admin.read(task.get_absolute_url())
    assert not sampled.memory.exists()
    assert not Sample.objects.filter(task=task).exists()
    page = scorecard(admin, sampled)
    assert "Saved 1 review" in page
    assert "With 4 reviewed tasks" in page

    assert not give(admin, task).is_unreviewed
    assert "Saved 0 reviews" in scorecard(admin, sampled)


def test_whatever_still_goes_to_people_says_why(admin, sampled, model):
    assert "unlike those that people have approved" in handed_in(admin, sampled, STRANGE).state_note

    model.script(Reply("Hel", finish_reason="length"))
    cut_off = handed_in(admin, sampled)
    assert "incomplete" in cut_off.state_note

    give(admin, cut_off, "revise")
    work_and_judge()
    assert "revision that a reviewer asked for" in fresh(cut_off).state_note

    stopping = admin.add_task(sampled, FAMILIAR)
    Task.objects.filter(pk=stopping.pk).update(review="person")
    work_and_judge()
    assert "stops for a person" in fresh(stopping).state_note

    decide(admin, sampled, "start", share=100)
    assert "Drawn at random" in handed_in(admin, sampled).state_note
    assert all(map(needs_review, sampled.tasks.filter(state="in_review")))
    assert not sampled.tasks.filter(is_unreviewed=True).exists()


def test_a_borrowed_identifier_goes_to_a_person_under_every_policy(admin, sampled, model):
    admin.configure(sampled)
    admin.submit(
        f"/workspaces/{sampled.id}/memory/?kind=example", task=USUAL[0], output="Hi, kim@example.com"
    )
    leak = "Hello, kim@example.com"
    model.script(*[leak] * 4)
    usual, unattended = handed_in(admin, sampled), admin.add_task(sampled, FAMILIAR)
    Task.objects.filter(pk=unattended.pk).update(review="unattended")
    work_and_judge()
    admin.configure(sampled, review_policy="supervisor")
    judged = reviewed(admin, sampled, model, leak, checks(), output=leak, brief=FAMILIAR)
    for task in (usual, fresh(unattended), judged):
        assert needs_review(task)
        assert "a detail from another task" in task.state_note


def test_a_failed_comparison_hands_the_output_to_a_person(admin, sampled, monkeypatch):
    monkeypatch.setattr(selection, "embedder", lambda: 1 / 0)
    assert "could not be compared" in handed_in(admin, sampled).state_note


def test_behind_the_judge_only_first_outputs_that_it_passes_can_skip_people(admin, sampled, model):
    admin.configure(sampled, review_policy="supervisor_first")
    assert reviewed(admin, sampled, model, checks(), brief=FAMILIAR).is_unreviewed
    assert needs_review(reviewed(admin, sampled, model, checks("unsure"), brief=FAMILIAR))

    task = reviewed(admin, sampled, model, checks("unmet"), brief=FAMILIAR)
    model.script("Hello again.", checks())
    work_and_judge()
    assert needs_review(task)
    give(admin, task)
    assert not Verdict.objects.first_pass().filter(task=task).exists()

    admin.configure(sampled, review_policy="person")
    assert sampled.review_sample is None


@pytest.mark.parametrize(
    ("share", "brief", "why"),
    [(100, FAMILIAR, "random samples"), (20, FAMILIAR, "familiar tasks"), (20, STRANGE, "unfamiliar tasks")],
)
def test_bad_verdicts_bring_full_review_back(admin, sampled, monkeypatch, share, brief, why):
    monkeypatch.setattr(rules, "MARGIN", 1)
    monkeypatch.setattr(rules, "allowed_if_unfamiliar", lambda threshold: 50)
    decide(admin, sampled, "start", share=share)
    first, second, third = (handed_in(admin, sampled, brief) for _ in range(3))
    give(admin, first, "reject", brief_at_fault="on")
    give(admin, second, "reject")
    assert fresh(sampled).review_sample == share

    give(admin, third, "reject")
    assert fresh(sampled).review_sample is None
    assert f" {why}" in admin.read("/")
    assert "after 4 more approvals" in scorecard(admin, sampled)
    decide(admin, sampled, "dismiss")
    assert not is_told(sampled)


def test_the_alarm_needs_a_stretch_with_too_many_corrections():
    usual, unfamiliar = 10, allowed_if_unfamiliar(90)
    assert bad_stretch([True] * 150 + [False] * 5, usual) == Rate(5, 5)
    assert bad_stretch(([True] * 9 + [False]) * 20, usual) is None
    assert bad_stretch([True, False] * 100, unfamiliar) is None
    assert bad_stretch([False] * 10, unfamiliar)


def test_a_new_mission_brings_full_review_back_and_older_work_earns_nothing(admin, sampled):
    waiting = admin.finished_task(sampled, FAMILIAR)
    admin.submit(f"/workspaces/{sampled.id}/mission/", mission="Be brief.", reason="Too long", based_on=1)
    assert "The mission changed to version 2." in admin.read("/")
    judge_outputs()
    assert needs_review(waiting)
    give(admin, waiting)
    assert "no person has reviewed a first output" in scorecard(admin, sampled)

    earn(admin, sampled)
    assert "has earned sampled review" in admin.read("/")


def test_a_new_default_model_is_noticed_even_if_the_news_is_lost(admin, sampled):
    task = admin.finished_task(sampled, FAMILIAR)
    ChatModel.objects.update(name="cheaper")
    judge_outputs()
    assert needs_review(task)
    assert "The model changed to cheaper." in admin.read("/")
    ChatModel.objects.update(name="dearer")
    work()
    assert "The model changed to dearer." in scorecard(admin, sampled)


@pytest.mark.parametrize("change", [{"runner": "external"}, {"shape_kind": "choice", "choices": "a\nb"}])
def test_a_new_runner_or_shape_brings_full_review_back(admin, sampled, change):
    admin.configure(sampled, name="Renamed", recall_tokens=900)
    assert sampled.review_sample == 20
    admin.configure(sampled, **change)
    assert sampled.review_sample is None
    assert is_told(sampled)


def test_raising_the_threshold_above_the_record_ends_it(admin, sampled):
    decide(admin, sampled, "threshold", threshold=90)
    assert "raised the threshold to 90%" in scorecard(admin, sampled)
    assert fresh(sampled).review_sample is None


@pytest.mark.postgres
def test_verdicts_at_the_same_moment_all_count_and_make_one_offer(admin, reviewer, workspace):
    decide(admin, workspace, "threshold", threshold=50)
    tasks = [handed_in(admin, workspace, brief) for brief in USUAL]
    at_once(
        lambda: [give(admin, task) for task in tasks[:2]],
        lambda: [give(reviewer, task) for task in tasks[2:]],
    )
    assert admin.read("/").count("people approved 4 of 4") == 1
