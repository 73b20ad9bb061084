"""What a note and an edit teach: a lesson for each point, and the checks that the verdict proves."""

import json

import pytest

from foundation.accounts.actors import COMMAND_LINE
from foundation.llm.models import ChatModel
from tests.integrations.erasure.traces import erase
from tests.team import fresh, learn, lessons_of, prompt_of, work
from workspaces.memory.models import LIKE_ITS_TASKS
from workspaces.memory.services import reword

BODY = "Your new card left us on Monday and should arrive this week."
OLD, NEW = f"{BODY}\n\nBest wishes, Team Otter", f"{BODY}\n\nWarmly, Otter Care"


@pytest.fixture
def written(admin, workspace, model):
    """Have the worker hand in a text, however often it is sent back."""

    def write(text, brief="Where is my new card?"):
        model.default = text
        return admin.finished_task(workspace, brief)

    return write


@pytest.fixture
def corrected(reviewer, written):
    def correct(before, after, note="", brief="Where is my new card?", **fields):
        task = written(before, brief)
        reviewer.judge(task, "edit", edited_text=after, note=note, **fields)
        assert fresh(task).state == "approved"
        return task

    return correct


def checks_of(workspace):
    lessons = workspace.memory.lessons().active().order_by("created_at")
    return [str(each.current.lesson_check or "") for each in lessons]


def only_lesson(workspace):
    return workspace.memory.lessons().active().get()


def answer(lesson, **fields):
    return json.dumps({"lesson": lesson, "quote": "", "same_as": 0} | fields)


def test_a_note_with_three_points_makes_three_lessons_with_a_check_each(workspace, corrected, reviewer):
    note = 'Never say "kindly". No exclamation marks. Sign off with "Best wishes, Team Otter".'
    task = corrected(f"Kindly wait! {BODY}", OLD, note)

    assert checks_of(workspace) == [
        "Never says “kindly”",
        "Has no exclamation marks",
        "Ends with “Best wishes, Team Otter”",
    ]
    reviewer.undo(task)
    assert lessons_of(workspace) == []


def test_a_check_that_the_edit_does_not_bear_out_is_not_kept(workspace, corrected):
    corrected(f"Kindly wait. {BODY}", f"Kindly hold on. {BODY}", 'Never say "kindly".')

    assert checks_of(workspace) == [""]


def test_a_changed_sign_off_replaces_that_lesson_alone_until_it_is_undone(workspace, corrected, reviewer):
    corrected(f"Kindly wait. {BODY}", OLD, 'Never say "kindly". Sign off with "Best wishes, Team Otter".')
    task = corrected(OLD, NEW, 'We now sign off with "Warmly, Otter Care".')

    assert checks_of(workspace) == ["Never says “kindly”", "Ends with “Warmly, Otter Care”"]
    reviewer.undo(task)
    assert checks_of(workspace) == ["Never says “kindly”", "Ends with “Best wishes, Team Otter”"]


@pytest.mark.parametrize("note", ["", "Wrong sign-off."])
def test_the_edit_alone_can_show_the_new_sign_off(workspace, corrected, written, note):
    corrected(f"{BODY}\n\nRegards", OLD, "Wrong sign-off.")
    corrected(OLD, NEW, note)

    assert checks_of(workspace) == ["Ends with “Warmly, Otter Care”"]
    assert written(OLD).output.text == NEW


def test_a_pinned_lesson_is_not_replaced_but_its_check_gives_way(workspace, corrected, written, reviewer):
    corrected(BODY, OLD, 'Sign off with "Best wishes, Team Otter".')
    reviewer.post(f"/memory/{only_lesson(workspace).id}/pin/")
    corrected(OLD, NEW, 'We now sign off with "Warmly, Otter Care".')

    assert len(checks_of(workspace)) == 2
    assert [each.passed for each in written(NEW).output.check_results.all()] == [True]


def test_the_same_check_in_other_words_is_one_lesson(workspace, corrected, reviewer):
    corrected(f"Kindly wait. {BODY}", BODY, 'Never say "kindly".')
    task = corrected(f"Kindly note, valued customer: {BODY}", BODY, 'Avoid "kindly" and "valued customer".')

    assert checks_of(workspace) == ["Never says “kindly” or “valued customer”"]
    assert only_lesson(workspace).times_taught == 2
    reviewer.undo(task)
    assert checks_of(workspace) == ["Never says “kindly”"]


