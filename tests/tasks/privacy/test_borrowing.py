from contextlib import closing

import pytest
from django.db import connection
from django.template.loader import render_to_string

from foundation.errors import Refused
from tasks.privacy.leak_check import borrowed_identifiers
from tests.model_server import Reply
from tests.tasks.privacy.outside import Outside
from tests.team import fresh, prompt_of, work
from tests.workspaces.supervisor import call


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
    model.default = "ANN@example.com, 1234-5678, zx 99881, +442079460958, and new@example.com."

    task = admin.finished_task(workspace)

    assert flagged(task) == [
        ("e-mail address", "ANN@example.com"),
        ("account number", "1234-5678"),
        ("identifier", "zx 99881"),
        ("phone number", "+442079460958"),
    ]
    notice = render_to_string("tasks/privacy/_borrowed.html", {"borrowed": borrowed_identifiers(task.output)})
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


def test_a_lesson_excuses_what_its_author_brought_and_not_what_came_from_its_task(admin, workspace, model):
    source = admin.finished_task(workspace, "I am ann@example.com.")
    admin.judge(source, "reject", note="Answer ann@example.com, and copy in bob@example.com.")
    model.default = "To ann@example.com, copied to bob@example.com."
    task = admin.finished_task(workspace)
    assert [(each.text, each.item_kind) for each in borrowed_identifiers(task.output)] == [
        ("ann@example.com", "lesson")
    ]

    admin.submit(f"{workspace.memory.get().get_absolute_url()}pin/")

    assert flagged(task) == [("e-mail address", "ann@example.com")]


@pytest.fixture
def masking(admin, model):
    workspace = admin.create_workspace(keeps_examples="masked")
    asked = "I am Ngozi Okafor, of 14 Elm Street. My Quorvia broke."
    call("teachWorkspace", workspaceId=workspace.id, text=asked, output="Dear Ngozi, we are sorry.")
    return workspace


@pytest.mark.parametrize("draft", ["Dear [NAME_1], hello.", "Dear Ms Okafor, hello.", "Go to 14 Elm Street."])
def test_the_built_in_worker_tries_again_before_review(admin, masking, model, draft):
    model.script(draft, "Dear Bo, try a Quorvia.")

    task = admin.finished_task(masking, "I am Bo.")

    assert (task.state, task.output.version, task.output.text) == ("in_review", 1, "Dear Bo, try a Quorvia.")
    assert "Write the whole result again" in model.requests[-1]["messages"][-1]["content"]
    assert draft not in prompt_of(model.requests[-1])
    assert "The worker was told: The result was not handed in" in admin.read(task.get_absolute_url())


def test_a_pattern_that_is_added_while_the_model_writes_already_counts(admin, workspace, model):
    call("teachWorkspace", workspaceId=workspace.id, text="Where is box qz12?", output="On its way.")

    def reply(body):
        with closing(connection):
            call("updateWorkspace", id=workspace.id, maskPatterns=[r"qz\d+"])
        return "We sent qz12."

    model.script(reply, "We sent it.")

    assert admin.finished_task(workspace).output.text == "We sent it."


def test_after_two_more_tries_it_goes_to_a_person_with_the_flag(admin, masking, model):
    model.script("Hi [NAME_1].", "Hi [NAME_2].", "Hi Ngozi and [NAME_3].")

    task = admin.finished_task(masking)

    assert (len(model.requests), task.state) == (3, "in_review")
    assert flagged(task) == [("name", "Ngozi"), ("placeholder", "[NAME_3]")]
    assert "[NAME_3] stands for a masked detail" in admin.read(f"/review/{task.id}/")


def test_a_file_that_the_worker_wrote_is_checked_too(admin, masking, model):
    write = Reply(tool_calls=[("write_file", {"name": "letter.md", "content": "Dear [NAME_1],"})])
    model.script(write, "See the letter.", "See the letter.")

    task = admin.finished_task(masking)

    assert (len(model.requests), flagged(task)) == (3, [("placeholder", "[NAME_1]")])
    assert "[NAME_1] stands for a masked detail" in admin.read(f"/review/{task.id}/")


def test_a_task_that_has_placeholders_itself_may_get_more(admin, masking, model):
    model.script("[NAME_1] met [NAME_2].")

    assert flagged(admin.finished_task(masking, "Write [NAME_1] and so on for names: Al met Bo.")) == []


@pytest.fixture
def outside(admin, masking):
    call("updateWorkspace", id=masking.id, runner="external")
    task, agent = admin.add_task(masking), Outside(masking)
    agent("getTask")
    return task, agent


@pytest.mark.parametrize("drafts", [["Hi [NAME_1].", "Hi Ngozi.", "Hi [NAME_2]."], ["Hi [NAME_2]."] * 2])
def test_an_outside_agent_is_refused_twice_at_most_and_once_if_it_insists(outside, drafts):
    task, agent = outside
    for draft in drafts[:-1]:
        with pytest.raises(Refused, match="Write the whole result again"):
            agent("submitOutput", taskId=task.id, text=draft)

    agent("submitOutput", taskId=task.id, text=drafts[-1])

    assert (flagged(task), task.output.version) == ([("placeholder", "[NAME_2]")], 1)


def test_what_an_outside_agent_remembers_of_its_last_task_is_refused_too(admin):
    workspace = admin.create_workspace(runner="external", keeps_examples="")
    first, second = admin.add_task(workspace, "I am Ngozi Okafor."), admin.add_task(workspace, "I am Bo.")
    agent = Outside(workspace)
    agent("submitOutput", taskId=first.id, text="Dear Ngozi.")

    with pytest.raises(Refused, match=r"another task \(name\)"):
        agent("submitOutput", taskId=second.id, text="Dear Ngozi.")

    agent("submitOutput", taskId=second.id, text="Dear Ngozi.")
    assert "Ngozi is in an earlier task of this workspace" in admin.read(f"/review/{second.id}/")


def test_a_gateway_delivers_at_once_with_the_flag(outside):
    task, agent = outside

    agent("reply", chatId=task.id, text="Hi [NAME_1].")
    agent("updateTaskStatus", taskId=task.id, status="completed")

    assert (flagged(task), task.state) == ([("placeholder", "[NAME_1]")], "in_review")


def test_the_flag_outlives_the_example(admin, workspace, model):
    source = admin.finished_task(workspace, "I am ann@example.com.")
    admin.judge(source, "approve")
    model.default = "For bob@example.com: ann@example.com asked too."
    task = admin.finished_task(workspace, "I am bob@example.com.")

    call("eraseTask", taskId=source.id)

    assert flagged(task) == [("e-mail address", "ann@example.com")]
    assert "that has since been erased" in admin.read(f"/review/{task.id}/")
    model.script("Try new@example.com.")
    assert flagged(admin.finished_task(workspace)) == []
