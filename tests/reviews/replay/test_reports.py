"""The cost first, the report, and adopting a variant."""

import pytest

from foundation.errors import Refused
from reviews.replay.models import Replay
from tests.foundation.llm.budgets.calls import set_prices
from tests.model_server import Error
from tests.reviews.judge.scripted_judge import checks, is_review, output_of
from tests.reviews.replay.replays import (
    DRAFT,
    another_model,
    approved,
    form_of,
    only_the_draft_is_right,
    replayed,
    run_out,
    start,
)
from tests.team import fresh, lessons_of, text_of
from tests.workspaces.supervisor import call


def adopt(person, replay, kind):
    variant = replay.variants.get(kind=kind)
    return text_of(person.post(f"/replays/{replay.id}/adopt/", variant=variant.id))


def test_a_draft_from_the_mission_tab_is_priced_tried_and_adopted(admin, workspace, model):
    set_prices(admin, 2, 10)
    task, *_ = approved(admin, workspace, model, 6)
    assert "Try this draft first" in admin.read(f"/workspaces/{workspace.id}/mission/")

    estimate = text_of(admin.submit(form_of(workspace), mission=DRAFT, reason="", based_on=1, follow=True))

    assert "Expected cost of 6 tasks" in estimate
    assert "In all, about 24 " in estimate
    assert ("$0.0" in estimate, Replay.objects.count()) == (True, 0)
    model.default = lambda body: checks()(body) if is_review(body) else only_the_draft_is_right(body)
    replay = replayed(admin, workspace, model, mission=DRAFT, is_judged="on")
    page = admin.read(replay.get_absolute_url())
    assert "“Draft mission” wins" in page
    assert "0% 0% to 39% 100% 61% to 100% +100.0 points" in page
    assert "Criteria met (model-judged) 100%" in page
    assert "Cost a task $0.000070 no spread" in page
    outputs = admin.read(f"/replays/{replay.id}/tasks/{task.id}/")
    assert "Approved output Bonjour. Present setup Closeness 0% Hello." in outputs
    assert "version 2" in call("adoptReplayVariant", replayId=replay.id)["change"]
    assert fresh(workspace).mission.text == DRAFT
    assert replay.id in workspace.mission.reason
    assert "has adopted" in adopt(admin, replay, "mission")


def test_the_estimate_leaves_out_what_each_variant_does(admin, workspace, model):
    approved(admin, workspace, model)
    lesson = admin.teach(workspace, "Greet people warmly, and by their first name. " * 10)
    variants = {"withoutMemory": True, "withoutLessonId": lesson.id}

    lines = call("estimateReplay", workspaceId=workspace.id, variants=variants, judged=False)["lines"]

    usual, without_memory, without_lesson = (line["tokens"] for line in lines)
    assert without_memory < without_lesson < usual - 100


@pytest.mark.parametrize(
    ("answer", "conclusion"),
    [
        (lambda body: checks()(body) if is_review(body) else "Bonjour.", "No clear difference in closeness"),
        (
            lambda body: (
                checks("unmet" if output_of(body) == "Bonjour." else "met")(body)
                if is_review(body)
                else only_the_draft_is_right(body)
            ),
            "the judge finds fewer criteria met",
        ),
        (
            lambda body: (
                checks()(body) if is_review(body) else "Bonjour." if DRAFT in str(body) else Error(400)
            ),
            "too many trials have no output",
        ),
    ],
    ids=["equal", "closer but judged worse", "the baseline fails"],
)
def test_there_is_no_winner_without_clear_evidence(admin, workspace, model, answer, conclusion):
    admin.configure(workspace, keeps_examples="")
    approved(admin, workspace, model, 6)
    model.default = answer

    started = call("startReplay", workspaceId=workspace.id, variants={"draftMission": DRAFT})["replay"]
    run_out()

    with pytest.raises(Refused, match=conclusion):
        call("adoptReplayVariant", replayId=started["id"])


