"""Workspaces that fit alike, and workers that cannot start now."""

import pytest

from tests.supervision.routing.requester import (
    FLIGHT,
    MISSIONS,
    answer,
    ask,
    decision_of,
    done,
    move,
    worker_of,
)


@pytest.fixture
def twin(admin, team):
    return admin.create_workspace("Voyages", MISSIONS["Travel"])


def pause(admin, workspace):
    admin.submit(f"/workspaces/{workspace.id}/pause/")


def test_the_shorter_queue_gets_it_with_no_model_call(admin, team, twin, model, either_way):
    first, second = ask(admin, FLIGHT), ask(admin, FLIGHT)
    assert {worker_of(first), worker_of(second)} == {"Travel", "Voyages"}
    assert "has the shorter queue (0 against 1)" in decision_of(second).rationale
    assert model.requests == []


def test_the_better_record_gets_it(admin, team, twin):
    admin.judge(admin.finished_task(team.travel), "reject", note="Wrong dates.")
    decision = decision_of(ask(admin, FLIGHT))
    assert decision.workspace == twin
    assert "Voyages has the better record" in decision.rationale


def test_a_paused_worker_is_routed_around_if_another_fits_alike(admin, team, twin, either_way):
    pause(admin, team.travel)
    decision = decision_of(ask(admin, FLIGHT))
    assert decision.workspace == twin
    assert "Travel fits alike, but was routed around. The workspace is paused" in decision.rationale
    assert [bool(each["held"]) for each in decision.candidates[:2]] == [False, True]


def test_so_is_a_disconnected_one_that_the_model_chose(admin, team, twin, model):
    admin.configure(team.travel, runner="external", runs_at_once="")
    model.script(answer("Travel"))
    decision = decision_of(ask(admin, "Get me to Lisbon"))
    assert (decision.workspace, decision.decider) == (twin, "model")
    assert "Waiting for an outside agent to connect" in decision.rationale


def test_otherwise_it_is_waited_for(admin, team):
    pause(admin, team.travel)
    request = ask(admin, FLIGHT)
    assert worker_of(request) == "Travel"
    assert "so it waits for Travel. The workspace is paused" in admin.read(request.get_absolute_url())


def test_missions_that_differ_in_what_is_asked_are_not_alike(admin, model, either_way):
    mission = "Translate product pages, manuals, newsletters and support articles into {}."
    french, _ = (admin.create_workspace(name, mission.format(name)) for name in ("French", "German"))
    pause(admin, french)
    model.default = answer("French")
    assert worker_of(ask(admin, "Translate the manual into French")) == "French"


def test_a_move_between_twins_is_remembered(admin, team, twin):
    move(admin, done(ask(admin, FLIGHT)), twin)
    assert worker_of(ask(admin, FLIGHT)) == "Voyages"