def test_a_note_without_an_edit_gets_its_check_from_the_approved_version(workspace, written, reviewer, model):
    task = written(f"Kindly wait. {BODY}")
    reviewer.judge(task, "revise", note='Never say "kindly".')
    assert checks_of(workspace) == [""]

    model.default = BODY
    work()
    reviewer.judge(task, "approve")
    assert checks_of(workspace) == ["Never says “kindly”"]

    reviewer.undo(task)
    assert checks_of(workspace) == [""]
    reviewer.judge(task, "approve")
    assert checks_of(workspace) == ["Never says “kindly”"]


def test_a_rejections_note_gets_its_check_from_the_next_approved_task(workspace, written, reviewer):
    note = 'Never say "kindly". The card was sent on Tuesday, not Monday.'
    reviewer.judge(written(f"Kindly wait. {BODY}"), "reject", note=note)
    reviewer.judge(written("Open Settings and choose Security.", "How do I change my PIN?"), "approve")

    assert [each for each in checks_of(workspace) if each] == ["Never says “kindly”"]


def test_a_situation_in_the_note_becomes_the_lessons_when(workspace, corrected):
    note = 'When a card is lost or stolen, always say "freeze your card".'
    corrected(BODY, f"Please freeze your card. {BODY}", note, "I lost my card.")

    assert "lost or stolen" in only_lesson(workspace).current.when


def test_words_that_are_wanted_of_one_task_are_not_forced_on_others_until_one_needs_them(
    workspace, corrected, written, reviewer
):
    note, wanted = 'Mention the "help centre".', f"{BODY} See the help centre for more."
    corrected(BODY, wanted, note)
    assert only_lesson(workspace).current.when == LIKE_ITS_TASKS

    task = written(BODY, "What is the exchange rate for yen?")
    assert not task.output.check_results.exists()
    reviewer.judge(task, "edit", edited_text=wanted, note=note)
    assert only_lesson(workspace).current.when == ""


@pytest.mark.parametrize(
    "note",
    [
        'Only say "freeze your card" when a card is lost or stolen.',
        'Don\'t say "freeze your card" unless it is lost.',
        'Remove "freeze your card".',
    ],
)
def test_words_that_were_out_of_place_are_still_wanted_in_their_situation(workspace, corrected, note):
    advised = f"Please freeze your card. {BODY}"
    corrected(BODY, advised, 'When a card is lost or stolen, say "freeze your card".', "I lost my card.")
    corrected(advised, BODY, note)

    assert [each for each in checks_of(workspace) if each] == ["Always says “freeze your card”"]


def test_a_note_can_narrow_a_lesson_that_was_for_every_task(workspace, corrected):
    advised = f"Please freeze your card. {BODY}"
    corrected(BODY, advised, 'Always say "freeze your card".', "I lost my card.")
    corrected(advised, BODY, 'Only say "freeze your card" when a card is lost or stolen.')

    assert workspace.memory.checked().active().get().current.when == "a card is lost or stolen"


@pytest.mark.parametrize("alternative", ["", ' or "your inbox"'])
def test_no_check_holds_a_customers_details(workspace, corrected, alternative):
    brief = "Write to me at olga.berg@example.com. Where is my card?"
    note = f'Always say "olga.berg@example.com"{alternative}.'
    corrected(BODY, f"{BODY} We wrote to olga.berg@example.com.", note, brief)

    assert checks_of(workspace) == [""]


def test_an_older_lesson_takes_no_situation_with_a_customers_details(workspace, corrected):
    wanted = f"{BODY} See the help centre for more."
    corrected(BODY, wanted, 'Mention the "help centre".')
    note = 'When olga.berg@example.com writes, mention the "help centre".'
    corrected(BODY, wanted, note, "What is the yen rate? olga.berg@example.com")

    assert only_lesson(workspace).current.when == LIKE_ITS_TASKS


def test_the_same_words_under_two_lead_ins_are_two_lessons(workspace, corrected):
    corrected(BODY, OLD, "For refunds:\n- Give the date\n\nFor transfers:\n- Give the date")

    lessons = workspace.memory.lessons().active()
    assert sorted(each.current.when for each in lessons) == ["refunds", "transfers"]


