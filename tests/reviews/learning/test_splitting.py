"""Splitting a lesson that makes several points."""

import pytest

from foundation.accounts.actors import COMMAND_LINE
from tests.forms import Form
from tests.integrations.erasure.traces import erase
from tests.reviews.learning.notes import given, in_review
from tests.team import Person, fresh, lessons_of, text_of
from tests.workspaces.supervisor import call
from workspaces.memory.services import add_lesson, set_standing_note

PARTS = ["Never say kindly.", "Do not use bullet points."]
FUSED = " ".join(PARTS)


def fused_by_verdict(admin, workspace, kind="reject", **fields):
    """A verdict that taught its whole note as one lesson, as release 0.1.0 did."""
    task = fields.pop("task", None) or in_review(workspace)
    admin.judge(task, kind, note=FUSED, this_task_only="on", **fields)
    change = add_lesson(workspace, FUSED, by=COMMAND_LINE, task_id=task.id)
    task.verdicts.get().changes.add(change)
    return task, change.item


def split(person, item, **changes):
    return Form.on(person, item.get_absolute_url(), "part").save(**changes)


def test_the_parts_take_the_lessons_place_and_pin_until_that_is_undone(admin, workspace):
    _, item, _ = (admin.teach(workspace, text) for text in ("Be first.", FUSED, "Be last."))
    admin.submit(f"/memory/{item.id}/pin/")

    Form.on(admin, f"/workspaces/{workspace.id}/memory/", "part").save(part_when=["", "refunds"])

    assert lessons_of(workspace) == ["Be first.", *PARTS, "Be last."]
    parts = workspace.memory.active().filter(is_pinned=True).as_taught()
    assert [(each.source, each.current.when) for each in parts] == [
        ("instruction", ""),
        ("instruction", "refunds"),
    ]
    admin.submit(f"/memory/{item.id}/changes/{item.changes.last().id}/undo/")
    assert lessons_of(workspace) == ["Be first.", FUSED, "Be last."]
    split(admin, item)
    admin.submit(f"/memory/{item.id}/retire/", restore="")
    assert lessons_of(workspace) == ["Be first.", FUSED, "Be last."]


def test_its_check_goes_to_the_part_that_it_is_about(admin, workspace):
    check = {"kind": "form", "form": "bullets", "present": False}
    call("teachWorkspace", workspaceId=workspace.id, text=FUSED, check=check)

    split(admin, workspace.memory.get())

    terms = [each.current.terms for each in workspace.memory.active().as_taught()]
    assert terms == ["", "Check: Has no bullet points"]


def test_the_parts_get_the_checks_that_the_verdicts_edit_bears_out(admin, workspace, model):
    model.default = "Kindly do this:\n- wait\n- call us"
    task = admin.finished_task(workspace)
    _, item = fused_by_verdict(admin, workspace, "edit", task=task, edited_text="Please wait, then call us.")

    split(admin, item)

    checks = [str(each.current.lesson_check) for each in workspace.memory.lessons().active().as_taught()]
    assert checks == ["Never says “kindly”", "Has no bullet points"]


def test_no_part_gets_a_check_with_a_customers_details(admin, workspace, model):
    model.default = "Kindly wait."
    task = admin.finished_task(workspace, "Write to olga.berg@example.com.")
    _, item = fused_by_verdict(admin, workspace, "edit", task=task, edited_text="See olga.berg@example.com.")

    split(admin, item, part=[PARTS[0], 'Always say "olga.berg@example.com".'])

    assert workspace.memory.active().checked().get().current.text == PARTS[0]


@pytest.mark.parametrize("ending", ["undo", "erase"])
def test_what_ends_the_verdict_reaches_the_parts(admin, workspace, ending):
    task, item = fused_by_verdict(admin, workspace)
    split(admin, item)
    assert given(workspace) == PARTS

    admin.undo(task) if ending == "undo" else erase(admin, task)

    assert given(workspace) == []
    admin.post(f"/memory/{item.id}/changes/{item.changes.get(action='split').id}/undo/")
    assert given(workspace) == []


def test_the_offer_is_not_made_again_nor_for_the_standing_note(admin, workspace):
    item = admin.teach(workspace, FUSED)
    set_standing_note(workspace, f"{FUSED} Be brief.", by=COMMAND_LINE)

    split(admin, item, keep="")

    assert "Split it" not in admin.read(f"/workspaces/{workspace.id}/memory/")
    assert fresh(item).is_active


def test_a_split_that_is_stale_single_or_unapproved_changes_nothing(admin, workspace):
    item = admin.teach(workspace, FUSED)
    form = Form.on(admin, item.get_absolute_url(), "part")

    assert "A split needs 2" in text_of(form.send(part=[PARTS[0], " "]))
    call("updateLesson", lessonId=item.id, when="refunds")
    assert "since you saw it" in text_of(form.send())
    admin.configure(workspace, lessons_need_approval="on")
    assert Person("rita", "reviewer").post(form.path, part=PARTS).status_code == 403
    assert lessons_of(workspace) == [FUSED]
