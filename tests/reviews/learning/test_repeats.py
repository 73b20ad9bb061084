import re

import pytest
from hypothesis import given as for_any
from hypothesis import settings
from hypothesis import strategies as st

from foundation.text import sameness_key
from tests.reviews.learning.notes import answer, given, in_review, lesson, noted
from tests.supervision.proposals.teams import merge
from tests.team import at_once, fresh, learn, lessons_of, prompt_of, text_of
from tests.workspaces.supervisor import call
from workspaces.memory.index import tokens_of
from workspaces.memory.recall import recall

RULE = "Always give the order number."
AGAIN = "always give  the order number"
CORRECTIONS = [
    ("Refund limit in euros: 200", "Refund limit in euros: 500"),
    ("Send billing questions to Martin.", "Send billing questions to Martina."),
    ("Write dates as DD-MM-YYYY.", "Write dates as DD.MM.YYYY."),
    ("Write the unit as mW.", "Write the unit as MW."),
    ("End each line with .", "End each line with !"),
    ("make headings blue", "make headings red"),
    ("Offer refunds only to members.", "Offer refunds."),
    ("Antworte mit Du.", "Antworte nicht mit Du."),
    ("退款上限是两百。", "退款上限是五百。"),
    ("mW is the unit.", "MW is the unit."),
]


@pytest.mark.parametrize("again", [RULE, AGAIN, "Always give\nthe order number!!"])
def test_notes_with_the_same_text_are_joined(workspace, reviewer, again):
    noted(reviewer, workspace, RULE)
    noted(reviewer, workspace, again)

    only = workspace.memory.active().get()
    assert (only.current.text, only.times_taught) == (RULE, 2)


@pytest.mark.standalone
@settings(derandomize=True, max_examples=200, deadline=None)
@for_any(*[st.text("aA1 .,-!", max_size=6)] * 2)
def test_texts_that_count_as_the_same_differ_in_no_inner_character(one, other):
    def inner(text):
        return "".join(text.split())[1:].rstrip(".!")

    assert sameness_key(one) != sameness_key(other) or inner(one) == inner(other)


def test_a_correction_is_never_joined_and_comes_later(workspace, reviewer, model):
    notes = [note for pair in CORRECTIONS for note in pair]
    for note in notes:
        noted(reviewer, workspace, note)

    reviewer.finished_task(workspace)

    assert "".join(f"- {note}\n" for note in notes) in prompt_of(model.requests[-1]) + "\n"
    assert {item.times_taught for item in workspace.memory.all()} == {1}


@pytest.mark.parametrize(("older", "note"), CORRECTIONS[:3] + CORRECTIONS[5:8])
def test_whatever_the_model_answers_the_note_is_the_last_lesson(admin, model, older, note):
    answers = [
        answer(older, same_as=1),
        answer(note, same_as=1),
        answer("", same_as=1),
        answer(older),
        answer(""),
        answer(note, contradicts=1),
        answer(f"{' '.join(note.split()[:-1])} properly."),
    ]
    workspace = admin.create_workspace()
    admin.teach(workspace, older)
    for said in answers:
        task = noted(admin, workspace, note)
        model.script(said)
        learn()
        assert given(workspace)[-1] == note, said
        admin.undo(task)
        assert given(workspace) == [older]


def test_a_note_that_repeats_an_older_lesson_makes_it_the_later_one(workspace, reviewer):
    first, second = CORRECTIONS[0]
    *_, last = [noted(reviewer, workspace, note) for note in (first, second, first)]
    assert given(workspace) == [second, first]
    exported = reviewer.read(f"/workspaces/{workspace.id}/memory/export/?format=json")
    assert exported.index(second) < exported.index(first)

    reviewer.undo(last)

    assert given(workspace) == [first, second]


@pytest.mark.parametrize("way", ["restore", "reword", "note"])
def test_a_lesson_that_is_revived_or_reworded_is_the_later_one(workspace, reviewer, way):
    first, second = CORRECTIONS[0]
    path = reviewer.teach(workspace, "Refund limit: 20" if way == "reword" else first).get_absolute_url()
    reviewer.teach(workspace, second)
    if way == "reword":
        reviewer.submit(path, lesson=first)
    else:
        reviewer.submit(f"{path}retire/")
        reviewer.submit(f"{path}retire/", restore="", follow=True) if way == "restore" else noted(
            reviewer, workspace, first
        )

    assert given(workspace) == [second, first]


def test_under_any_budget_a_lesson_is_not_given_without_its_correction(workspace, admin):
    older, later = (
        "Refund limit for a broken kettle: 200",
        "From today the refund limit is 500, whatever is broken.",
    )
    others = ["Sign as Ada.", "Write short paragraphs, please.", "Quote prices in euros.", "Be kind."]
    for text in (older, others[0], later, *others[1:]):
        admin.teach(workspace, text)

    seen = set()
    for workspace.recall_tokens in range(8, 75):
        lessons = recall(workspace, "What is the refund limit for my broken kettle?").lessons
        texts = [each.text for each in lessons]
        assert texts[-1] == others[-1]
        assert sum(map(tokens_of, lessons)) <= workspace.recall_tokens
        seen.add(tuple(text for text in texts if text in (older, later)))

    assert seen == {(), (later,), (older, later)}


