"""Whatever people and the model do, in whatever order, the books balance."""

import random
from collections import Counter

import pytest

from reviews.jobs import judge_outputs
from reviews.judge.services import MAX_ATTEMPTS, MOST_SEND_BACKS
from reviews.models import Verdict
from tasks.models import Run, Task
from tests.model_server import Error, Reply
from tests.reviews.judge.scripted_judge import checks, is_review, skip_the_wait
from tests.team import learn, work
from workspaces.models import Workspace
from workspaces.needs.models import Need

pytestmark = pytest.mark.postgres

NEEDS = {"in_review": "review", "escalated": "escalation", "failed": "failure"}
REPLIES = [
    "An answer.",
    "Another.",
    "",
    Error(400),
    Error(503),
    Reply(tool_calls=[("ask_question", {"question": "?"})]),
]
REVIEWS = [
    *[checks(), checks("unmet", lesson="Do better.")] * 3,
    checks("unsure"),
    checks({"quote": "Invented."}),
    "Approved!",
    Error(503),
]


def answer(chance, body):
    reply = chance.choice(REVIEWS if is_review(body) else [*REPLIES, f"Answer {chance.random()}."])
    return reply(body) if callable(reply) else reply


def administer(chance, admin, workspace):
    admin.configure(workspace, review_policy=chance.choice(Workspace.ReviewPolicy.values))
    action, undoing = chance.choice([("pause", "resume"), ("archive", "restore")])
    admin.submit(f"/workspaces/{workspace.id}/{action}/")
    judge_outputs()
    check_books(workspace)
    admin.submit(f"/workspaces/{workspace.id}/{action}/", **{undoing: ""})


def act(chance, person, task):
    action = chance.choice(
        ["judge"] * 4
        + ["undo"] * 2
        + ["work"] * 3
        + ["review"] * 4
        + ["learn", "stop", "retry", "message", "administer"]
    )
    if action == "review":
        skip_the_wait()
        return judge_outputs()
    if action == "administer":
        return administer(chance, person, task.workspace)
    if action == "judge" and task.output_id:
        kind = chance.choice(Verdict.Kind.values)
        seen = chance.choice([task.output_id, task.output_id, *task.outputs.values_list("id", flat=True)])
        return person.judge(
            task,
            kind,
            output_id=seen,
            note=f"Note {chance.randrange(3)}.",
            edited_text="Edit." * (kind == "edit"),
            follow=True,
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
        if task.awaits_judge:
            assert task.state == "in_review"
            need = None
        assert list(Need.objects.filter(subject_id=task.id).values_list("kind", flat=True)) == [need] * bool(
            need
        )
        assert list(task.events.values_list("seq", flat=True)) == list(range(1, task.last_seq + 1))
        standing = Counter(task.verdicts.filter(undone_at=None).values_list("kind", flat=True))
        assert standing["approve"] + standing["edit"] + task.is_unreviewed == (task.state == "approved")
        assert standing["reject"] == (task.state == "rejected")
        automatic = Verdict.objects.automatic().filter(task=task)
        assert automatic.filter(kind="revise").count() <= MOST_SEND_BACKS
        assert not automatic.filter(kind="approve").exclude(output__assessment__outcome="passed").exists()
        if task.review == "person":
            assert not task.is_unreviewed
            assert not automatic.filter(kind="approve").exists()
    teaching = Verdict.objects.standing().deliberate().values("changes__item")
    assert not workspace.memory.active().exclude(pk__in=teaching.exclude(changes=None)).exists()


@pytest.mark.parametrize("policy", Workspace.ReviewPolicy.values)
def test_random_histories_keep_the_books(workspace, admin, model, policy):
    chance = random.Random(policy)
    model.default = lambda body: answer(chance, body)
    admin.configure(workspace, review_policy=policy)
    tasks = [admin.add_task(workspace, f"Task for {review}.") for review in Task.Review.values]
    for task, review in zip(tasks, Task.Review.values, strict=True):
        Task.objects.filter(pk=task.pk).update(review=review)

    work()

    for _ in range(60):
        response = act(chance, admin, Task.objects.get(pk=chance.choice(tasks).pk))

        assert response is None or response.status_code in (200, 409, 422)
        check_books(workspace)
    assert Verdict.objects.exists()

    for _ in range(MAX_ATTEMPTS):
        skip_the_wait()
        judge_outputs()
    check_books(workspace)
    assert not Task.objects.exclude(judge_at=None).exists()
