"""An output is approved only in the shape that its workspace has now."""

import json

import pytest

from reviews.jobs import judge_outputs
from tests.agentrq.api.client import Caller
from tests.reviews.judge.scripted_judge import needs_review
from tests.supervision.requests import requester
from tests.team import fresh, text_of, work
from tests.workspaces.supervisor import call

CHOICES = {"shape_kind": "choice", "choices": "billing\nsales"}


def schema_with(name):
    return {"shape_kind": "json", "schema": json.dumps({"type": "object", "required": [name]})}


@pytest.mark.parametrize(
    ("old", "output", "new", "edit"),
    [
        (CHOICES, "billing", CHOICES | {"choices": "payments\nsales"}, "payments"),
        (CHOICES, "billing", CHOICES | {"choices": "Billing\nsales"}, "Billing"),
        ({}, "It is about billing.", CHOICES, "billing"),
        (schema_with("a"), '{"a": 1}', schema_with("b"), '{"b": 1}'),
    ],
)
def test_an_output_of_an_earlier_shape_must_be_corrected(admin, model, old, output, new, edit):
    workspace = admin.create_workspace(**old)
    model.script(output)
    task = admin.finished_task(workspace)
    admin.configure(workspace, **new)

    assert "The shape has changed since this was written" in admin.read(f"/review/{task.id}/")
    assert 'data-key="a" disabled' in admin.get(f"/review/{task.id}/").text
    assert "does not have the workspace's output shape" in text_of(admin.judge(task, "approve", follow=True))
    assert Caller().refusal("POST", "/verdicts", {"outputId": task.output_id, "kind": "approve"})[0] == 409
    call("reviewTasks", verdict="approve", outputs=[{"taskId": task.id, "version": 1}])
    assert fresh(task).state == "in_review"
    admin.judge(task, "edit", edited_text=edit)
    assert fresh(task).state == "approved"


def test_an_output_that_still_fits_is_approved(admin, model):
    workspace = admin.create_workspace(**CHOICES)
    model.script("billing")
    task = admin.finished_task(workspace)
    admin.configure(workspace, **CHOICES | {"choices": "billing\nother"})

    admin.judge(task, "approve")

    assert fresh(task).state == "approved"


def test_the_judge_leaves_it_to_a_person(admin, model):
    workspace = admin.create_workspace(review_policy="supervisor", **CHOICES)
    model.script("billing")
    task = admin.finished_task(workspace)
    admin.configure(workspace, review_policy="supervisor", **CHOICES | {"choices": "payments\nsales"})

    judge_outputs()

    assert (needs_review(task), "shape has changed" in fresh(task).state_note) == (True, True)


def test_an_output_of_an_earlier_shape_does_not_pass_unreviewed(admin, model):
    workspace = admin.create_workspace(**CHOICES)
    request = requester.propose(admin, model, requester.plan(requester.step(1, "Tag", workspace.name)))
    requester.edit(admin, request, "Tag", review="unattended")
    admin.submit(f"/requests/{request.id}/approve/")
    model.script("billing")
    work()
    admin.configure(workspace, **CHOICES | {"choices": "payments\nsales"})

    requester.settle()

    task = requester.piece_of(request, "Tag").task
    assert (needs_review(task), "shape has changed" in task.state_note) == (True, True)
