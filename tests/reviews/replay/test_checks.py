"""Trials are checked and tried again as real runs are."""

import pytest

from foundation.accounts.actors import SYSTEM
from foundation.llm.models import ModelCall
from tests.reviews.replay.replays import approved, form_of, replayed
from tests.reviews.replay.test_trials import every_row
from tests.team import prompt_of, text_of
from tests.workspaces.supervisor import call
from workspaces.memory.checks import Check
from workspaces.memory.services import add_lesson

NEVER_SORRY = {"kind": "never", "phrases": ["sorry"]}


def teach(workspace, check=NEVER_SORRY, **more):
    return add_lesson(workspace, "Do not apologise.", check=Check.given(check), by=SYSTEM, **more).item


def mends_its_ways(body):
    return "Bonjour." if "again" in body["messages"][-1]["content"] else "So sorry."


def results(replay):
    return [(trial.output, trial.extra_tries) for trial in replay.trials.order_by("variant__position")]


def test_a_trial_is_tried_again_unless_its_variant_hides_the_lesson(admin, workspace, model):
    approved(admin, workspace, model)
    lesson, model.default = teach(workspace), mends_its_ways
    call("listReplays", workspaceId=workspace.id)
    before = every_row()

    replay = replayed(admin, workspace, model, without_memory="on", lesson=lesson.id)

    assert results(replay) == [("Bonjour.", 1), ("So sorry.", 0), ("So sorry.", 0)]
    assert every_row() == before
    calls = ModelCall.objects.filter(purpose="replay").order_by("created_at")[:2]
    assert replay.trials.first().tokens == sum(each.input_tokens + each.output_tokens for each in calls)


def test_the_further_tries_are_asked_for_as_in_a_real_run(admin, workspace, model):
    admin.configure(workspace, keeps_examples="")
    [task] = approved(admin, workspace, model)
    lesson, model.default = teach(workspace), "So sorry."
    replay = replayed(admin, workspace, model, without_memory="on")
    in_trial = [request["messages"] for request in model.requests[:3]]
    admin.finished_task(workspace, task.brief)
    assert [request["messages"] for request in model.requests[4:]] == in_trial

    page = admin.read(f"/replays/{replay.id}/tasks/{task.id}/")
    assert page.count("Fails a check: Never says “sorry” · Do not apologise.") == 1
    assert "with 2 extra tries" in page
    [trial, _] = call("getReplay", replayId=replay.id, taskId=task.id)["task"]["trials"]
    assert trial["failedChecks"] == [{"lessonId": lesson.id, "lesson": "Do not apologise."}]


@pytest.mark.parametrize("reason", ["it taught the lesson", "it is outside the situation"])
def test_a_check_is_left_out_for_a_task(admin, workspace, model, reason):
    [task] = approved(admin, workspace, model)
    teach(workspace, **{"task_id": task.id} if "taught" in reason else {"when": "mortgage arrears"})
    model.default = mends_its_ways
    assert results(replayed(admin, workspace, model, without_memory="on")) == [("So sorry.", 0)] * 2


def test_a_question_is_put_to_the_judge_at_the_replays_cost(admin, workspace, model):
    [task] = approved(admin, workspace, model)
    teach(workspace, {"kind": "question", "question": "Is it free of apologies?"})

    def reply(body):
        if "response_format" not in body:
            return mends_its_ways(body)
        return '{"1": "no"}' if "So sorry." in prompt_of(body) else '{"1": "yes"}'

    model.default = reply
    replay = replayed(admin, workspace, model, without_memory="on")
    assert results(replay)[0] == ("Bonjour.", 1)
    assert (replay.trials.first().spent_calls, ModelCall.objects.filter(task_id=task.id).count()) == (4, 1)


def test_the_estimate_counts_further_tries(admin, workspace, model):
    approved(admin, workspace, model, 2)
    teach(workspace)
    page = text_of(admin.post(form_of(workspace), tasks=2, without_memory="on"))
    name = workspace.model_in_use
    assert f"Present setup {name} 3 " in page
    assert f"Without memory {name} 2 " in page