def test_a_pinned_lesson_does_not_crowd_out_its_correction(workspace, admin):
    older, later = CORRECTIONS[0]
    admin.submit(f"{admin.teach(workspace, older).get_absolute_url()}pin/")
    noted(admin, workspace, later)
    workspace.recall_tokens = 15

    assert [each.text for each in recall(workspace, older).lessons] == [later]


@pytest.mark.parametrize(
    ("note", "wording"),
    [("Never use bullet points.", "Use bullet points."), ("Kunden nie duzen.", "Kunden stets duzen.")],
)
def test_a_note_outlasts_a_wording_that_turns_it_round(workspace, reviewer, model, note, wording):
    noted(reviewer, workspace, note)
    model.script(answer(wording))
    learn()

    reviewer.judge(reviewer.finished_task(workspace), "approve")

    assert given(workspace) == [wording, note]


@pytest.mark.parametrize("then", ["nothing", "pin", "merge"])
def test_the_note_behind_a_wording_gives_away_no_customer(admin, model, then):
    workspace, other = admin.create_workspace(keeps_examples="masked"), admin.create_workspace("Other")
    admin.configure(other, keeps_examples="masked")
    task = admin.finished_task(workspace, "Reply to Zofia Wrobel, zofia@example.org, about her order.")
    admin.judge(task, "reject", note="Tell Zofia Wrobel (zofia@example.org) the order number.")
    model.script(answer(RULE))
    learn()
    if then == "pin":
        admin.submit(f"{lesson(workspace, RULE).get_absolute_url()}pin/")
    elif then == "merge":
        merge(admin, workspace, other)

    admin.finished_task(other if then == "merge" else workspace, "Reply to Ann about her order.")

    prompt = prompt_of(model.requests[-1])
    assert f"- {RULE}\n- Tell " in prompt
    assert not re.search("zofia|wrobel", prompt, re.I)


def test_a_models_wording_goes_with_the_note_until_a_person_rewords_it(workspace, reviewer, model):
    note = "you forgot the order number"
    noted(reviewer, workspace, note)
    model.script(answer(RULE))
    learn()
    task = reviewer.finished_task(workspace)
    assert f"- {RULE}\n- {note}" in prompt_of(model.requests[-1])
    assert "Given to 1 run " in reviewer.read(lesson(workspace, RULE).get_absolute_url())

    reviewer.judge(task, "approve")
    noted(reviewer, workspace, note)
    assert (given(workspace), lesson(workspace, RULE).times_taught) == ([RULE, note], 2)

    reviewer.submit(lesson(workspace, RULE).get_absolute_url(), lesson="Start with the order number.")
    assert given(workspace) == ["Start with the order number."]


def test_a_note_that_a_model_calls_a_repeat_stays_and_marks_the_lesson(workspace, reviewer, model):
    older = reviewer.teach(workspace, RULE)
    task = reviewer.finished_task(workspace)
    reviewer.judge(task, "reject", note="The order number is missing.")
    model.script(answer(RULE, same_as=1))

    learn()

    assert lessons_of(workspace) == [RULE, "The order number is missing."]
    assert "The worker is ignoring this lesson" in reviewer.read(older.get_absolute_url())
    reviewer.undo(task)
    assert "is ignoring" not in reviewer.read(older.get_absolute_url())


def test_a_transcript_links_each_standing_verdict_to_what_it_taught(workspace, reviewer):
    first, second = noted(reviewer, workspace, RULE), noted(reviewer, workspace, AGAIN)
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
    task = noted(reviewer, workspace, AGAIN)
    older, note = lesson(workspace, RULE), lesson(workspace, AGAIN)

    page = reviewer.get(older.get_absolute_url())
    assert "always give the order number Rejected by ravi" in text_of(page)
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
    strip = text_of(reviewer.judge(earlier, "reject", note=RULE, follow=True))
    assert "ignored it" not in strip
    assert "not recalled" not in strip

    assert "had this lesson and ignored it" in text_of(reviewer.judge(task, "reject", note=RULE, follow=True))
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

    assert "was not recalled for the task" in text_of(admin.judge(task, "reject", note=RULE, follow=True))
    page = admin.read(item.get_absolute_url())
    assert "not recalled when it was needed" in page
    assert "is ignoring" not in page


@pytest.mark.postgres
def test_concurrent_verdicts_lose_no_update(workspace, reviewer):
    tasks = [in_review(workspace) for _ in range(6)]
    people = [type(reviewer)(f"reviewer{place}", "reviewer") for place in range(6)]

    at_once(
        *(
            lambda task=task, person=person: person.client.post(
                f"/review/{task.id}/", {"kind": "reject", "note": RULE, "output_id": task.output_id}
            )
            for task, person in zip(tasks, people, strict=True)
        )
    )

    only = workspace.memory.active().get()
    assert (only.times_taught, only.joined.count()) == (6, 5)
