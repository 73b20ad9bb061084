import pytest

from reviews.jobs import judge_outputs
from reviews.sampling import selection
from tests.reviews.sampling.records import FAMILIAR, USUAL, decide, earn, give, handed_in, is_told
from tests.reviews.scorecards.test_learning_curve import add_history
from tests.tasks.checks.lessons import SORRY, no_apologies
from tests.team import fresh


def test_a_supervisor_agent_reads_the_curve_and_the_state_and_can_only_switch_it_off(
    admin, workspace, boss, connect, url_for
):
    reader, ours = connect(url_for(name="Reader", is_read_only=True)), {"workspaceId": workspace.id}
    assert reader.data("getLearningCurve", **ours)["points"] == []
    earn(admin, workspace)
    assert reader.data("getLearningCurve", **ours)["points"][0]["firstPassApproval"]["sampleSize"] == 4
    assert reader.data("getSampledReview", **ours)["state"] == "earned"
    assert boss.data("listNeeds")["needs"][0]["title"] == "Docs has earned sampled review"

    decide(admin, workspace, "start", share=30)
    assert reader.result("stopSampledReview", **ours)["isError"]
    assert reader.data("getSampledReview", **ours)["sharePercent"] == 30
    assert boss.data("stopSampledReview", **ours)["state"] == "earned"
    assert "Planner (supervisor) switched sampled review off." in admin.read("/")


def test_a_supervisor_agents_approvals_earn_nothing(admin, workspace, boss):
    decide(admin, workspace, "threshold", threshold=50)
    for brief in USUAL:
        task = handed_in(admin, workspace, brief)
        boss.data("reviewTask", taskId=task.id, verdict="approve")
    assert not is_told(workspace)


def test_an_outside_agent_cannot_draw_again_nor_use_anothers_record(
    admin, outside, worker, connect, url_for, monkeypatch
):
    def done_by(agent, brief=FAMILIAR):
        task = admin.add_task(outside, brief)
        agent.start_next()
        agent.text("submitOutput", taskId=task.id, text="Hello.")
        judge_outputs()
        return fresh(task)

    monkeypatch.setattr(selection, "randbelow", lambda limit: limit - 1)
    decide(admin, outside, "threshold", threshold=50)
    for brief in USUAL:
        give(admin, done_by(worker, brief))
    decide(admin, outside, "start", share=100)
    drawn = done_by(worker)

    decide(admin, outside, "start", share=20)
    worker.text("submitOutput", taskId=drawn.id, text="Hello again.")
    judge_outputs()
    assert "Drawn at random" in fresh(drawn).state_note
    assert done_by(worker).is_unreviewed
    assert "little of this agent's work" in done_by(connect(url_for(outside, name="new"))).state_note


def test_scorecards_lead_with_repeated_corrections_and_changed_text(admin, workspace, boss):
    few = admin.create_workspace("Few")
    add_history(few, [0] * 9)
    add_history(workspace, [0] * 100 + [1] * 50)
    cards = {card["name"]: card for card in boss.data("getScorecards")["scorecards"]}
    changed = cards["Docs"]["textChanged"]
    assert [(changed[each]["rate"], changed[each]["sampleSize"]) for each in ("before", "latest")] == [
        (1, 50),
        (0, 50),
    ]
    assert cards["Docs"]["repeatedCorrections"]["latest"]["rate"] == cards["Docs"]["checks"]["caught"] == 0
    assert not cards["Few"]["textChanged"].get("latest")
    groups = boss.data("getLearningCurve", workspaceId=workspace.id)["textChanged"]
    assert [round(group["rate"], 1) for group in groups] == [1] * 6 + [0.7] + [0] * 3

    give(admin, admin.finished_task(few))
    [card] = boss.data("getScorecards", workspaceId=few.id)["scorecards"]
    assert card["textChanged"]["latest"]["sampleSize"] == 10


@pytest.mark.parametrize(("client", "is_refused"), [("claude-code", True), ("mcp", False)])
def test_only_a_model_is_told_to_try_again_by_a_refusal(admin, outside, connect, url_for, client, is_refused):
    no_apologies(outside)
    task, agent = admin.add_task(outside), connect(url_for(outside), client_name=client)

    result = agent.result("submitOutput", taskId=task.id, text=SORRY)

    assert result["content"][0]["text"].startswith("Try again.")
    assert (bool(result.get("isError")), fresh(task).state) == (is_refused, "running")
