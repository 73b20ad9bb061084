"""The planner's choices are calibrated like the router's."""

from supervision.routing.models import Guess
from tests.supervision.requests.requester import MISSIONS, by_goal, judge, plan, propose, start, step

STEPS = plan(step(1, "A", "Legal"), step(2, "B", "Legal"), step(3, "C", "Legal"))


def test_confidence_in_the_planner_falls_when_its_choices_prove_wrong(admin, model):
    model.default = by_goal
    for name, mission in MISSIONS.items():
        admin.create_workspace(name, mission)
    first = start(admin, model, STEPS)

    for title in "ABC":
        judge(admin, first, title, "reject", note="Not a legal matter.", wrong_worker="on")
    second = propose(admin, model, plan(step(1, "Something new", "Writing")))

    assert list(Guess.objects.order_by("id").values_list("was_right", flat=True)) == [False] * 3 + [None]
    assert second.steps.get().confidence < first.steps.first().confidence - 0.2