def test_a_note_that_cannot_be_read_is_kept_as_written(workspace, corrected, monkeypatch, caplog):
    monkeypatch.setattr("reviews.learning.feedback.replace_outdated", lambda *_: 1 / 0)
    corrected(BODY, OLD, "Be warm. Use their name.")

    assert lessons_of(workspace) == ["Be warm. Use their name."]
    assert "could not be read" in caplog.text


@pytest.mark.parametrize("ending", ["undo", "not the same"])
def test_what_a_widened_lesson_replaced_returns_with_its_repeat(workspace, corrected, reviewer, ending):
    corrected(BODY, OLD, 'Sign off with "Best wishes, Team Otter".')
    corrected(OLD, NEW, 'Sign off with "Warmly, Otter Care" in cases like this.')
    task = corrected(OLD, NEW, 'Always sign off with "Warmly, Otter Care".', "What is the yen rate?")
    assert checks_of(workspace) == ["Ends with “Warmly, Otter Care”"]

    if ending == "undo":
        reviewer.undo(task)
    else:
        reviewer.submit(f"/memory/{only_lesson(workspace).joined.get().id}/retire/", restore="")
    assert checks_of(workspace)[0] == "Ends with “Best wishes, Team Otter”"


def test_a_repeat_can_be_undone_after_the_lessons_first_task_is_erased(admin, workspace, corrected):
    first = corrected(f"Kindly wait. {BODY}", BODY, 'Never say "kindly".')
    lesson = only_lesson(workspace)
    task = corrected(f"Kindly note, valued customer: {BODY}", BODY, 'Avoid "kindly" and "valued customer".')
    reword(lesson, "Use plain words.", by=COMMAND_LINE)
    erase(admin, first)

    admin.undo(task)
    assert fresh(lesson).times_taught == 1


def test_a_tag_that_was_wrong_for_one_task_is_not_forbidden_for_all(workspace, corrected):
    corrected("billing", "refunds", 'Say "refunds", not "billing".')

    assert checks_of(workspace) == [""]


def test_a_note_for_this_task_only_teaches_no_check(workspace, corrected):
    corrected(f"Kindly wait. {BODY}", BODY, 'Never say "kindly".', this_task_only="on")

    assert checks_of(workspace) == []


def test_where_lessons_need_approval_a_repeat_does_not_change_an_approved_check(admin, workspace, corrected):
    corrected(f"Kindly wait. {BODY}", BODY, 'Never say "kindly".')
    admin.configure(workspace, lessons_need_approval="on")
    corrected(f"Kindly note, valued customer: {BODY}", BODY, 'Avoid "kindly" and "valued customer".')

    assert checks_of(workspace) == ["Never says “kindly”"]


def test_the_distiller_is_asked_about_each_point_and_sees_the_quoted_passage(written, reviewer, model):
    note = "> should arrive this week\n\n- Promise nothing.\n- Use plainer language."
    reviewer.judge(written(BODY), "revise", note=note)
    model.requests.clear()
    model.default = answer("")
    learn()

    first, second = map(prompt_of, model.requests)
    assert first.endswith("Promise nothing.")
    assert second.endswith("Use plainer language.")
    assert "<quoted>\nshould arrive this week\n</quoted>" in first


def test_a_scrap_of_the_output_is_no_lesson(workspace, corrected, model):
    corrected(BODY, f"Hello Olga, {BODY}")
    model.default = answer("Hello Olga,", quote="Hello Olga")
    learn()

    assert lessons_of(workspace) == []


def test_an_edit_without_a_note_gets_its_check_through_the_models_lesson(workspace, corrected, model):
    corrected(f"Kindly wait. {BODY}", f"Please wait. {BODY}")
    model.default = answer('Never say "kindly".', quote="Kindly")
    learn()

    assert checks_of(workspace) == ["Never says “kindly”"]


def test_a_models_check_that_the_edit_does_not_prove_is_dropped(workspace, corrected, model):
    corrected(f"Kindly wait. {BODY}", BODY, "The card sounds stiff.")
    model.default = answer("The card sounds stiff.", check={"kind": "never", "phrases": ["card"]})
    learn()

    assert checks_of(workspace) == [""]


