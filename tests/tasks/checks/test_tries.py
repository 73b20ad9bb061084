import json

import pytest

from tasks import runs
from tasks.files.services import files_of_output
from tests.model_server import Error, Reply
from tests.tasks.checks.lessons import FINE, SORRY, checked, no_apologies, results, signs_off
from tests.team import fresh, in_background, prompt_of, work
from tests.workspaces.supervisor import call


def writes(**files):
    return Reply(tool_calls=[("write_file", {"name": f"{k}.txt", "content": v}) for k, v in files.items()])


def test_a_failure_goes_back_with_the_lesson_at_the_very_end(admin, workspace, model):
    no_apologies(workspace)
    model.script(SORRY, f"Sure, here is the revised version:\n\n{FINE}")

    task = admin.finished_task(workspace)

    *_, draft, told = model.requests[-1]["messages"]
    assert draft["content"] == SORRY
    assert told["content"].endswith("- Do not apologise. (It says “sorry”. Never say “sorry”.)")
    output = task.output
    assert (output.text, output.version, results(task)) == (FINE, 1, [(True, True)])
    assert (output.extra_tries, output.extra_tokens) == (1, 15)


def test_after_three_tries_the_one_with_the_fewest_failures_goes_to_review_with_its_files(
    admin, workspace, model
):
    no_apologies(workspace), signs_off(workspace)
    model.script("Sorry.", writes(a="first"), SORRY, writes(a="second", b="more"), "So sorry.")

    task = admin.finished_task(workspace)

    assert (task.state, task.output.text, task.output.extra_tries) == ("in_review", SORRY, 2)
    assert results(task) == [(False, True), (True, True)]
    assert [(each.filename, each.content) for each in files_of_output(task.output)] == [("a.txt", b"first")]


@pytest.mark.parametrize(
    "further",
    [
        Error(500),
        Error(429),
        Reply("It ships", finish_reason="length"),
        Reply("", finish_reason="content_filter"),
        Reply(tool_calls=[("ask_question", {"question": "May I say sorry?"})]),
    ],
)
def test_a_further_try_that_comes_to_nothing_does_not_lose_the_first(admin, workspace, model, further):
    no_apologies(workspace)
    model.script(SORRY)
    model.default = further

    task = admin.finished_task(workspace)

    assert (task.state, task.output.text, results(task)) == ("in_review", SORRY, [(False, True)])


@pytest.mark.parametrize(("most", "tries"), [(20, 1), (200, 0)])
def test_a_cut_off_output_goes_back_only_if_it_is_too_long(admin, workspace, model, most, tries):
    signs_off(workspace), checked(workspace, "Be brief.", kind="length", most=most)
    model.script(Reply("word " * 30, finish_reason="length"), FINE)

    output = admin.finished_task(workspace).output

    assert (output.extra_tries, output.is_complete) == (tries, bool(tries))


def test_a_cut_off_output_is_not_lost_when_the_further_try_fails(admin, workspace, model):
    checked(workspace, "Be brief.", kind="length", most=20)
    model.script(Reply("word " * 30, finish_reason="length"))
    model.default = Error(500)

    task = admin.finished_task(workspace)

    assert (task.state, task.output.ending, results(task)) == ("in_review", "cut_off", [(False, True)])


def test_a_budget_that_runs_out_sends_the_try_to_review(admin, workspace, model):
    admin.submit(f"/workspaces/{workspace.id}/budget/", token_limit=50_000)
    no_apologies(workspace)
    model.script(Reply(SORRY, usage=(50_000, 5)))

    task = admin.finished_task(workspace)

    assert (task.state, task.output.text, task.output.extra_tries) == ("in_review", SORRY, 0)


def test_tries_outlast_a_restart(admin, workspace, model):
    def shut_down(body):
        in_background(lambda: runs.hand_back(task.runs.live().get(), "Shut down.")).result(60)
        return FINE

    no_apologies(workspace), signs_off(workspace)
    task = admin.add_task(workspace)
    model.script(SORRY, shut_down, "Sorry.", "So sorry.")

    work()

    assert (fresh(task).output.text, task.output.extra_tries, task.runs.count()) == (SORRY, 2, 2)


def test_a_try_with_another_tasks_details_is_neither_kept_nor_the_best(admin, workspace, model):
    call("teachWorkspace", workspaceId=workspace.id, text="I am ann@example.com.", output="Done.")
    no_apologies(workspace)
    model.script(SORRY, "Hello ann@example.com.", "Dear ann@example.com.")

    task = admin.finished_task(workspace)

    assert task.output.text == SORRY
    assert not task.events.filter(text__contains="ann@example.com").exists()


def test_a_resting_check_is_run_but_sends_nothing_back(admin, workspace, model):
    no_apologies(workspace)
    workspace.memory.update(check_is_resting=True)
    model.script(SORRY)

    assert results(admin.finished_task(workspace)) == [(False, False)]


def test_a_revision_is_shown_no_earlier_tries_and_has_tries_of_its_own(admin, workspace, model):
    no_apologies(workspace)
    model.script("Sorry one.", "Sorry two.", FINE, "Sorry three.", "It ships on Monday.")
    task = admin.finished_task(workspace)

    admin.judge(task, "revise", note="Name the day.")
    work()

    assert "Sorry" not in prompt_of(model.requests[-2])
    assert "It says" not in prompt_of(model.requests[-2])
    assert (fresh(task).output.text, task.output.version) == ("It ships on Monday.", 2)
    assert task.output.extra_tries == 1


@pytest.mark.parametrize("note", ["Add an apology.", "For this one, show some regret.", "Say sorry."])
def test_a_reviewers_note_on_the_task_outranks_a_check(admin, workspace, model, note):
    no_apologies(workspace)
    model.script(FINE, SORRY)
    task = admin.finished_task(workspace)

    admin.judge(task, "revise", note=note)
    work()

    assert fresh(task).output.text == SORRY
    assert task.output.check_results.filter(passed=False, is_waived=True).count() == 1


def test_a_note_that_asks_for_the_rule_does_not_set_it_aside(admin, workspace, model):
    no_apologies(workspace)
    model.script(SORRY, SORRY, SORRY, SORRY, FINE)
    task = admin.finished_task(workspace)

    admin.judge(task, "revise", note="Leave out the sorry.")
    work()

    assert fresh(task).output.text == FINE


def test_the_judge_is_asked_every_question_in_one_call_and_a_no_goes_back(admin, workspace, model):
    checked(workspace, "Give a date.", kind="question", question="Does it give a date?")
    checked(workspace, "Be kind.", kind="question", question="Is it kind?")
    model.script("Soon.", json.dumps({"1": "no", "2": "yes"}), FINE, json.dumps({"1": "yes", "2": "unsure"}))

    task = admin.finished_task(workspace)

    assert (task.output.text, results(task)) == (FINE, [(True, True), (None, False)])


def test_a_judge_that_fails_holds_nothing_up(admin, workspace, model):
    checked(workspace, "Give a date.", kind="question", question="Does it give a date?")
    model.script("Soon.", Error(500))

    task = admin.finished_task(workspace)

    assert (task.state, results(task)) == ("in_review", [(None, False)])
