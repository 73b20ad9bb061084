"""People have the last word, and the supervisor's record shows how often they used it."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from reviews.services import Judgement, Kind, reconsider
from tests.reviews.judge.scripted_judge import checks, needs_review, reviewed, work_and_judge
from tests.team import Person, fresh, lessons_of, prompt_of, text_of, work
from workspaces.members.services import actor_for
from workspaces.needs.models import Need


@pytest.mark.parametrize(
    ("kind", "state"), [("revise", "queued"), ("reject", "rejected"), ("edit", "approved")]
)
def test_a_reviewer_overrules_an_approval(admin, reviewer, supervised, model, kind, state):
    task = reviewed(admin, supervised, model, checks())
    assert "Your verdict replaces that one" in reviewer.read(f"/review/{task.id}/")

    reviewer.judge(task, kind, note="Be formal.", edited_text="Dear Ada." * (kind == "edit"))

    assert fresh(task).state == state
    assert lessons_of(supervised) == ["Be formal."]
    assert "ravi replaced “Approved” by Supervisor" in reviewer.read(f"/tasks/{task.id}/")
    assert "The supervisor had passed it. Be formal." in admin.read("/settings/judging/")


@pytest.mark.parametrize("later", [[], ["unsure"], ["met"], ["unmet", "unmet"]], ids=str)
def test_a_reviewer_approves_what_it_sent_back_however_far_the_task_has_got(
    admin, reviewer, supervised, model, later
):
    task = reviewed(admin, supervised, model, checks("unmet", lesson="Be long."), output="Short.")
    first = task.output
    for number, result in enumerate(later):
        model.script(f"Longer {number}.", checks(result))
        work_and_judge()
    assert "Sent back by Supervisor" in reviewer.read(f"/review/{task.id}/?version=1")

    reviewer.judge(task, "approve", output_id=first.id)

    assert (fresh(task).state, task.output) == ("approved", first)
    assert [verdict.by_name for verdict in task.verdicts.filter(undone_at=None)] == ["ravi"]
    assert not Need.objects.exists()


def test_the_worker_hears_only_the_note_of_the_person_who_overruled(admin, supervised, model):
    task = reviewed(admin, supervised, model, checks("unmet"))

    admin.judge(task, "revise", note="Warmer.")
    work()

    assert "Warmer." in prompt_of(model.requests[-1])
    assert "Not met" not in prompt_of(model.requests[-1])


def test_nobody_overrules_a_person_or_revives_a_stopped_task(admin, reviewer, supervised, model):
    confirmed = reviewed(admin, supervised, model, checks())
    admin.judge(confirmed, "approve")
    stopped = reviewed(admin, supervised, model, checks("unmet"))
    admin.submit(f"/tasks/{stopped.id}/stop/")

    for task in (confirmed, stopped):
        assert reviewer.judge(task, "reject", note="No.", overrule="on", follow=True).status_code == 409


def test_an_overruling_that_is_refused_changes_nothing(admin, viewer, outsider, supervised, model):
    task = reviewed(admin, supervised, model, checks())

    assert admin.judge(task, "revise", note="", follow=True).status_code == 422
    assert viewer.judge(task, "reject", note="No.", follow=True).status_code == 403
    assert outsider.judge(task, "reject", note="No.", follow=True).status_code == 404
    for version in ("9", "x", "9" * 50):
        assert admin.get(f"/review/{task.id}/?version={version}").status_code == 404

    assert (fresh(task).state, task.verdicts.get().undone_at) == ("approved", None)


def test_undoing_its_verdict_leaves_the_output_with_a_person(admin, reviewer, supervised, model):
    task = reviewed(admin, supervised, model, checks())

    reviewer.undo(task)

    assert needs_review(task)
    assert not fresh(task).awaits_judge


def test_its_approvals_do_not_keep_a_person_from_undoing_a_lesson(admin, supervised, model):
    taught = admin.finished_task(supervised)
    admin.judge(taught, "reject", note="Be formal.")
    assert reviewed(admin, supervised, model, checks()).state == "approved"

    admin.undo(taught)

    assert lessons_of(supervised) == []


def test_a_reconsidered_edit_goes_back_to_the_worker_as_the_reviewer_left_it(admin, workspace, model):
    task = admin.finished_task(workspace)
    admin.judge(task, "edit", edited_text="Dear Ada.")

    reconsider(task, Judgement(Kind.REVISE, "Add a date."), by=actor_for(admin.user))
    work()

    assert model.requests[-1]["messages"][-2]["content"] == "Dear Ada."
    assert not workspace.memory.examples().active().exists()


def test_agreement_comes_with_its_sample_and_stays_apart_from_the_workers_record(admin, supervised, model):
    for result, kind in [("met", "approve"), ("met", "edit"), ("unmet", "reject"), ("unsure", "approve")]:
        admin.judge(
            reviewed(admin, supervised, model, checks(result)),
            kind,
            note="So.",
            edited_text="Hi." * (kind == "edit"),
        )
    admin.judge(reviewed(admin, supervised, model, checks()), "reject", note="Vague.", brief_at_fault="on")
    reviewed(admin, supervised, model, checks(), brief="Left alone.")

    scorecard = admin.read(f"/workspaces/{supervised.id}/scorecard/")

    for page in (admin.read("/settings/judging/"), scorecard):
        assert "6 · 4 passed · 1 found at fault · 1 left undecided" in page
        assert "Agreed 67% of 3 Passes 50% of 2 Faults 100% of 1" in page
    assert "Revised 25% of 4" in scorecard
    assert "Left alone." not in scorecard
    assert "Left alone." in admin.read(f"/workspaces/{supervised.id}/scorecard/?by=supervisor")


def test_a_reviewer_spot_checks_one_approval_after_another(admin, outsider, supervised, model):
    left = {task.id: task for task in [reviewed(admin, supervised, model, checks()) for _ in range(2)]}
    reviewer = Person("rita", "reviewer", supervised)
    assert "Spot-check" in reviewer.read("/review/")
    assert "None of the supervisor's approvals" in outsider.read(
        f"/review/spot-check/?workspace={supervised.id}"
    )

    page = reviewer.get("/review/spot-check/")
    while left:
        here = page.redirect_chain[-1][0]
        page = reviewer.submit(
            here, kind="approve", output_id=left.pop(here.split("/")[2]).output_id, follow=True
        )

    assert "None of the supervisor's approvals is left to check" in text_of(page)
    assert "Agreed 100% of 2" in admin.read("/settings/judging/")


def test_the_overview_is_for_admins_of_the_whole_account(reviewer, outsider):
    assert [person.get("/settings/judging/").status_code for person in (reviewer, outsider)] == [403, 403]


def test_the_overview_takes_no_more_queries_for_more_rows(admin, model):
    def queries_after_adding(name):
        workspace = admin.create_workspace(name, review_policy="supervisor")
        reviewed(admin, workspace, model, checks())
        admin.judge(reviewed(admin, workspace, model, checks()), "reject", note="No.")
        with CaptureQueriesContext(connection) as queries:
            admin.read("/settings/judging/")
        return len(queries)

    assert queries_after_adding("One") == queries_after_adding("Two")


def test_a_rejection_as_the_wrong_worker_is_not_held_against_the_worker(admin, workspace):
    task = admin.finished_task(workspace)
    assert "It went to the wrong worker" in admin.read(f"/review/{task.id}/")

    admin.judge(task, "reject", note="This is for Legal.", wrong_worker="on")

    assert task.verdicts.get().cause == "wrong_worker"
    assert lessons_of(workspace) == []
    assert "no verdicts yet" in admin.read(f"/workspaces/{workspace.id}/scorecard/")
