"""The whole loop on the real 1.7B model, whose words differ from run to run."""

import pytest

from foundation.llm.local import SMALL, server
from foundation.llm.models import ChatModel
from tests.real_models import small_model
from tests.supervision.requests.requester import ask, settle
from tests.team import fresh, learn, lessons_of

pytestmark = [pytest.mark.standalone, pytest.mark.slow]

NOTE = 'Always end with the words "Yours, the Harbour Team".'


@pytest.fixture
def welcomes(admin, settings, tmp_path):
    settings.DATA_DIR = tmp_path
    (tmp_path / "models").symlink_to(small_model().parent)
    admin.submit("/welcome/", local_name=SMALL.name)
    settle()
    yield admin.create_workspace("Welcomes", "Welcome new customers, in one short sentence.")
    server.stop_all()


def task_for(admin, workspace, text):
    """A small model may leave the choice of worker to a person."""
    request = ask(admin, text, planning="never")
    if request.state == "unrouted":
        admin.submit(f"/requests/{request.id}/choose/", workspace_id=workspace.id)
        settle()
    return request.steps.get().pieces.get().task


def last_prompt(admin, task):
    return admin.read(f"/tasks/{task.id}/prompts/{task.events.filter(kind='prompt').last().seq}/")


def test_a_request_goes_to_review_is_revised_and_teaches_the_next_task(admin, welcomes):
    assert ChatModel.objects.get().state == "ready"
    assert SMALL.label in admin.read("/settings/models/")
    assert "cannot use tools" in admin.read("/settings/models/")

    first = task_for(admin, welcomes, "Welcome our new customer Ada in one sentence.")
    assert (first.state, first.output.version) == ("in_review", 1)

    admin.judge(first, "revise", note=NOTE)
    learn()
    settle()
    assert (fresh(first).state, first.output.version) == ("in_review", 2)
    assert NOTE in last_prompt(admin, first)
    admin.judge(first, "approve")
    learn()

    second = task_for(admin, welcomes, "Welcome our new customer Bruno in one sentence.")
    (lesson,) = lessons_of(welcomes)
    print(f"outputs: {[each.text for each in first.outputs.all()]}, {second.output.text!r}\nlesson: {lesson}")
    prompt = last_prompt(admin, second)
    assert second.state == "in_review"
    assert " ".join(lesson.split()) in prompt
    assert " ".join(first.output.text.split()) in prompt