def test_a_models_opinion_does_not_switch_off_a_check(workspace, corrected, written, reviewer, model):
    corrected(f"Kindly wait. {BODY}", BODY, 'Never say "kindly".')
    learn()
    reviewer.judge(written(BODY), "reject", note="Sound more formal.")
    model.default = answer("Sound more formal.", contradicts=1)
    learn()

    assert [each.passed for each in written(f"Kindly wait. {BODY}").output.check_results.all()] == [False]


@pytest.mark.parametrize(
    ("said", "is_kept"), [(["no", "yes"], True), (["yes"], False), (["no", "no"], False)]
)
def test_a_question_is_kept_only_if_the_judge_tells_the_two_texts_apart(
    admin, workspace, corrected, model, said, is_kept
):
    admin.submit("/settings/models/duties/", judging=ChatModel.objects.get().id)
    corrected(BODY, f"It is on its way. {BODY}", "Lead with the answer to the question.")
    model.script(answer(""), *(json.dumps({"1": each}) for each in said))
    learn()

    assert checks_of(workspace)[0].startswith("The judge answers yes") is is_kept


def test_approving_a_revised_version_shows_the_check_that_the_note_has_gained(written, reviewer, model):
    task = written(f"Kindly wait. {BODY}")
    model.default = BODY
    reviewer.judge(task, "revise", note='Never say "kindly".')
    work()
    reviewer.judge(task, "approve")

    assert 'Now checked: Never say "kindly". Check: Never says “kindly” Drop the check' in reviewer.read("/")


def test_a_changed_sign_off_names_the_one_it_replaces_without_a_warning(corrected, reviewer):
    corrected(BODY, OLD, 'Sign off with "Best wishes, Team Otter".')
    corrected(OLD, f"Hello. {OLD}")
    corrected(OLD, NEW, 'From now on sign off with "Warmly, Otter Care".')

    page = reviewer.read("/")
    assert 'Replaces: Sign off with "Best wishes, Team Otter".' in page
    assert "would fail this" not in page


class TestChecksAnswerForThemselves:
    FAILING = f"Kindly wait. {BODY}"

    @pytest.fixture
    def lesson(self, workspace, corrected):
        corrected(self.FAILING, BODY, 'Never say "kindly".')
        return only_lesson(workspace)

    @pytest.fixture
    def overruled(self, lesson, written, reviewer):
        tasks = [written(self.FAILING), written(self.FAILING)]
        for task in tasks:
            assert not fresh(lesson).check_is_resting
            reviewer.judge(task, "approve")
        return tasks

    def test_after_two_approvals_of_what_it_fails_it_sends_nothing_back(self, overruled, written):
        assert overruled[-1].output.extra_tries == 2
        assert written(self.FAILING).output.extra_tries == 0

    def test_it_is_offered_for_narrowing_or_retirement_and_keeping_it_starts_afresh(
        self, workspace, lesson, overruled, written, reviewer
    ):
        page = reviewer.read(f"/workspaces/{workspace.id}/memory/offers/")
        assert "sends nothing back" in page
        assert "Narrow" in page

        reviewer.submit(f"/memory/{lesson.id}/offer/")
        reviewer.judge(written(self.FAILING), "approve")
        assert written(self.FAILING).output.extra_tries == 2

    def test_the_last_verdict_says_that_it_rests_until_it_is_kept(self, lesson, overruled, reviewer):
        assert 'Check resting Never say "kindly".' in reviewer.read("/")

        reviewer.submit(f"/memory/{lesson.id}/offer/")
        assert "Check resting" not in reviewer.read("/")

    def test_undoing_an_approval_wakes_it(self, lesson, overruled, reviewer):
        reviewer.undo(overruled[-1])

        assert not fresh(lesson).check_is_resting

    def test_corrections_of_the_same_fault_wake_it(self, lesson, overruled, corrected):
        corrected(self.FAILING, BODY)
        corrected(self.FAILING, BODY, 'Never say "kindly".')

        assert not fresh(lesson).check_is_resting

    def test_an_edit_that_puts_the_words_back_counts_against_it(self, lesson, corrected):
        for _ in range(2):
            corrected(BODY, self.FAILING)

        assert fresh(lesson).check_is_resting

    def test_an_exception_for_one_task_does_not(self, lesson, corrected):
        for _ in range(2):
            corrected(BODY, self.FAILING, this_task_only="on")

        assert not fresh(lesson).check_is_resting
