"""What a replayed task is given, and what a replay leaves alone."""

from dataclasses import replace

from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile

from foundation.llm.models import ModelCall
from reviews.replay import trials
from tasks.tools.base import Tool
from tasks.tools.catalog import question_spec
from tests.model_server import Reply
from tests.reviews.judge.scripted_judge import checks, is_review
from tests.reviews.replay.replays import DRAFT, approved, replayed
from tests.team import fresh, lessons_of, prompt_of, work
from tests.workspaces.supervisor import call

MAY_CHANGE = {"Replay", "Variant", "Trial", "ModelCall", "AuditLine", "Session"}
# An open page's cursor, and vectors that any recall fills in.
CACHES = {"pulse", "embedding", "embedded_with"}


def every_row():
    return {
        table.__name__: [
            {name: value for name, value in row.items() if name not in CACHES}
            for row in table.objects.order_by("pk").values()
        ]
        for table in apps.get_models(include_auto_created=True)
        if table.__name__ not in MAY_CHANGE
    }


def test_a_replay_changes_no_other_row_and_no_figure_of_the_worker(admin, workspace, model):
    lesson = admin.teach(workspace, "Be brief.")
    task, _ = approved(admin, workspace, model, 2)
    model.default = lambda body: checks()(body) if is_review(body) else "Hello."
    call("listReplays", workspaceId=workspace.id)
    before = every_row()

    replay = replayed(
        admin, workspace, model, without_memory="on", lesson=lesson.id, mission=DRAFT, is_judged="on"
    )

    assert replay.state == "finished"
    assert every_row() == before
    assert ModelCall.objects.filter(purpose="replay", workspace_id=workspace.id).count() == 16
    assert ModelCall.objects.filter(task_id=task.id).count() == 1
    assert "· 2 calls" in admin.read(f"/workspaces/{workspace.id}/scorecard/")


def test_each_variant_changes_one_thing(admin, workspace, model):
    brief, _ = admin.teach(workspace, "Be brief."), admin.teach(workspace, "Be kind.")
    approved(admin, workspace, model)

    replayed(admin, workspace, model, without_memory="on", lesson=brief.id, mission=DRAFT)

    given = [
        [each in prompt_of(sent) for each in ("Be brief.", "Be kind.", DRAFT)] for sent in model.requests
    ]
    assert given == [[True, True, False], [False, False, False], [False, True, False], [True, True, True]]


def test_a_task_gets_its_messages_but_no_note_lesson_or_example_of_its_own(admin, workspace, model):
    admin.teach(workspace, "Be kind.")
    model.script(
        Reply(tool_calls=[("ask_question", {"question": "For whom?"})]), "Hello.", "SECRET greeting."
    )
    task = admin.finished_task(workspace, "Write a greeting\nfor the new customer.")
    call("replyToTask", workspaceId=workspace.id, taskId=task.id, text="For Grace.")
    work()
    admin.judge(task, "revise", note="Open with the word SECRET.")
    work()
    admin.judge(task, "approve")
    rows = b"text,output\nWRITE a greeting for the new  customer.,SECRET import\nWrite a farewell.,Goodbye.\n"
    admin.submit(f"/workspaces/{workspace.id}/import-examples/", file=SimpleUploadedFile("past.csv", rows))
    model.script("SECRET twin.")
    admin.judge(admin.finished_task(workspace, task.brief, title="Another title"), "approve")

    replayed(admin, workspace, model, mission=DRAFT)

    own = [prompt_of(sent) for sent in model.requests if sent["messages"][-1]["content"] == "For Grace."]
    assert len(own) == 2
    for prompt in own:
        assert "SECRET" not in prompt
        assert all(each in prompt for each in ("For whom?", "Be kind.", "Goodbye."))


