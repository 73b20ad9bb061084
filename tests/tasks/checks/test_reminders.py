"""A worker that keeps exceeding a length is reminded of it after the task, before its first try."""

from tasks.checks import reminders
from tests.tasks.checks.lessons import FINE, SORRY, checked, no_apologies
from tests.tasks.checks.test_scope import PIN, REFUND, scoped
from tests.tasks.privacy.test_masking import stored_prompt
from tests.team import prompt_of, work

LONG = "word " * 25


def first_asked(admin, workspace, model, *replies, brief=PIN):
    model.requests.clear()
    model.script(*replies)
    admin.finished_task(workspace, brief)
    return model.requests[0]["messages"][-1]["content"]


def test_a_limit_that_sent_work_back_twice_follows_the_task_for_a_while(admin, workspace, model, monkeypatch):
    no_apologies(workspace), checked(workspace, "20 words.", kind="length", most=20)
    monkeypatch.setattr(reminders, "RUNS_READ", 3)

    assert [first_asked(admin, workspace, model, LONG + SORRY, FINE) for _ in range(2)] == [PIN, PIN]
    assert first_asked(admin, workspace, model, FINE) == f"{PIN}\n\n20 words."
    assert first_asked(admin, workspace, model, FINE) == PIN


def test_only_a_worker_that_finds_it_hard_to_shorten_is_given_a_smaller_aim(admin, workspace, model):
    checked(workspace, "20 words.", kind="length", most=20)
    for _ in range(2):
        first_asked(admin, workspace, model, LONG, FINE)

    assert first_asked(admin, workspace, model, LONG, LONG, FINE) == f"{PIN}\n\n20 words."
    assert first_asked(admin, workspace, model, FINE).endswith("20 words.\nWrite only one short sentence.")
    task = workspace.tasks.latest("created_at")
    assert stored_prompt(admin, task) == prompt_of(model.requests[0])
    # Erasure reaches only what is kept as a reference.
    assert "20 words" not in task.events.get(kind="prompt").text


def test_a_revision_gets_no_reminder(admin, workspace, model):
    checked(workspace, "20 words.", kind="length", most=20)
    for _ in range(2):
        first_asked(admin, workspace, model, LONG, FINE)
    model.default = FINE

    admin.judge(workspace.tasks.latest("created_at"), "revise", note="Name the day.")
    work()

    revising = next(each for each in model.requests if "Name the day" in each["messages"][-1]["content"])
    assert PIN in [each["content"] for each in revising["messages"]]


def test_a_lesson_for_one_situation_is_said_again_only_there(admin, workspace, model):
    scoped(workspace, "refunds", "20 words.", kind="length", most=20)
    for _ in range(2):
        first_asked(admin, workspace, model, LONG, FINE, brief=REFUND)

    assert first_asked(admin, workspace, model, FINE) == PIN
    assert "20 words." in first_asked(admin, workspace, model, FINE, brief=REFUND)


def test_a_closing_that_was_forgotten_once_is_added_without_a_further_try(admin, workspace, model):
    body, note = "Your parcel ships from the depot today.", 'Sign off with "Best, Team Otter".'
    signed = f"{body}\n\nBest, Team Otter"
    model.default = body
    admin.judge(admin.finished_task(workspace), "edit", edited_text=signed, note=note)
    first_asked(admin, workspace, model, body, signed)

    output = admin.finished_task(workspace).output

    assert (output.text, output.extra_tries) == (signed, 0)
