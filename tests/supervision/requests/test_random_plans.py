"""Whatever the plan, the verdicts and the failures, a request ends or is in "Needs you"."""

import json
import random

import pytest

from supervision.plans.models import Piece
from supervision.plans.progress import Plan
from tasks.models import Task
from tests.model_server import Error, Reply
from tests.supervision.requests.requester import MISSIONS, ask, finish, plan, purpose_of, settle, step
from tests.team import fresh
from workspaces.members.services import actor_for
from workspaces.memory.models import MemoryItem
from workspaces.needs.models import Need

OUTPUTS = [
    *["- One\n- Two", "Done."] * 4,
    "",
    Error(400),
    Reply(tool_calls=[("ask_question", {"question": "?"})]),
]
QUESTION = json.dumps({"question": "Which?", "choices": ["This", "That"], "steps": []})
OPEN = ("queued", "running", "waiting", "failed", "in_review", "escalated")


def random_plan(chance):
    def random_step(number):
        earlier = range(1, number + (chance.random() < 0.05))
        return step(
            number,
            f"Step {chance.randrange(10**6)}",
            chance.choice([*MISSIONS] * 5 + ["(none fits)", "Nowhere"]),
            specialist_role="Helper",
            needs_person=chance.random() < 0.3,
            in_answer=chance.random() < 0.2,
            after=[each for each in earlier if chance.random() < 0.4],
            **chance.choice([{}] * 4 + [{"for_each": ["a", "b"]}, {"for_each_item_of_step": number - 1}]),
        )

    first = chance.choice([1, 1, 1, 3])
    return plan(*map(random_step, range(first, first + chance.randint(1, 5))))


def random_reply(chance, body):
    if purpose_of(body) != "planning":
        return chance.choice(OUTPUTS)
    return QUESTION if chance.random() < 0.2 else random_plan(chance)


def random_post(chance, request, workspace_ids):
    steps, pieces = list(request.steps.filter(dropped_at=None)), list(Piece.objects.order_by("created_at"))
    anyone, note = chance.choice(workspace_ids), {"note": "Again."}
    posts = [(f"/requests/{request.id}/approve/", {})] * 4
    if request.state == "asking":
        posts += [(f"/requests/{request.id}/question/", {"answer": "This"})] * 4
    ticked = {"piece": [piece.id for piece in pieces[-3:] if chance.random() < 0.5], "redo": ""}
    way = chance.choice([{}, {"more_steps": ""}, {"drop": ""}, ticked])
    posts.append((f"/requests/{request.id}/send-back/", note | way))
    if chance.random() < 0.4:
        posts.append((f"/requests/{request.id}/{chance.choice(['replan', 'replan', 'keep-plan'])}/", note))
    for each in chance.sample(steps, min(len(steps), 1)):
        review = chance.choice(["usual", "unattended", "if_needed"])
        after = [other.id for other in steps if other != each and chance.random() < 0.3]
        posts.append(
            (f"/steps/{each.id}/", {"goal": "Do X.", "workspace": anyone, "review": review, "after": after})
        )
        posts.append(
            (f"/steps/{each.id}/{chance.choice(['skip', 'remove'])}/", chance.choice([{}, {"restore": ""}]))
        )
        posts.append((f"/steps/{each.id}/mark/", chance.choice([{}, {"out": ""}])))
    for piece in chance.sample(pieces[-8:], min(len(pieces), 2)):
        verb, task = chance.choice(["retry", "reassign", "skip", "revise"]), piece.task
        posts.append((f"/pieces/{piece.id}/{verb}/", note | {"workspace_id": anyone}))
        posts.append(
            (
                f"/tasks/{task.id}/{chance.choice(['stop/', 'retry/', 'move/', ''])}",
                {"message": "So.", "workspace_id": anyone},
            )
        )
        posts += [(f"/verdicts/{verdict.id}/undo/", {}) for verdict in task.verdicts.all()[:1]]
    for task in Task.objects.filter(state__in=("in_review", "escalated")).order_by("created_at")[:3]:
        kind = chance.choice(["approve"] * 5 + ["revise", "reject", "escalate"])
        posts += [(f"/review/{task.id}/", note | {"kind": kind, "output_id": task.output_id})] * 3
    return chance.choice(posts)


def check(request, admin):
    assert fresh(request).is_over or Need.objects.visible_to(actor_for(admin.user)).exists()
    unreplaced = Piece.objects.filter(replaced_at=None).select_related("task", "step")
    current = list(unreplaced.filter(step__dropped_at=None))
    assert fresh(request).earlier_plan or len(current) == len(unreplaced)
    unreviewed = Task.objects.filter(is_unreviewed=True)
    unwanted = Piece.objects.filter(task__state__in=OPEN).exclude(replaced_at=None, is_skipped=False)
    assert not unwanted.exclude(task__events__kind="undo").exists()
    assert not MemoryItem.objects.examples().active().filter(source_task_id__in=unreviewed.values("id"))
    now = Plan(fresh(request))
    assert bool(now.deliverable) == bool(now)
    if now.request.state == "accepted":
        assert not any(piece.task.is_unreviewed for piece in now.answer_pieces)
    for piece in current:
        ground = [p for p in current if p.step_id in piece.step.after and not p.is_skipped]
        assert {each.task.state for each in ground} <= {"approved"}
        assert piece.built_on == sorted(each.task.output_id for each in ground)


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 8))])
def test_a_request_always_ends_or_needs_a_person(team, admin, model, seed):
    chance = random.Random(seed)
    model.default = lambda body: random_reply(chance, body)
    if seed % 2:
        model.script(QUESTION)
    request = ask(admin, planning="always")

    for _ in range(30):
        for _ in range(chance.choice([1, 1, 2])):
            path, fields = random_post(chance, fresh(request), [each.id for each in team.values()])
            assert admin.client.post(path, fields).status_code in (302, 404, 409, 422), path
        settle()
        check(request, admin)

    assert admin.get(request.get_absolute_url()).status_code == 200
    model.default = "Done."
    admin.post(f"/requests/{request.id}/steps/new/", goal="Do X.", workspace=team["Legal"].id)
    for each in request.steps.filter(dropped_at=None)[::-1][1:]:
        admin.post(f"/steps/{each.id}/skip/")
    admin.post(f"/requests/{request.id}/approve/")
    settle()
    finish(admin, request)
    admin.submit(f"/requests/{request.id}/accept/")
    assert (fresh(request).state, Need.objects.count()) == ("accepted", 0)
