"""Further tries get back what a rewrite lost, and words that they cannot avoid are swapped."""

import pytest

from reviews.sampling.selection import why_never_automatic
from tests.tasks.checks.lessons import checked, no_apologies, results

FIRST = "Update: Sorry, your parcel ships from the depot today.\n\nBest, Team Otter"
BODY = "Your parcel ships from the depot today."


@pytest.fixture
def framed(workspace):
    no_apologies(workspace)
    checked(workspace, "Use the label.", kind="opens", phrases=["Update"])
    checked(workspace, "Sign off.", kind="closes", phrases=["Best, Team Otter"])


def test_a_rewrite_gets_back_the_opening_and_closing_that_it_dropped(admin, workspace, model, framed):
    model.script(FIRST, BODY)

    output = admin.finished_task(workspace).output

    assert (output.text, output.extra_tries) == (f"Update: {BODY}\n\nBest, Team Otter", 1)
    assert [each.was_mended for each in output.check_results.order_by("id")] == [False, True, True]


@pytest.mark.parametrize(
    "rewrite",
    [
        f"Hello Ann,\n\n{BODY}\n\nKind regards, Sam",
        f"# Parcel\n\n{BODY}\n\nKind regards, Sam",
        "The result is the same as before, with fewer words.",
    ],
)
def test_nothing_is_put_around_another_greeting_or_mere_talk(admin, workspace, model, framed, rewrite):
    model.script(FIRST, rewrite, rewrite)

    assert admin.finished_task(workspace).output.text == FIRST


def test_a_worker_that_wrote_too_much_is_told_to_aim_below_the_limit(admin, workspace, model):
    checked(workspace, "Be brief.", kind="length", most=20)
    model.script("word " * 25, "word " * 24, BODY)

    admin.finished_task(workspace)

    first, last = (each["messages"][-1]["content"] for each in model.requests[-2:])
    assert first.endswith("It has 25 words. Make it much shorter: about 14 words.)")
    assert last.endswith("Make it much shorter: one sentence.)")


def corrected_once(admin, workspace, model, new):
    model.default = "The customer is told when the parcel ships."
    task = admin.finished_task(workspace, "Tell Olga when it ships.")
    admin.judge(
        task, "edit", edited_text=model.default.replace("customer", new), note='Never say "customer".'
    )


def test_when_a_further_try_fails_too_the_reviewers_word_is_swapped_in_and_a_person_must_look(
    admin, workspace, model
):
    corrected_once(admin, workspace, model, "member")
    model.default = "Customer care wrote to the customer."

    task = admin.finished_task(workspace)

    assert "Write “member” in place of “customer”." in model.requests[-1]["messages"][-1]["content"]
    assert (task.output.text, task.output.extra_tries) == ("Member care wrote to the member.", 1)
    assert "swapped" in why_never_automatic(task.output)


@pytest.mark.parametrize(
    ("new", "text"),
    [
        ("Olga", "We wrote to the customer."),
        ("owner", "We wrote to a customer."),
        ("member", "Set `customer` now."),
    ],
)
def test_no_swap_carries_a_name_or_spoils_an_article_or_code(admin, workspace, model, new, text):
    corrected_once(admin, workspace, model, new)
    model.default = f"{text} The customer knows."

    task = admin.finished_task(workspace)

    assert (task.output.text, results(task)) == (model.default, [(False, True)])


def test_a_name_is_no_ordinary_word_for_being_in_an_address(admin, workspace, model):
    model.default = "We told the customer today, at olga@example.com."
    task = admin.finished_task(workspace, "Tell Olga when it ships.")
    admin.judge(
        task, "edit", edited_text=model.default.replace("customer", "Olga"), note='Never say "customer".'
    )
    model.default = "We wrote to the customer."

    task = admin.finished_task(workspace)

    assert (task.output.text, results(task)) == (model.default, [(False, True)])


@pytest.mark.parametrize(
    ("rewrite", "kept"),
    [("Revised reply: Monday.", "Monday."), ("Revised date: Monday.", "Revised date: Monday.")],
)
def test_only_talk_about_the_rewrite_is_taken_off_it(admin, workspace, model, rewrite, kept):
    no_apologies(workspace)
    model.script("Sorry.", rewrite)

    assert admin.finished_task(workspace).output.text == kept


def test_what_a_worker_could_not_put_right_is_mended_at_once_the_next_time(admin, workspace, model):
    corrected_once(admin, workspace, model, "member")
    model.default = "We wrote to the customer."
    admin.finished_task(workspace)

    output = admin.finished_task(workspace).output

    assert (output.text, output.extra_tries) == ("We wrote to the member.", 0)


@pytest.mark.parametrize(
    ("added", "is_reused"),
    [
        ("Prices include tax.", True),
        ("Prices include tax, Olga.", False),
        ("Prices include tax and red boots.", False),
    ],
)
def test_a_reviewers_plain_sentence_and_closing_are_added(admin, workspace, model, added, is_reused):
    model.default = BODY
    note = 'Always say "prices include tax". Sign off with "Best, Team Otter".'
    edited = f"{BODY} {added}\n\nBest, Team Otter"
    admin.judge(admin.finished_task(workspace), "edit", edited_text=edited, note=note)

    output = admin.finished_task(workspace).output

    assert output.text == (edited if is_reused else f"{BODY}\n\nBest, Team Otter")


def test_a_try_that_only_repeats_a_lesson_is_not_the_best(admin, workspace, model):
    rule = "Always tell them that prices include tax."
    checked(workspace, rule, kind="always", phrases=["prices include tax"])
    checked(workspace, "Sign off.", kind="closes", phrases=["Regards"])
    model.script(BODY, rule, rule)

    assert admin.finished_task(workspace).output.text == BODY
