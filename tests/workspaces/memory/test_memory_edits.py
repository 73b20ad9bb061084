"""Two people edit one lesson, example or proposal, and one saves without a change."""

import pytest

from foundation.errors import Refused
from supervision.plans.models import BriefLesson
from tests.forms import Form
from tests.reviews.learning.notes import noted
from tests.supervision.proposals.teams import draft
from tests.team import fresh, lessons_of, text_of
from tests.workspaces.supervisor import call

BRIEFS = "/settings/briefs/"


@pytest.mark.parametrize("place", ["its page", "after the verdict", "example", "briefs", "proposal"])
def test_the_second_save_is_refused_and_keeps_its_text(admin, workspace, place):
    noted(admin, workspace, "Be brief.")
    item, field, number = workspace.memory.get(), "lesson", 0
    path, stored = item.get_absolute_url(), lambda: fresh(item).current.text
    if place == "after the verdict":
        path = "/"
    elif place == "example":
        admin.submit(f"/workspaces/{workspace.id}/memory/?kind=example", task="Greet.", output="Hello.")
        item = workspace.memory.examples().get()
        path, field = item.get_absolute_url(), "task"
    elif place == "briefs":
        admin.submit(BRIEFS, lesson="Be brief.")
        path, number, stored = BRIEFS, 1, lambda: BriefLesson.objects.get().text
    elif place == "proposal":
        proposal = draft(admin, "merge", workspace, admin.create_workspace("Other"))
        path, field = f"{proposal.get_absolute_url()}edit/", "revised_mission"
        stored = lambda: fresh(proposal).revised_mission  # noqa: E731
    first, second = (Form.on(admin, path, field, number) for _ in range(2))
    first.save(**{field: "The first change."})

    refused = second.send(**{field: "The second change."})

    assert stored() == "The first change."
    assert "is now “The first change.”" in text_of(refused)
    again = Form(admin, refused, field, number=0)
    assert again.values[field] == ["The second change."]
    again.save()
    assert stored() == "The second change."


def test_a_tool_that_names_an_old_version_changes_nothing(admin, workspace):
    item = admin.teach(workspace, "Be brief.")
    on_briefs = call("setBriefLesson", text="Say for whom.")
    call("updateLesson", lessonId=item.id, text="Be kind.", versionId=item.current_id)
    call("setBriefLesson", lessonId=on_briefs["id"], text="Say when.", version=on_briefs["version"])

    for name, arguments in [
        ("updateLesson", {"lessonId": item.id, "text": "Be rude.", "versionId": item.current_id}),
        ("undoRewording", {"lessonId": item.id, "versionId": item.current_id}),
        ("setBriefLesson", {"lessonId": on_briefs["id"], "text": "No.", "version": on_briefs["version"]}),
    ]:
        with pytest.raises(Refused, match="reworded since"):
            call(name, **arguments)

    assert (lessons_of(workspace), BriefLesson.objects.get().text) == (["Be kind."], "Say when.")


def test_saving_a_lesson_or_an_example_unchanged_changes_nothing(admin, workspace, model):
    model.default = "Hello,\nAnn."
    admin.judge(admin.finished_task(workspace), "approve", note="Be brief.\nSign it.")

    def state():
        return list(workspace.memory.order_by("id").values("current", "is_edited", "retaught_at", "changes"))

    before = state()
    for item in workspace.memory.all():
        Form.on(admin, item.get_absolute_url(), "lesson" if item.is_lesson else "task").save()
        call("updateLesson", lessonId=item.id, text=f"{item.current.text}\n")

    assert (len(before), state()) == (3, before)


def test_a_standing_note_that_changed_since_it_was_read_is_kept(workspace):
    def write(note, **more):
        return call("updateWorkspace", id=workspace.id, selfLearningLoopNote=note, **more)["workspace"]

    first = write("Be brief.")["noteVersionId"]
    second = write("Be kind.", noteVersionId=first)["noteVersionId"]
    with pytest.raises(Refused, match="reworded since"):
        write("Be rude.", noteVersionId=first, name="Renamed")
    assert (lessons_of(workspace), fresh(workspace).name) == (["Be kind."], "Docs")

    write("")
    with pytest.raises(Refused, match="retired since"):
        write("Be rude.", noteVersionId=second)