def test_the_search_tool_finds_neither_its_own_lesson_nor_the_one_left_out(admin, workspace, model):
    admin.configure(workspace, recall_tokens=200)
    admin.judge(admin.finished_task(workspace), "approve", note="Greetings say SECRET.")
    left_out = admin.teach(workspace, "Greetings are short.")
    for subject in ("tables", "links"):
        admin.teach(workspace, f"Mind the {subject}. " * 30)
    search = Reply(tool_calls=[("search_memory", {"query": "Greetings"})])
    model.script(search, "Hello.", search, "Hello.")

    replayed(admin, workspace, model, lesson=left_out.id)

    usual, without = (sent["messages"][-1]["content"] for sent in model.requests[1::2])
    assert ("are short" in usual, "are short" in without, "Mind the" in without) == (True, False, True)
    assert "SECRET" not in usual + without


def test_a_lesson_that_only_its_own_note_keeps_in_use_is_kept_from_it(admin, workspace, model):
    first, second = (admin.finished_task(workspace, brief) for brief in ("Greet Ann.", "Thank Bob."))
    for task in (first, second):
        admin.judge(task, "approve", note="Always open with the word SECRET.")
    admin.undo(first)
    assert lessons_of(workspace) == ["Always open with the word SECRET."]

    replayed(admin, workspace, model, mission=DRAFT)

    assert ["SECRET" in prompt_of(sent) for sent in model.requests] == [False, False]


def test_without_memory_a_search_finds_nothing(admin, workspace, model, monkeypatch):
    approved(admin, workspace, model)
    admin.teach(workspace, "Greetings say SECRET.")
    found = []
    monkeypatch.setattr(
        trials, "tools_for", lambda bench, _: found.append(bench.search_lessons("Greetings")) or []
    )

    replayed(admin, workspace, model, without_memory="on")

    assert (found[0], found[-1]) == (["Greetings say SECRET."], [])


def test_a_tool_does_not_run_unless_it_says_that_it_changes_nothing(admin, workspace, model, monkeypatch):
    approved(admin, workspace, model)
    sent = []
    mail = Tool(replace(question_spec(), name="send_mail"), sent.append)
    monkeypatch.setattr(trials, "tools_for", lambda *_: [mail])
    model.script(Reply(tool_calls=[("send_mail", {"question": "Hi?"})]))

    replayed(admin, workspace, model, mission=DRAFT)

    assert sent == []
    assert "was not run" in model.requests[1]["messages"][-1]["content"]


def test_a_question_asks_nobody_and_scores_nothing(admin, workspace, model):
    [task] = approved(admin, workspace, model)
    model.script(Reply(tool_calls=[("ask_question", {"question": "Which customer?"})]), "Bonjour.")

    replay = replayed(admin, workspace, model, mission=DRAFT)

    trials = call("getReplay", replayId=replay.id, taskId=task.id)["task"]["trials"]
    assert [(each["output"], each["closeness"]) for each in trials] == [
        ("Which customer?", 0),
        ("Bonjour.", 1),
    ]
    assert (fresh(task).state, workspace.needs.count()) == ("approved", 0)


def test_only_what_a_person_approved_is_replayed_and_an_edit_is_the_yardstick(admin, workspace, model):
    edited, rejected, by_agent, undone, _ = (admin.finished_task(workspace, f"Task {n}.") for n in range(5))
    admin.judge(edited, "edit", edited_text="Done, with care.")
    admin.judge(rejected, "reject", note="No.")
    call("reviewTask", taskId=by_agent.id, verdict="approve")
    admin.judge(undone, "approve")
    admin.undo(undone)

    replay = replayed(admin, workspace, model, mission=DRAFT)

    assert [(trial.task, trial.closeness) for trial in replay.trials.all()] == [(edited, 0.5)] * 2


def test_a_copy_of_the_task_is_kept_from_it_and_other_examples_are_masked(admin, workspace, model):
    admin.judge(admin.finished_task(workspace, "Write to grace@example.com today."), "approve")
    admin.configure(workspace, keeps_examples="masked")
    rows = b"text,output\nWrite to grace@example.com today.,SECRET\nWrite a farewell.,Goodbye Ngozi.\n"
    admin.submit(f"/workspaces/{workspace.id}/import-examples/", file=SimpleUploadedFile("past.csv", rows))

    replayed(admin, workspace, model, mission=DRAFT)

    assert [each in prompt_of(model.requests[0]) for each in ("SECRET", "Goodbye [NAME_1].")] == [False, True]
