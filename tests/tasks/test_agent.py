import json

import pytest

from tasks.agent import loop
from tasks.models import Run
from tests.model_server import Error, Reply
from tests.team import fresh, prompt_of, work


def ask(question):
    return ("ask_question", {"question": question})


@pytest.mark.parametrize(
    "replies",
    [
        [Reply(tool_calls=[ask("Which site?")])],
        [Reply(tool_calls=[ask("Which site?")], finish_reason="stop")],
    ],
    ids=["by tool", "by tool, saying stop"],
)
def test_a_question_waits_without_a_run_and_the_answer_resumes_it(workspace, reviewer, model, replies):
    model.script(*replies)
    task = reviewer.finished_task(workspace)
    assert (task.state, Run.objects.live().count()) == ("waiting", 0)
    assert "Which site?" in reviewer.read("/")

    reviewer.submit(f"/tasks/{task.id}/", message="The German one.")
    work()

    assert [turn["content"] for turn in model.requests[-1]["messages"][-2:]] == [
        "Which site?",
        "The German one.",
    ]
    assert fresh(task).state == "in_review"


def test_a_model_without_tools_is_told_how_to_ask_from_then_on(workspace, reviewer, model):
    model.script(Error(400, "test-model does not support tools"))
    model.default = "QUESTION: Which site?"
    briefs = ["Write.", "Write.", "Write a quiz, with QUESTION: before each."]

    states = [reviewer.finished_task(workspace, brief).state for brief in briefs]

    assert ["tools" in request for request in model.requests] == [True, False, False, False]
    assert ['"QUESTION:"' in prompt_of(request) for request in model.requests[1:]] == [False, True, False]
    assert states == ["in_review", "waiting", "in_review"]


def test_the_mark_is_plain_text_once_a_reviewer_asks_for_it(workspace, reviewer, model):
    model.script(Error(400, "test-model does not support tools"), "Peru?", "QUESTION: Peru?")
    task = reviewer.finished_task(workspace, "Write one item for the pub quiz.")

    reviewer.judge(task, "revise", note="Put QUESTION: before it.", this_task_only="on")
    work()

    assert (fresh(task).state, task.output.text) == ("in_review", "QUESTION: Peru?")


def test_the_mark_is_plain_text_from_a_model_that_was_not_told_of_it(workspace, reviewer, model):
    model.script("QUESTION: What is the capital of Peru?")

    task = reviewer.finished_task(workspace, "Write one item for the pub quiz.")

    assert (task.state, task.output.text) == ("in_review", "QUESTION: What is the capital of Peru?")


@pytest.mark.parametrize(
    ("call", "told"),
    [
        (("ask_question", ""), "'question' is a required property"),
        (("ask_question", '{"question": '), "The arguments are wrong"),
        (("send_mail", {}), 'no tool called "send_mail"'),
    ],
)
def test_the_model_is_told_what_was_wrong_with_a_call(workspace, reviewer, model, call, told):
    model.script(Reply(tool_calls=[call]))

    task = reviewer.finished_task(workspace)

    assert model.requests[1]["messages"][-1]["role"] == "tool"
    assert told in model.requests[1]["messages"][-1]["content"]
    assert task.output.text == "Done."


def test_a_model_that_keeps_calling_wrongly_is_handed_to_a_person(workspace, reviewer, model):
    model.default = Reply(tool_calls=[("send_mail", {})])

    task = reviewer.finished_task(workspace)

    assert (task.state, len(model.requests)) == ("failed", 4)
    assert "kept calling tools wrongly" in reviewer.read("/")


def test_a_worker_can_search_the_lessons_that_did_not_fit_but_not_for_ever(
    workspace, admin, model, monkeypatch
):
    monkeypatch.setattr(loop, "MAX_TURNS", 5)
    admin.configure(workspace, recall_tokens=200)
    admin.teach(workspace, "Invoices are in euros.")
    for number in range(20):
        admin.teach(workspace, f"Write greeting number {number} with warmth and a little humour.")
    model.default = Reply(tool_calls=[("search_memory", {"query": "invoices"})])

    task = admin.finished_task(workspace)

    assert "Invoices are in euros." not in prompt_of(model.requests[0])
    assert "Invoices are in euros." in model.requests[1]["messages"][-1]["content"]
    assert (task.state, task.state_note) == ("failed", "The worker did not finish within 5 turns.")


def test_reasoning_and_remarks_stay_out_of_the_output(workspace, reviewer, model):
    model.script(
        "<think>Hmm, hard.</think>Hello.\n<assumptions>English.</assumptions> <approach>Plain.</approach>"
    )

    task = reviewer.finished_task(workspace)

    assert (task.output.text, task.output.assumptions, task.output.approach) == (
        "Hello.",
        "English.",
        "Plain.",
    )
    assert "Reasoning Hmm, hard." in reviewer.read(f"/tasks/{task.id}/")


def test_the_transcript_shows_exactly_what_was_sent_even_after_memory_changes(workspace, admin, model):
    lesson = admin.teach(workspace, 'Use "straight" quotes, <always>.')
    long_brief = "Greet the old customer. " * 200
    admin.judge(admin.finished_task(workspace, long_brief), "edit", edited_text="Welcome back, dear friend.")
    model.script(Error(400, "Unsupported parameter: 'stream_options'"), Reply(tool_calls=[("nope", {})]))
    task = admin.finished_task(workspace, "Greet the new customer.", criteria="Is warm and short")
    admin.judge(task, "revise", note="Warmer than that, please.")
    work()

    admin.submit(lesson.get_absolute_url(), lesson="Something else entirely.")
    admin.submit(f"/workspaces/{workspace.id}/mission/", mission="A new mission.", reason="Test")

    prompts = task.events.filter(kind="prompt")
    shown = [json.loads(admin.get(f"/tasks/{task.id}/prompts/{p.seq}/?format=json").content) for p in prompts]
    assert shown == model.requests[1:]
    assert len(shown) == 4
    for copied in ("straight", "old customer", "dear friend", "new customer", "Warmer"):
        assert not prompts.filter(text__contains=copied).exists()


def test_characters_that_a_database_cannot_store_do_not_lose_the_output(workspace, reviewer, model):
    model.script(Reply(tool_calls=[("ask\0", '{"a": "\\u0000"}')]), "a\0b\ud800c")

    assert reviewer.finished_task(workspace).output.text == "a\ufffdb\ufffdc"
