import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from foundation.accounts.actors import SUPERVISOR, SYSTEM
from foundation.errors import Refused
from foundation.statistics import Rate
from reviews.learning.records import Comparison
from tests.team import distilled, fresh, learn, lessons_of, text_of, work
from tests.workspaces.supervisor import call
from workspaces.memory.models import MemoryVersion
from workspaces.memory.services import reword, set_active


@transaction.atomic
def past(workspace, count, kind, *, without=None, rounds=1, **verdict):
    """Reviewed tasks, as rows: statistics need more of them than is quick to run."""
    lessons = list(
        MemoryVersion.objects.filter(current_of__in=workspace.memory.active()).exclude(item=without)
    )
    for _ in range(count):
        task = workspace.tasks.create(title="Earlier", brief="Earlier.", state="approved")
        for number in range(1, rounds + 1):
            times = dict.fromkeys(["lease_until", "ended_at"], timezone.now())
            run = task.runs.create(workspace=workspace, slot=0, mission=workspace.mission, **times)
            run.recalled.add(*lessons)
            output = task.outputs.create(run=run, version=number)
            task.verdicts.create(workspace=workspace, output=output, kind=kind, seq=number, **verdict)


def offered(workspace):
    offers = call("listRetirementOffers", workspaceId=workspace.id)["offers"]
    return [offer["lesson"]["text"] for offer in offers]


@pytest.fixture
def shout(workspace, reviewer):
    """A lesson that arrives after twelve good tasks."""
    past(workspace, 12, "approve")
    return reviewer.teach(workspace, "Shout.")


def test_a_lesson_shows_its_runs_and_their_verdicts(workspace, reviewer):
    reviewer.judge(reviewer.finished_task(workspace, "Greet Ann."), "approve")
    task = reviewer.finished_task(workspace, "Greet Bob.")
    reviewer.judge(task, "revise", note="Be warmer.")
    work()
    reviewer.judge(task, "approve")
    lesson = workspace.memory.lessons().get()
    reviewer.submit(lesson.get_absolute_url(), lesson="Be warm.")
    reviewer.judge(
        reviewer.finished_task(workspace, "Greet Cy."), "reject", note="Cold.", this_task_only="on"
    )
    reviewer.finished_task(workspace, "Greet Di.")

    page = reviewer.read(f"/memory/{lesson.id}/?show=runs")
    record = call("getLessonRecord", lessonId=lesson.id, limit=2)

    assert "From a verdict by ravi on Greet Bob." in page
    assert "3 runs With it 100% corrected · 1 of 1 task Without 0% corrected · 0 of 1 task" in page
    for use in ("Di. No verdict", "Cy. Rejected ravi", "Bob. Earlier version Approved"):
        assert use in page
    assert [run.get("verdict") for run in record["runs"]] == [None, "reject"]
    assert (record["runCount"], record["nextOffset"]) == (3, 2)
    assert (record["withIt"], record["withoutIt"]) == (
        {"corrected": 1, "tasks": 1},
        {"corrected": 0, "tasks": 1},
    )


def test_a_lesson_that_made_things_worse_is_offered_and_retired_by_a_person(
    workspace, reviewer, viewer, shout
):
    past(workspace, 9, "reject")
    assert offered(workspace) == []
    past(workspace, 1, "edit")

    evidence = "10 of 10 tasks with it were corrected (100%), against 0 of 12 without it (0%)."
    assert "1 lesson is offered for retirement" in viewer.read(f"/workspaces/{workspace.id}/memory/")
    assert evidence in viewer.read(f"/workspaces/{workspace.id}/memory/offers/")
    assert fresh(shout).is_active
    assert evidence in text_of(reviewer.submit(f"/memory/{shout.id}/offer/", retire="", follow=True))
    assert lessons_of(workspace) == offered(workspace) == []
    reviewer.submit(f"/memory/{shout.id}/retire/", restore="")
    assert offered(workspace) == []


def test_a_workspace_that_always_did_badly_blames_no_lesson(workspace, reviewer):
    reviewer.teach(workspace, "From the start.")
    past(workspace, 9, "reject")
    past(workspace, 3, "approve")
    reviewer.teach(workspace, "Later.")
    past(workspace, 12, "reject")

    assert offered(workspace) == []


def test_only_first_deliberate_verdicts_on_the_worker_count(workspace, shout):
    for verdict in (
        SUPERVISOR.signature,
        {"cause": "brief"},
        {"cause": "wrong_worker"},
        {"undone_at": timezone.now()},
    ):
        past(workspace, 1, "reject", **verdict)
    past(workspace, 1, "escalate")
    past(workspace, 1, "revise", rounds=12)

    assert call("getLessonRecord", lessonId=shout.id)["withIt"] == {"corrected": 1, "tasks": 1}


