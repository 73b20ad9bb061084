"""Whatever people and the model do, in whatever order, the books balance."""

import random
from collections import Counter

import pytest

from reviews.models import Verdict
from tasks.models import Run, Task
from tests.model_server import Error, Reply
from tests.team import learn, work
from workspaces.models import Need

NEEDS = {"in_review": "review", "escalated": "escalation", "failed": "failure"}
REPLIES = [
    "An answer.",
    "Another.",
    "",
    Error(400),
    Error(503),
    Reply(tool_calls=[("ask_question", {"question": "?"})]),
]


def act(chance, person, task):
    action = chance.choice(
        ["judge"] * 4 + ["undo"] * 2 + ["work"] * 3 + ["learn", "stop", "retry", "message"]
    )
    if action == "judge" and task.output_id:
        kind = chance.choice(Verdict.Kind.values)
        seen = chance.choice([task.output_id, task.output_id, *task.outputs.values_list("id", flat=True)])
        return person.judge(
            task, kind, output_id=seen, note=f"Note {chance.randrange(3)}.", edited_text="Edit."
        )
    if action == "undo" and (verdicts := list(task.verdicts.order_by("seq"))):
        return person.post(f"/verdicts/{chance.choice(verdicts[-2:]).id}/undo/")
    if action in ("stop", "retry"):
        return person.post(f"/tasks/{task.id}/{action}/")
    if action == "message":
        return person.post(f"/tasks/{task.id}/", message="More.")
    return learn() if action == "learn" else work()


def check_books(workspace):
    assert not Run.objects.live().exists()
    for task in Task.objects.all():
        need = "question" if task.awaits_answer else NEEDS.get(task.state)
        assert list(Need.objects.filter(subject_id=task.id).values_list("kind", flat=True)) == [need] * bool(
            need
        )
        assert list(task.events.values_list("seq", flat=True)) == list(range(1, task.last_seq + 1))
        standing = Counter(task.verdicts.filter(undone_at=None).values_list("kind", flat=True))
        assert standing["approve"] + standing["edit"] == (task.state == "approved")
        assert standing["reject"] == (task.state == "rejected")
    teaching = Verdict.objects.standing().values("changes__item")
    assert not workspace.memory.active().exclude(pk__in=teaching.exclude(changes=None)).exists()


@pytest.mark.parametrize("seed", range(4))
def test_random_histories_keep_the_books(workspace, admin, model, seed):
    chance = random.Random(seed)
    model.default = lambda body: chance.choice(REPLIES)
    tasks = [admin.add_task(workspace, f"Task {number}.") for number in range(3)]

    for _ in range(70):
        response = act(chance, admin, Task.objects.get(pk=chance.choice(tasks).pk))

        assert response is None or response.status_code in (200, 409, 422)
        check_books(workspace)
    assert Verdict.objects.exists()
