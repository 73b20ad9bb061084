"""What people said to a task reaches whichever worker does it in the end."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from supervision.models import Redirect
from supervision.plans.models import Piece
from tests.model_server import Reply
from tests.supervision.proposals.teams import BILLING, INVOICES, decide, draft, merge
from tests.supervision.requests import requester
from tests.team import fresh, prompt_of, work

CORRECTION = "It is 50, not 5000."


@pytest.fixture
def other(admin):
    return admin.create_workspace("Billing", BILLING)


def move(person, task, to):
    person.submit(f"/tasks/{task.id}/move/", workspace_id=to.id)
    return Redirect.objects.get(source=task).target


@pytest.mark.parametrize("change", ["move", "merge", "merge and undo", "split", "redirect"])
def test_a_message_and_its_file_follow_a_queued_task(admin, workspace, other, model, change):
    task = admin.add_task(workspace, INVOICES[0], attachments=SimpleUploadedFile("a.txt", b"Order 17"))
    admin.submit(f"/tasks/{task.id}/", message=CORRECTION, attachments=SimpleUploadedFile("b.txt", b"Bill 4"))
    if change == "move":
        move(admin, task, other)
    elif change.startswith("merge"):
        proposal = merge(admin, workspace, other)
        if change.endswith("undo"):
            decide(admin, proposal, "undo")
    else:
        decide(admin, draft(admin, change, workspace, other, about=INVOICES[0]), "accept")

    work()

    assert fresh(task).state == "redirected"
    prompt = prompt_of(model.requests[-1])
    assert [prompt.count(text) for text in ("Order 17", CORRECTION, "Bill 4")] == [1, 1, 1]


def test_answers_and_standing_notes_follow_through_two_moves_but_no_output(admin, workspace, other, model):
    asks = Reply(tool_calls=[("ask_question", {"question": "Euros or pounds?"})])
    model.script(asks, "First secret draft.", "Second secret draft.")
    task = admin.finished_task(workspace)
    admin.submit(f"/tasks/{task.id}/", message="The second.")
    work()
    admin.judge(task, "revise", note="Taken back.", this_task_only="on")
    admin.submit(f"/tasks/{task.id}/", message=CORRECTION)
    admin.undo(task)
    admin.judge(task, "revise", note="Name no bank.", this_task_only="on")
    work()
    assert CORRECTION in prompt_of(model.requests[-1])

    moved = move(admin, move(admin, task, other), workspace)
    work()

    prompt = prompt_of(model.requests[-1])
    places = [prompt.index(text) for text in ("Euros or pounds?", "The second.", CORRECTION, "Name no bank.")]
    assert places == sorted(places)
    assert "secret draft" not in prompt
    assert "Taken back." not in prompt
    assert set(moved.events.filter(kind="message").values_list("by_name", flat=True)) == {admin.user.username}


@pytest.mark.parametrize("way", ["reassign", "retry", "choose"])
def test_a_piece_that_is_started_afresh_gets_what_was_said_to_the_last(admin, workspace, other, model, way):
    request = requester.ask(admin, "Count the geese.", planning="never")
    if not Piece.objects.exists():
        requester.act(admin, f"/requests/{request.id}/choose/", workspace_id=workspace.id)
    piece = Piece.objects.get()
    admin.judge(piece.task, "revise", note="Name no bank.", this_task_only="on")
    admin.submit(f"/tasks/{piece.task_id}/", message=CORRECTION)
    requester.settle()
    admin.judge(piece.task, "reject", note="Still too long.", this_task_only="on")
    requester.settle()
    if way == "choose":
        admin.submit(f"/requests/{request.id}/none-fits/")

    path = f"/requests/{request.id}/choose/" if way == "choose" else f"/pieces/{piece.id}/{way}/"
    requester.act(admin, path, workspace_id=other.id)

    assert Piece.objects.get(replaced_at=None).task != piece.task
    prompt = prompt_of(requester.calls(model, "work")[-1])
    assert [prompt.count(text) for text in ("Name no bank.", CORRECTION, "Still too long.")] == [1, 1, 1]


def test_messages_follow_through_two_new_plans_to_the_new_steps_only(admin, model):
    admin.create_workspace("Writing")
    first = requester.plan(requester.step(1, "Refund", for_each=["Ann", "Bob"]), requester.step(2, "Aside"))
    request = requester.start(admin, model, first)
    for piece in requester.pieces_of(request, "Refund"):
        admin.judge(piece.task, "revise", note="Check the sum.", this_task_only="on")
        file = SimpleUploadedFile("bill.txt", f"Bill of {piece.item}".encode())
        admin.submit(f"/tasks/{piece.task_id}/", message=f"{piece.item} gets 50, not 5000.", attachments=file)
    requester.settle()

    def replace(title, step):
        requester.judge(admin, request, title, "reject", note="No.", this_task_only="on")
        model.script(requester.plan(step))
        requester.act(admin, f"/requests/{request.id}/replan/")
        requester.act(admin, f"/requests/{request.id}/approve/")

    def counts_in(piece):
        prompt = prompt_of(next(body for body in model.requests[::-1] if piece in requester.task_in(body)))
        return [prompt.count(text) for text in ("Ann gets 50", "Bill of Ann", "Bob gets 50", "Bill of Bob")]

    replace("Refund", requester.step(2, "Pay", for_each=["Ann", "Cy"]))
    assert counts_in("Do Pay.\n\n## The item to work on\n\nAnn") == [1, 1, 0, 0]
    assert counts_in("Do Pay.\n\n## The item to work on\n\nCy") == [0, 0, 0, 0]

    replace("Pay", requester.step(2, "Transfer"))
    assert counts_in("Do Transfer.") == [1, 1, 1, 1]

    requester.judge(admin, request, "Aside", "reject", note="Again.", this_task_only="on")
    requester.act(admin, f"/pieces/{requester.piece_of(request, 'Aside').id}/retry/")
    assert counts_in("Do Aside.") == [0, 0, 0, 0]