def test_a_bystander_is_not_blamed_even_once_the_culprit_is_gone(workspace, reviewer, shout):
    past(workspace, 3, "approve")
    culprit = reviewer.teach(workspace, "Swear.")
    reviewer.teach(workspace, "Curse.")
    past(workspace, 15, "reject")

    assert offered(workspace) == ["Swear.", "Curse."]
    reviewer.submit(f"/memory/{culprit.id}/retire/")
    reviewer.submit(workspace.memory.get(current__text="Curse.").get_absolute_url(), lesson="Never curse.")
    assert offered(workspace) == []


def test_a_dismissed_offer_returns_only_on_new_evidence(workspace, reviewer, shout):
    past(workspace, 10, "reject")

    assert "Kept when offered for retirement by ravi" in text_of(
        reviewer.submit(f"/memory/{shout.id}/offer/", follow=True)
    )
    past(workspace, 9, "reject")
    assert offered(workspace) == []
    assert "not offered" in text_of(reviewer.post(f"/memory/{shout.id}/offer/", retire=""))
    past(workspace, 1, "reject")
    assert "Since it was last kept, 10 of 10" in call("getLessonRecord", lessonId=shout.id)["retirementOffer"]


def test_never_recalled_needs_enough_runs_since_it_was_made(workspace, reviewer, monkeypatch):
    monkeypatch.setattr("reviews.learning.records.LEAST_RUNS", 4)
    reviewer.teach(workspace, "Be brief.")
    past(workspace, 4, "approve")
    unused = reviewer.teach(workspace, "Mind the yaks.")
    past(workspace, 3, "approve", without=unused)
    assert offered(workspace) == []

    past(workspace, 3, "approve", without=unused)
    assert "None of the 6 runs since it was made" in reviewer.read(unused.get_absolute_url())
    call("keepLesson", lessonId=unused.id)
    past(workspace, 5, "approve", without=unused)
    assert offered(workspace) == []
    past(workspace, 1, "approve", without=unused)
    assert offered(workspace) == ["Mind the yaks."]


def test_nothing_automatic_changes_a_pinned_or_person_written_lesson(workspace, reviewer, model):
    written = reviewer.teach(workspace, "Be brief.")
    reviewer.judge(reviewer.finished_task(workspace), "reject", note="Please be warmer here.")
    pinned = workspace.memory.latest("created_at")
    reviewer.submit(f"/memory/{pinned.id}/pin/")
    model.script(distilled("Be warmer."))

    learn()

    for item, by in ((written, SYSTEM), (pinned, SUPERVISOR)):
        with pytest.raises(Refused, match="never changed automatically"):
            set_active(item, False, by=by)
        with pytest.raises(Refused, match="never changed automatically"):
            reword(item, "Other words.", by=by)
    assert lessons_of(workspace) == ["Be brief.", "Please be warmer here."]


def test_the_lists_are_paged_and_take_a_fixed_number_of_queries(workspace, reviewer, shout):
    tab = f"/workspaces/{workspace.id}/memory/"

    def queries():
        with CaptureQueriesContext(connection) as captured:
            pages = [reviewer.read(path) for path in (tab, f"{tab}offers/", f"/memory/{shout.id}/?show=runs")]
        return len(captured), pages

    past(workspace, 10, "reject")
    few, _ = queries()
    past(workspace, 42, "reject")
    many, pages = queries()

    assert many == few
    assert "50 of 52" in pages[2]


def test_the_chance_is_that_of_fishers_tea_tasting():
    assert Comparison(Rate(4, 4), Rate(0, 4)).chance == pytest.approx(1 / 70)
    assert Comparison(Rate(3, 4), Rate(1, 4)).chance == pytest.approx(17 / 70)


def test_a_run_that_had_two_wordings_of_a_lesson_counts_once(workspace, reviewer):
    lesson = reviewer.teach(workspace, "Shout.")
    first = lesson.current
    past(workspace, 2, "approve")
    reviewer.submit(f"/memory/{lesson.id}/", lesson="Whisper.")
    past(workspace, 3, "approve")
    workspace.runs.latest("started_at").recalled.add(first)

    assert lessons_of(workspace) == ["Whisper."]
    assert "5 runs" in reviewer.read(f"/memory/{lesson.id}/")