def test_adopting_retires_the_lesson_or_changes_the_model_but_never_empties_memory(admin, workspace, model):
    lesson, other = admin.teach(workspace, "Be brief."), another_model(admin, model)
    approved(admin, workspace, model)
    assert (
        f'value="{lesson.id}" selected'
        in admin.get(f"{form_of(workspace)}?lesson={lesson.id}").content.decode()
    )
    first = replayed(admin, workspace, model, without_memory="on", lesson=lesson.id)

    assert "so it retires none" in adopt(admin, first, "no_memory")
    assert "The lesson is retired" in adopt(admin, first, "no_lesson")
    assert (lessons_of(workspace), workspace.memory.active().count()) == ([], 1)
    second = replayed(admin, workspace, model, model=other.id)
    assert "now runs on" in adopt(admin, second, "model")
    assert fresh(workspace).model == other
    assert len(call("listReplays", workspaceId=workspace.id)["replays"]) == 2
    assert "On other-model (adopted)" in admin.read(f"/workspaces/{workspace.id}/replays/")


def test_adopting_is_refused_once_what_was_tested_has_changed(admin, workspace, model):
    lesson, other = admin.teach(workspace, "Be brief."), another_model(admin, model)
    approved(admin, workspace, model)
    replay = replayed(admin, workspace, model, lesson=lesson.id, mission=DRAFT, model=other.id)

    admin.submit(lesson.get_absolute_url(), lesson="Be very brief.")
    assert "The lesson has been reworded or retired since" in adopt(admin, replay, "no_lesson")
    admin.submit(f"/settings/models/{other.id}/", preset="other", name="third-model", base_url=model.url)
    assert "“other-model” has been changed or removed since" in adopt(admin, replay, "model")
    admin.configure(workspace, model=other.id)
    assert "The workspace's model has changed since" in adopt(admin, replay, "mission")
    admin.submit(f"/workspaces/{workspace.id}/mission/", mission="Write less.", reason="Shorter")
    assert "The mission has changed since" in adopt(admin, replay, "mission")
    assert not replay.variants.exclude(adopted_at=None).exists()


def test_an_outside_agent_s_workspace_runs_only_on_a_labelled_stand_in(admin, workspace, model):
    approved(admin, workspace, model)
    admin.configure(workspace, runner="external")

    with pytest.raises(Refused, match="cannot rerun it"):
        call("startReplay", workspaceId=workspace.id, variants={"draftMission": DRAFT})
    replay = replayed(admin, workspace, model, mission=DRAFT, stand_in=workspace.model_in_use.id)

    page = admin.read(replay.get_absolute_url())
    assert "These outputs are not your outside agent's" in page
    assert "Criteria met is left out. It was not asked for." in page


def test_bad_choices_are_refused_with_their_cause_and_nothing_starts_unpriced(admin, workspace, model):
    def refusal(**choices):
        response = admin.post(form_of(workspace), **{"tasks": 30} | choices)
        assert response.status_code == 422
        return text_of(response)

    assert "nothing to replay yet" in refusal(mission=DRAFT)
    assert "no memory to leave out" in refusal(without_memory="on")
    approved(admin, workspace, model)
    assert "at least one variant" in refusal()
    assert "same as the present mission" in refusal(mission=workspace.mission.text)
    assert "already. Choose another model" in refusal(model=workspace.model_in_use.id)
    assert "not a lesson that the workspace uses" in refusal(lesson=workspace.memory.get().id)
    assert DRAFT in refusal(mission=DRAFT, tasks=201)
    assert "nothing has started" in text_of(
        admin.post(form_of(workspace), mission=DRAFT, tasks=5, start="old")
    )
    with pytest.raises(Refused, match="withoutMemry"):
        call("startReplay", workspaceId=workspace.id, variants={"withoutMemry": True})
    start(admin, workspace, mission=DRAFT)
    with pytest.raises(Refused, match="A replay is running"):
        call("startReplay", workspaceId=workspace.id, variants={"withoutMemory": True})


def test_members_read_a_replay_only_admins_act_and_outsiders_see_nothing(
    admin, reviewer, outsider, workspace, model
):
    [task] = approved(admin, workspace, model)
    replay = start(admin, workspace, mission=DRAFT)
    address = replay.get_absolute_url()

    for page in (f"/workspaces/{workspace.id}/replays/", address, f"{address}tasks/{task.id}/"):
        assert (reviewer.get(page).status_code, outsider.get(page).status_code) == (200, 404)
    for action in (form_of(workspace), f"{address}cancel/", f"{address}adopt/"):
        assert (reviewer.post(action).status_code, outsider.post(action).status_code) == (403, 404)
    assert call("cancelReplay", replayId=replay.id)["replay"]["state"] == "cancelled"
