from itertools import permutations

import pytest

from reviews.learning.records import taught_in
from reviews.services import undo_verdict
from tests.integrations.erasure.traces import erase
from tests.reviews.learning.notes import answer, contradicted, given, lesson, noted, replacing, waiting_in
from tests.team import learn, lessons_of
from tests.workspaces.supervisor import call
from workspaces.members.services import actor_for

DO, DONT = "Always use bullets.", "Never use bullets."


@pytest.fixture
def replaced(workspace, reviewer, model):
    noted(reviewer, workspace, DO)
    return replacing(reviewer, workspace, DONT, model)


def test_the_reviewer_sees_both_sides_of_a_replacement(replaced, workspace, reviewer):
    older, newer = lesson(workspace, DO), lesson(workspace, DONT)

    assert lessons_of(workspace) == [DONT]
    for page in ("/", older.get_absolute_url(), newer.get_absolute_url()):
        assert f"Newer: {DONT} Older: {DO} Keep both" in reviewer.read(page)
    assert call("getMemory", workspaceId=workspace.id)["lessons"][0]["conflicts"][0]["olderText"] == DO
    assert list(taught_in(replaced).values()) == [[newer]]


def test_only_a_reviewer_of_the_workspace_keeps_both(replaced, workspace, reviewer, viewer, outsider):
    url = f"/memory/{lesson(workspace, DONT).id}/conflict/"
    viewer.post(url, both="")
    reviewer.post(url)
    assert outsider.post(url, both="").status_code == 404
    assert outsider.get(f"/workspaces/{workspace.id}/memory/offers/count/").status_code == 404
    assert lessons_of(workspace) == [DONT]

    reviewer.submit(url, both="")

    assert lessons_of(workspace) == [DO, DONT]


@pytest.mark.parametrize("way", ["settle", "undo", "discard"])
def test_the_old_lesson_comes_back(replaced, workspace, reviewer, way):
    newer = lesson(workspace, DONT)
    if way == "settle":
        call("settleConflict", lessonId=newer.id, keep="old")
    elif way == "undo":
        reviewer.undo(replaced)
    else:
        reviewer.submit(f"/verdicts/{replaced.verdicts.get().id}/discard/{newer.id}/")

    assert lessons_of(workspace) == [DO]


def test_after_a_flip_back_and_undos_in_any_order_the_last_standing_note_holds(admin, model):
    notes = [DO, DONT, DO]
    for order in permutations(range(3)):
        workspace = admin.create_workspace(f"Order {order}")
        standing = {place: replacing(admin, workspace, note, model) for place, note in enumerate(notes)}
        assert lessons_of(workspace) == [DO]
        for place in order:
            undo_verdict(standing.pop(place).verdicts.get(), by=actor_for(admin.user))
            assert lessons_of(workspace) == [notes[last] for last in list(standing)[-1:]]


@pytest.mark.parametrize("how", ["learned", "written", "pinned", "edited"])
def test_only_a_person_settles_a_conflict(workspace, reviewer, model, how):
    if how == "written":
        reviewer.teach(workspace, DO)
    elif how == "learned":
        noted(reviewer, workspace, DO)
    else:
        noted(reviewer, workspace, DO)
        path = lesson(workspace, DO).get_absolute_url()
        reviewer.submit(path + "pin/" if how == "pinned" else path, lesson=DO + "!")

    (older,) = lessons_of(workspace)

    contradicted(reviewer, workspace, DONT, model)

    assert given(workspace) == [older, DONT]
    assert "Until you decide, the one that was taught last overrides the other" in reviewer.read("/")
    reviewer.submit(f"/memory/{lesson(workspace, DONT).id}/conflict/", new="")
    assert given(workspace) == [DONT]


@pytest.mark.parametrize(
    ("older", "note"),
    [
        ("Sign as Bob.", "Sign as Ada."),
        ("Refund orders in France.", "Refund orders in Spain."),
        ("Duze die Kunden.", "Immer siezen."),
        ("退款上限是两百。", "退款上限是五百。"),
    ],
)
def test_a_models_claim_of_a_conflict_is_shown_and_takes_nothing_away(workspace, admin, model, older, note):
    noted(admin, workspace, older)
    contradicted(admin, workspace, note, model)

    assert given(workspace) == [older, note]
    assert f"Newer: {note} Older: {older} Use the newer one" in admin.read("/")


def test_a_model_that_lags_does_not_let_the_earlier_note_win(workspace, reviewer, model):
    notes = ["Sign as Bob.", "Sign as Ada."]
    model.script(*(answer(note, contradicts=1) for note in notes))
    for note in notes:
        noted(reviewer, workspace, note)

    learn()

    assert (given(workspace), waiting_in(workspace)) == (notes, [])


def test_erasing_the_newer_lesson_brings_back_the_older_as_the_preview_says(replaced, workspace, admin):
    assert f"The lesson {DO} comes back into use" in admin.read(f"/tasks/{replaced.id}/erase/")
    assert call("previewErasure", taskId=replaced.id)["returningLessonIds"] == [lesson(workspace, DO).id]

    erase(admin, replaced)

    assert lessons_of(workspace) == [DO]


def test_an_erased_lesson_does_not_come_back(replaced, workspace, admin):
    older = lesson(workspace, DO)
    erase(admin, workspace.tasks.get(pk=older.source_task_id))

    admin.undo(replaced)
    admin.post(f"/memory/{older.id}/retire/", restore="")

    assert lessons_of(workspace) == []


def test_undo_brings_the_old_lesson_back_also_once_the_new_one_is_retired(replaced, workspace, reviewer):
    reviewer.submit(f"/memory/{lesson(workspace, DONT).id}/retire/")
    assert lessons_of(workspace) == []

    reviewer.undo(replaced)

    assert lessons_of(workspace) == [DO]


@pytest.mark.parametrize("later_note", [DO, DONT])
@pytest.mark.parametrize("way", ["restore", "undo the retirement"])
def test_a_lesson_that_was_brought_back_by_hand_outlasts_a_later_undo(workspace, reviewer, way, later_note):
    first = noted(reviewer, workspace, DO)
    item = lesson(workspace, DO)
    reviewer.submit(f"/memory/{item.id}/retire/")
    reviewer.undo(first)
    if way == "restore":
        reviewer.submit(f"/memory/{item.id}/retire/", restore="")
    else:
        reviewer.submit(f"/memory/{item.id}/changes/{item.changes.last().id}/undo/")

    reviewer.undo(noted(reviewer, workspace, later_note))

    assert lessons_of(workspace) == [DO]
