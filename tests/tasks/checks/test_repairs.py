"""Further tries get back what a rewrite lost, and words that they cannot avoid are swapped."""

import pytest

from reviews.sampling.selection import why_never_automatic
from tests.tasks.checks.lessons import checked, no_apologies, results
from tests.tasks.checks.test_tries import writes
from tests.tasks.privacy.test_masking import stored_prompt
from tests.team import prompt_of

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

    *_, draft, told = model.requests[-2]["messages"]
    assert draft["role"] == "assistant"
    assert told["content"].endswith("It has 25 words. Make it much shorter: about 14 words.)")


def test_a_worker_that_failed_to_shorten_its_draft_starts_again_without_it(admin, workspace, model):
    checked(workspace, "Be brief.", kind="length", most=20)
    model.script("word " * 25, "word " * 24, BODY)

    task = admin.finished_task(workspace, "When does it ship?")

    assert "word word" not in (prompt := prompt_of(model.requests[-1]))
    assert model.requests[-1]["messages"][-1]["content"] == (
        "When does it ship?\n\nBe brief. (Have at most 20 words)\nWrite only one short sentence."
    )
    assert (task.output.text, task.output.extra_tries, stored_prompt(admin, task)) == (BODY, 2, prompt)


def test_a_draft_that_rests_on_tools_stays_in_the_prompt(admin, workspace, model):
    checked(workspace, "Be brief.", kind="length", most=20)
    model.script(writes(a="notes"), "word " * 25, "word " * 24, BODY)

    admin.finished_task(workspace)

    *_, draft, told = model.requests[-1]["messages"]
    assert draft["content"].startswith("word word")
    assert told["content"].endswith("Make it much shorter: one short sentence.)")


def test_an_opening_and_a_closing_with_nothing_between_are_not_the_best_try(admin, workspace, model, framed):
    model.script(FIRST, "Update: Best, Team Otter")

    assert admin.finished_task(workspace).output.text == FIRST


@pytest.mark.parametrize(
    ("rewrite", "is_closed"),
    [
        ("Your parcel ships from the depot by van today", True),
        ("Your parcel ships today. The depot team", False),
        ("Your parcel ships from the depot today, see example.com/track", False),
        ("Today:\n- your parcel ships from the depot by van today", False),
    ],
)
def test_a_last_sentence_gets_its_stop_before_a_closing(admin, workspace, model, framed, rewrite, is_closed):
    model.script(FIRST, f"Update: {rewrite}", f"Update: {rewrite}")

    text = admin.finished_task(workspace).output.text

    assert (text == f"Update: {rewrite}.\n\nBest, Team Otter") == is_closed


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


def test_a_swap_may_break_a_length_so_that_the_worker_has_only_to_shorten(admin, workspace, model):
    corrected_once(admin, workspace, model, "account holder")
    checked(workspace, "Be brief.", kind="length", most=5)
    model.script("We wrote to the customer.", "We wrote to the customer.", "We wrote.")

    task = admin.finished_task(workspace)

    assert model.requests[-1]["messages"][-2]["content"] == "We wrote to the account holder."
    assert task.output.text == "We wrote."


def test_a_swap_is_learned_from_an_edit_that_also_drops_sentences(admin, workspace, model):
    model.default = "It is the way of the depot to be slow. The customer is told when it ships. So be it."
    edited = "Note: The account holder is told when it ships."
    admin.judge(admin.finished_task(workspace), "edit", edited_text=edited, note='Never say "customer".')
    model.default = "We wrote to the customer."

    assert admin.finished_task(workspace).output.text == "We wrote to the account holder."


def test_a_first_try_is_repaired_when_its_rewrites_are_worse(admin, workspace, model):
    corrected_once(admin, workspace, model, "member")
    no_apologies(workspace)
    model.script("We wrote to the customer.", "Sorry, we wrote.", "Sorry, we wrote.")

    task = admin.finished_task(workspace)

    assert (task.output.text, results(task)) == ("We wrote to the member.", [(True, True)] * 2)
    assert "swapped" in why_never_automatic(task.output)


def test_a_word_that_a_worker_keeps_using_is_swapped_at_once(admin, workspace, model):
    corrected_once(admin, workspace, model, "member")
    model.script(*["We wrote to the customer.", "We wrote."] * 3)

    outputs = [admin.finished_task(workspace).output for _ in range(3)]

    assert [each.text for each in outputs] == ["We wrote.", "We wrote.", "We wrote to the member."]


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
