import random
import re

import pytest
from django.db import transaction

from foundation.accounts.actors import COMMAND_LINE
from reviews import placing
from tests.reviews.noting import answer, in_review, lesson, noted
from tests.team import at_once, fresh, learn, lessons_of, prompt_of, text_of
from tests.workspaces.supervising import call
from workspaces.memory import changes, repeats

RULE = "Always give the order number."
WORDINGS = [
    "always give the order number",
    "include the order number",
    "don't forget the order number",
    "you forgot the order number",
    "the order number is missing",
    "mention the order number in every reply",
    "alwyas give the ordr number",
    "add the order nubmer",
    "we need the order reference",
]
OPENINGS = (
    "||Please |Pls |Hi, |Again: |Sorry, next time |Reminder - |Looks good but |Good, but |Nit: |FYI "
    "|Same as before: |#{0}: |[T-{0}] |Ticket {0}: |ZD-{0} "
).split("|")
TAILS = (
    "|.|!!| :)| 🙏|, thanks| ty|. Thanks, Ravi| (ticket {0})| for order {0}| #{0}| - see #{0}|, ref {0}"
    "| SUP-{0}| (cf. case {0})| https://help.example.com/t/{0}|. Mr Li had to ring about parcel {0}."
).split("|")


def near_identical(count):
    """One in ten of the plainest has two keys swapped."""
    draw, notes = random.Random(1), []
    for place in range(count):
        wording = draw.choice(WORDINGS)
        if wording in WORDINGS[:2] and draw.random() < 0.1:
            at = draw.randrange(1, len(wording) - 1)
            wording = wording[:at] + wording[at + 1] + wording[at] + wording[at + 2 :]
        notes.append((draw.choice(OPENINGS) + wording + draw.choice(TAILS)).format(1000 + place))
    return notes


@pytest.mark.slow
def test_500_near_identical_notes_leave_a_handful_of_lessons_without_a_model(workspace):
    with transaction.atomic():
        for note in near_identical(500):
            same, _ = placing.related(note, placing.comparable_in(workspace))
            added = changes.add_lesson(workspace, note, by=COMMAND_LINE, task_id="t")
            if same:
                repeats.join(added.item, same, by=COMMAND_LINE)

    in_use = workspace.memory.active()
    assert len(in_use) <= 5
    assert sum(item.times_taught for item in in_use) == workspace.memory.count() == 500


def test_a_model_joins_what_the_rules_cannot_even_when_it_lags_behind(workspace, reviewer, model):
    def distil(body):
        known = re.search(rf"(\d)\. {RULE}", prompt_of(body))
        return answer(RULE, same_as=int(known[1]) if known else 0)

    model.default = distil
    for note in near_identical(20):
        noted(reviewer, workspace, note)

    learn()

    only = workspace.memory.active().get()
    assert (only.current.text, only.times_taught, only.joined.count()) == (RULE, 20, 19)


def test_a_transcript_links_each_standing_verdict_to_what_it_taught(workspace, reviewer):
    first, second = noted(reviewer, workspace, RULE), noted(reviewer, workspace, "Include the order number")
    older = lesson(workspace, RULE)
    link = f'Taught: <a href="{older.get_absolute_url()}">{RULE}</a>'
    for task in (first, second):
        assert reviewer.get(task.get_absolute_url()).content.decode().count(link) == 1

    reviewer.undo(second)
    reviewer.submit(f"{older.get_absolute_url()}retire/")

    assert "Taught:" not in reviewer.read(second.get_absolute_url())
    assert f"Taught: {RULE} since retired" in reviewer.read(first.get_absolute_url())


def test_a_joined_note_is_in_the_history_and_can_be_separated(workspace, reviewer):
    noted(reviewer, workspace, RULE)
    task = noted(reviewer, workspace, "Please include the order number")
    older, note = lesson(workspace, RULE), lesson(workspace, "Please include the order number")

    page = reviewer.get(older.get_absolute_url())
    assert "Please include the order number Rejected by ravi" in text_of(page)
    assert task.get_absolute_url() in page.content.decode()
    assert call("getLessonHistory", lessonId=older.id)["changes"][0]["otherId"] == note.id

    reviewer.submit(f"/memory/{note.id}/retire/", restore="")

    assert lessons_of(workspace) == [RULE, note.current.text]
    assert fresh(older).times_taught == 1
    reviewer.undo(task)
    assert lessons_of(workspace) == [RULE]


@pytest.mark.parametrize("note", ["Spell it the American way.", "Write replies in under 50 words."])
def test_a_model_cannot_join_a_note_away_by_giving_an_older_lessons_words(workspace, reviewer, model, note):
    older = "Write replies the British way, in under 100 words."
    noted(reviewer, workspace, older)
    model.script(answer(older), answer(older, same_as=1))
    learn()
    noted(reviewer, workspace, note)

    learn()

    assert lessons_of(workspace) == [older, note]


def test_repeating_a_lesson_that_the_run_had_shows_that_it_is_ignored(workspace, reviewer):
    earlier = reviewer.finished_task(workspace)
    item = reviewer.teach(workspace, RULE)
    task = reviewer.finished_task(workspace)
    strip = text_of(reviewer.judge(earlier, "reject", note=RULE))
    assert "ignored it" not in strip
    assert "not recalled" not in strip

    assert "had this lesson and ignored it" in text_of(reviewer.judge(task, "reject", note=RULE))
    assert "Ignored 1 time" in reviewer.read(f"/workspaces/{workspace.id}/memory/")
    assert "The worker is ignoring this lesson" in reviewer.read(item.get_absolute_url())
    assert call("getMemory", workspaceId=workspace.id)["lessons"][0]["timesIgnored"] == 1

    reviewer.submit(f"{item.get_absolute_url()}retire/")
    assert "is ignoring" not in reviewer.read(item.get_absolute_url())
    reviewer.submit(f"{item.get_absolute_url()}retire/", restore="")
    assert "is ignoring" in reviewer.read(item.get_absolute_url())

    reviewer.submit(item.get_absolute_url(), lesson="Start with the order number.")
    assert "is ignoring" not in reviewer.read(item.get_absolute_url())


def test_a_lesson_that_was_not_recalled_is_not_called_ignored(workspace, admin):
    item = admin.teach(workspace, RULE)
    task = admin.finished_task(workspace)
    task.output.run.recalled.clear()

    assert "was not recalled for the task" in text_of(admin.judge(task, "reject", note=RULE))
    page = admin.read(item.get_absolute_url())
    assert "not recalled when it was needed" in page
    assert "is ignoring" not in page


def test_concurrent_verdicts_lose_no_update(workspace, reviewer, admin):
    noted(admin, workspace, "Never give the order number.")
    tasks = [in_review(workspace) for _ in range(6)]
    people = [type(reviewer)(f"reviewer{place}", "reviewer") for place in range(6)]

    at_once(
        *(
            lambda task=task, person=person, note=note: person.client.post(
                f"/review/{task.id}/", {"kind": "reject", "note": note, "output_id": task.output_id}
            )
            for task, person, note in zip(tasks, people, WORDINGS, strict=False)
        )
    )

    only = workspace.memory.active().get()
    assert (only.times_taught, only.joined.count(), only.conflicts.count()) == (6, 5, 1)
