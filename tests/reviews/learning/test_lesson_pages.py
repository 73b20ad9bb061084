"""A lesson's situation and check on the pages."""

import pytest

from tasks.checks.models import CheckResult
from tests.forms import Form
from tests.reviews.learning.notes import in_review, noted
from tests.team import Person, fresh, text_of
from tests.workspaces.supervisor import call
from workspaces.memory.refinements import may_refine

NEVER = {"kind": "never", "phrases": ["sorry"]}


def checked(workspace, check=NEVER, **more):
    call("teachWorkspace", workspaceId=workspace.id, text="Do not apologise.", check=check, **more)
    return workspace.memory.latest("created_at")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"check": "never", "phrases": "sorry\r\n\r\n alas ", "most": "x"}, "Never says “sorry” or “alas”"),
        ({"check": "length", "most": "3", "unit": "sentences"}, "Has at most 3 sentences"),
        ({"check": "no_form", "form": "emoji"}, "Has no emoji"),
        ({"check": "no_pattern", "pattern": r"\d{16}"}, r"Never matches the pattern \d{16}"),
        (
            {"check": "question", "question": "Is it <b>warm</b>?"},
            "The judge answers yes to: Is it <b>warm</b>?",
        ),
    ],
)
def test_a_check_is_added_by_a_form_and_a_save_that_changes_nothing_keeps_it(admin, workspace, fields, words):
    form = Form.on(admin, f"/workspaces/{workspace.id}/memory/", "lesson")

    page = form.save(lesson="Mind it.", when="refunds", **fields)

    assert f"Mind it. Only for: refunds · Check: {words}" in text_of(page)
    item = workspace.memory.get()
    Form.on(admin, item.get_absolute_url(), "lesson").save()
    assert item.versions.count() == 1


def test_a_lesson_written_by_hand_is_offered_the_check_that_it_states(admin, workspace):
    address = f"/workspaces/{workspace.id}/memory/"
    page = Form.on(admin, address, "lesson").save(lesson='When a card is lost, never say "sorry".')
    item = workspace.memory.get()
    offer = "Code can check this: Never says “sorry” · Only for: a card is lost"
    assert offer in text_of(page)
    assert offer in admin.read(item.get_absolute_url())
    assert item.current.lesson_check is None

    admin.submit(f"/memory/{item.id}/check/accept/", version=item.current_id)

    assert fresh(item).current.terms == "Only for: a card is lost · Check: Never says “sorry”"
    admin.submit(f"/memory/{item.id}/check/drop/", version=item.current_id)
    assert "Code can check this" not in admin.read(address)


def test_an_offer_of_a_check_is_for_the_words_that_were_seen(admin, workspace):
    item = checked(workspace, None)
    call("updateLesson", lessonId=item.id, text="No emoji.")
    seen = fresh(item).current_id
    call("updateLesson", lessonId=item.id, text="No links.")

    admin.post(f"/memory/{item.id}/check/accept/", version=seen)

    assert fresh(item).current.lesson_check is None


def test_a_sign_off_of_two_lines_survives_a_rewording(admin, workspace):
    item = checked(workspace, {"kind": "closes", "phrases": ["Best,\nAnn"]})

    Form.on(admin, item.get_absolute_url(), "lesson").save(lesson="Sign off.")

    assert fresh(item).current.lesson_check.phrases == ("Best,\nAnn",)


def test_a_bad_check_is_refused_beside_what_was_typed(admin, workspace):
    item = checked(workspace)

    page = Form.on(admin, item.get_absolute_url(), "lesson").send(check="pattern", pattern="(sorry")

    assert "The pattern “(sorry”" in text_of(page)
    assert Form(admin, page, "lesson").values["pattern"] == ["(sorry"]
    assert item.versions.count() == 1


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"check": "always"}, "Fill in the words, or choose “No check”."),
        ({"check": "length"}, "Fill in “At least” or “At most”"),
        ({"when": "x" * 201}, "This has 201 characters; the limit is 200."),
    ],
)
def test_a_refusal_speaks_in_the_forms_own_words(admin, workspace, fields, error):
    page = Form.on(admin, f"/workspaces/{workspace.id}/memory/", "lesson").send(lesson="Mind it.", **fields)

    assert error in text_of(page)
    assert not workspace.memory.exists()


def test_a_save_does_not_undo_somebody_elses_change_of_the_check(admin, workspace):
    item = checked(workspace)
    form = Form.on(admin, item.get_absolute_url(), "lesson")
    call("updateLesson", lessonId=item.id, check={"kind": "length", "most": 50})

    refused = form.send(lesson="Be short.")
    assert "Somebody changed this" in text_of(refused)
    Form(admin, refused, "lesson").save()

    assert (fresh(item).current.text, item.current.terms) == ("Be short.", "Check: Has at most 50 words")


def test_the_page_counts_over_versions_and_the_history_shows_and_undoes_a_change(admin, workspace):
    item = checked(workspace)
    for result in ({"was_caught": True}, {"was_mended": True}, {"passed": False, "is_overruled": True}, {}):
        output = in_review(workspace).output
        CheckResult.objects.create(output=output, lesson=item.current, **{"passed": True} | result)
    workspace.memory.update(check_is_resting=True)
    assert "Its check is resting." in admin.read(item.get_absolute_url())

    page = text_of(Form.on(admin, item.get_absolute_url(), "lesson").save(when="refunds", phrases="alas"))

    assert "Caught 2 outputs before review · 1 reached review failing it · 1 overruled" in page
    assert "For: every task → refunds Check: Never says “sorry” → Never says “alas”" in page
    assert [each for each in ("Reworded", "resting") if each in page] == []
    admin.submit(f"/memory/{item.id}/changes/{item.changes.last().id}/undo/")
    assert fresh(item).current.terms == "Check: Never says “sorry”"


def test_after_a_verdict_the_check_is_shown_and_can_be_changed_or_dropped(admin, workspace, model):
    model.default = "Sorry, no."
    for _ in range(2):
        admin.judge(admin.finished_task(workspace), "approve")
    noted(admin, workspace, "Do not apologise.")
    item = workspace.memory.lessons().get()

    Form.on(admin, "/", "lesson").save(check="never", phrases="sorry")
    assert not may_refine(fresh(item))
    assert "Check: Never says “sorry” · 2 of the last 2 approved outputs would fail this" in admin.read("/")

    admin.submit(f"/memory/{item.id}/check/drop/", version=fresh(item).current_id)
    assert (fresh(item).state, item.current.lesson_check) == ("active", None)


def test_a_reviewers_check_needs_approval_and_the_approver_sees_it(admin, workspace):
    admin.configure(workspace, lessons_need_approval="on")
    in_use, reviewer = checked(workspace), Person("rita", "reviewer")

    assert reviewer.post(f"/memory/{in_use.id}/check/drop/").status_code == 403
    reviewer.submit(f"/workspaces/{workspace.id}/memory/", lesson="Be brief.", check="length", most=9)

    assert fresh(in_use).current.check_json
    assert "Be brief. Check: Has at most 9 words" in admin.read("/")


def test_search_finds_a_lesson_by_its_situation_or_check(admin, workspace):
    item = checked(workspace, when="chargebacks")

    def found(query):
        return [each["id"] for each in call("getMemory", workspaceId=workspace.id, query=query)["lessons"]]

    assert (found("chargebacks"), found("apologise SORRY"), found("kind")) == ([item.id], [item.id], [])
