import pytest
from django.template.loader import render_to_string

from reviews.borrowing import borrowed_identifiers
from tests.privacy.outside import Outside
from tests.team import fresh, work
from tests.workspaces.supervising import call


def remember(workspace):
    task = "I am ann@example.com, account 12345678, order ZX-99881."
    call("teachWorkspace", workspaceId=workspace.id, text=task, output="We will ring 020 7946 0958.")


def flagged(task):
    return [(each.kind, each.text) for each in borrowed_identifiers(fresh(task).output)]


def test_what_is_in_an_example_and_the_output_but_not_the_task_is_flagged_however_written(
    admin, workspace, model
):
    admin.configure(workspace, mask_patterns=r"ZX-\d+")
    remember(workspace)
    model.script("ANN@example.com, 1234-5678, zx 99881, +442079460958, and new@example.com.")

    task = admin.finished_task(workspace)

    assert flagged(task) == [
        ("e-mail address", "ANN@example.com"),
        ("account number", "1234-5678"),
        ("identifier", "zx 99881"),
        ("phone number", "+442079460958"),
    ]
    notice = render_to_string("privacy/_borrowed.html", {"borrowed": borrowed_identifiers(task.output)})
    assert workspace.memory.get().get_absolute_url() in notice


def test_what_the_brief_criteria_messages_and_mission_give_is_not_flagged(admin, model):
    workspace = admin.create_workspace(mission="Sign as help@example.com.")
    output = "ann@example.com, account 12345678, 020 7946 0958, help@example.com"
    call("teachWorkspace", workspaceId=workspace.id, text="Help me.", output=output)
    task = admin.add_task(workspace, "Ring +44 20 7946 0958.", criteria="Names 1234 5678.")
    admin.create(task.get_absolute_url(), message="I am Ann@example.com.")
    model.script(output)

    work()

    assert flagged(task) == []


def test_a_note_that_names_the_stray_address_does_not_excuse_it(admin, workspace, model):
    remember(workspace)
    model.default = "Hello ann@example.com and bob@example.com."
    task = admin.finished_task(workspace)

    admin.judge(task, "revise", note="This is for bob@example.com, not ann@example.com.")
    work()

    assert (fresh(task).output.version, flagged(task)) == (2, [("e-mail address", "ann@example.com")])


def test_a_lessons_identifier_is_flagged_unless_the_lesson_is_pinned(admin, workspace, model):
    lesson = admin.teach(workspace, "Copy in bob@example.com.")
    model.script("Copied to bob@example.com.")
    task = admin.finished_task(workspace)
    assert [each.item_kind for each in borrowed_identifiers(task.output)] == ["lesson"]

    admin.submit(f"{lesson.get_absolute_url()}pin/")

    assert flagged(task) == []


def test_a_copied_placeholder_is_flagged_also_for_an_outside_agent(admin, model):
    workspace = admin.create_workspace(runner="external", keeps_examples="masked")
    remember(workspace)
    task, agent = admin.add_task(workspace), Outside(workspace)

    agent("getTask")
    agent("submitOutput", taskId=task.id, text="We will ring [PHONE_1] or [PHONE_2].")

    assert flagged(task) == [("placeholder", "[PHONE_1]"), ("placeholder", "[PHONE_2]")]


@pytest.mark.parametrize("way", ["mask", "erase"])
def test_the_flag_outlives_the_example(admin, workspace, model, way):
    source = admin.finished_task(workspace, "I am ann@example.com.")
    admin.judge(source, "approve")
    model.script("For bob@example.com: ann@example.com asked too.")
    task = admin.finished_task(workspace, "I am bob@example.com.")

    if way == "mask":
        admin.configure(workspace, keeps_examples="masked")
    else:
        call("eraseTask", taskId=source.id)

    assert flagged(task) == [("e-mail address", "ann@example.com")]
    assert "that has since been masked or erased" in admin.read(f"/review/{task.id}/")
    model.script("Try new@example.com.")
    assert flagged(admin.finished_task(workspace)) == []
