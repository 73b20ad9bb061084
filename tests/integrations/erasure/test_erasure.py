import base64
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from foundation.errors import Refused
from foundation.llm.models import ModelCall
from reviews.jobs import judge_outputs
from reviews.models import Scorecard, Verdict
from supervision import jobs as asking
from supervision.plans.models import SavedPlan
from supervision.requests.models import Request
from tasks.agent.journal import RunJournal
from tasks.external.models import Elicitation, Permission, Push
from tasks.external.questions import PermissionRequest, request_permission
from tasks.models import Event, Task
from tests.integrations.erasure.traces import assert_gone, assert_planted, erase, in_tables, mark
from tests.model_server import Error, Reply
from tests.reviews.judge.scripted_judge import after, checks
from tests.reviews.replay.replays import approved, replayed
from tests.supervision.requests import requester
from tests.tasks.privacy.outside import Outside
from tests.team import Person, distilled, fresh, in_background, learn, lessons_of, prompt_of, text_of, work
from tests.workspaces.supervisor import call
from workspaces.memory.models import MemoryVersion
from workspaces.models import Workspace


def upload(door):
    return SimpleUploadedFile(f"{mark(f'{door}name')}.txt", mark(door).encode() * 2000)


def counts():
    return (
        list(Verdict.objects.values_list("id", "kind", "undone_at")),
        list(Scorecard.objects.values_list("recent")),
        list(ModelCall.objects.order_by("id").values_list("purpose", "input_tokens", "cost")),
    )


def test_a_tasks_text_goes_from_every_table_and_file_and_its_counts_stay(admin, workspace, model):
    elsewhere = admin.create_workspace("Wrong")
    fields = {"title": mark("title"), "criteria": mark("criteria"), "attachments": upload("file")}
    first = admin.add_task(elsewhere, f"Please help me with {mark('brief')}.", **fields)
    admin.submit(f"/tasks/{first.id}/move/", workspace_id=workspace.id)
    task = workspace.tasks.get()
    admin.configure(workspace, review_policy="supervisor_first")
    model.script(
        Reply(reasoning=mark("reasoning"), tool_calls=[("ask_question", {"question": mark("question")})])
    )
    work()
    admin.submit(task.get_absolute_url(), message=mark("message"))
    model.script(mark("output"), checks({"result": "unmet", "reason": mark("check")}, lesson=mark("judged")))
    work()
    judge_outputs()
    admin.configure(workspace, review_policy="person")
    model.script(mark("second"), mark("third"))
    work()
    admin.judge(task, "revise", note=f"Always mention {mark('note')}.")
    work()
    admin.judge(task, "edit", edited_text=f"The edited text, {mark('edit')}.")
    example = workspace.memory.examples().get()
    later = admin.finished_task(workspace, "Please help me too.")
    assert mark("edit") in prompt_of(model.requests[-1])
    admin.submit(example.get_absolute_url(), task=mark("reworded"), output=mark("reworded"))
    exported = call("exportMemory", workspaceId=workspace.id)["text"]
    call("importMemory", workspaceId=elsewhere.id, text=exported)
    admin.submit(
        f"/workspaces/{workspace.id}/memory/import/", file=SimpleUploadedFile("m.json", exported.encode())
    )
    asking.read_reports()
    MemoryVersion.objects.update(embedding=mark("vector").encode())
    assert_planted(
        "title brief criteria file filename reasoning question message output check judged note edit"
    )
    assert {"workspaces_importpreview", "supervision_sample"} <= {table for _, table, _ in in_tables()}
    before = counts()

    erase(admin, task)
    learn()
    requester.settle()

    assert_gone()
    assert counts() == before
    assert (fresh(task).state, fresh(first).title, lessons_of(workspace)) == ("approved", "[erased]", [])
    assert "[erased]" in admin.read(
        f"/tasks/{later.id}/prompts/{later.events.get(kind=Event.Kind.PROMPT).seq}/"
    )
    for path in (task.get_absolute_url(), f"/review/{task.id}/", example.get_absolute_url(), "/"):
        admin.read(path)
    assert "cannot be restored" in text_of(admin.post(f"/memory/{example.id}/retire/", restore=""))
    admin.finished_task(workspace, "Please help me as well.")
    assert "[erased]" not in prompt_of(model.requests[-1])


def test_a_request_goes_with_its_plan_its_tasks_and_what_was_saved_of_it(admin, model):
    writing = admin.create_workspace("Writing", "Write.")
    model.default = lambda body: f"{mark('output')}\n\nAssumptions: {mark('assumed')}"
    written = {
        name: mark(name.replace("_", ""))
        for name in ("goal", "context", "inputs", "constraints", "rationale")
    }
    specialist = {"specialist_role": mark("role"), "specialist_context": mark("special")}
    plan = requester.plan(
        requester.step(1, mark("step"), **written),
        requester.step(
            2,
            "Poem",
            "(none fits)",
            after=[1],
            for_each_item_of_step=1,
            acceptance_criteria=[mark("criteria")],
            **specialist,
        ),
    )
    request = requester.start(admin, model, plan, text=f"Launch {mark('text')}.", attachments=upload("file"))
    requester.judge(admin, request, mark("step"), "revise", note=mark("blame"), cause="brief")
    requester.judge(admin, request, mark("step"))
    admin.submit(f"/requests/{request.id}/save/", name=mark("saved"), keeps_request="on")
    link = re.search(
        r"/shared/[\w-]+/", admin.submit(f"/requests/{request.id}/share/", follow=True).content.decode()
    )[0]
    assert_planted("text file step goal context rationale role special criteria output blame saved")
    task = writing.tasks.get()
    with pytest.raises(Refused, match="shared by 3 tasks"):
        call("eraseTask", taskId=task.id)
    assert mark("saved") in admin.read(f"/tasks/{task.id}/erase/")

    preview = call("previewErasure", taskId=task.id)
    report = call("eraseTask", taskId=task.id, withRelated=True)
    requester.settle()

    assert_gone()
    assert preview.items() <= report.items()
    assert (len(report["taskIds"]), report["savedPlans"], SavedPlan.objects.count()) == (3, 1, 0)
    assert (fresh(request).state, admin.get(link).status_code) == ("cancelled", 404)
    assert "erased the request" in admin.read(request.get_absolute_url())
    assert not Workspace.objects.active().filter(is_temporary=True).exists()


def test_a_request_that_never_became_a_task_is_erased_even_while_it_is_being_planned(admin, workspace, model):
    made = admin.create("/requests/new/", text=mark("text"), planning="always", attachments=upload("file"))
    request = Request.objects.get(pk=made)
    model.script(
        after(
            lambda: erase(admin, request), lambda _: requester.plan(requester.step(1, mark("step"), "Docs"))
        )
    )

    requester.settle()

    assert_gone()
    assert call("eraseRequest", requestId=request.id)["taskIds"] == []


def test_an_outside_agents_work_goes_and_the_agent_is_stopped(admin, model):
    workspace = admin.create_workspace(runner="external")
    task, agent = admin.add_task(workspace, mark("brief")), Outside(workspace)
    agent("getTask")
    file = {"filename": mark("name"), "data": base64.b64encode(mark("file").encode()).decode()}
    agent("reply", chatId=task.id, text=mark("reply"), attachments=[file])
    agent("reportProgress", taskId=task.id, text=mark("progress"))
    agent("suggestLesson", taskId=task.id, text=mark("lesson"))
    schema = {"type": "object", "properties": {"a": {"type": "string", "title": mark("schema")}}}
    agent("elicit", taskId=task.id, message=mark("form"), requestedSchema=schema)
    form = Elicitation.objects.get().id
    admin.submit(f"/forms/{form}/", **{f"{form}-field0": mark("answer")})
    for number in "12":
        request_permission(
            agent.agent, PermissionRequest(number, mark("tool"), mark("why"), mark("input")), task.id
        )
    admin.submit(f"/permissions/{Permission.objects.get(request_id='1').id}/", decision="allow")
    assert_planted("name file reply progress lesson schema form answer tool why input")

    erase(admin, task)

    with pytest.raises(Refused):
        agent("reply", chatId=task.id, text=mark("late"))
    with pytest.raises(Refused):
        agent("suggestLesson", taskId=task.id, text=mark("late"))
    request_permission(agent.agent, PermissionRequest("3", "Bash", mark("late"), mark("late")), task.id)
    assert_gone()
    assert Push.objects.filter(kind="stop").exists()
    assert not workspace.needs.exists()


@pytest.mark.parametrize("stage", ["work", "judge", "learn"])
def test_a_model_that_is_still_answering_writes_nothing_afterwards(admin, workspace, model, stage):
    admin.configure(workspace, review_policy="supervisor" if stage == "judge" else "person")
    task = admin.add_task(workspace, mark("brief"))
    answers = {
        "work": lambda _: mark("late"),
        "judge": checks({"result": "unmet", "reason": mark("late")}),
        "learn": lambda _: distilled(f"Be brief about {mark('note')}."),
    }
    if stage != "work":
        work()
    if stage == "learn":
        admin.judge(task, "reject", note=f"Be brief about {mark('note')}, please.")
    model.script(lambda body: (in_background(lambda: erase(admin, task)).result(60), answers[stage](body))[1])

    {"work": work, "judge": judge_outputs, "learn": learn}[stage]()

    assert fresh(task).erased_at
    assert_gone()


def test_a_providers_error_that_quotes_the_task_goes_too(admin, workspace, model):
    task = admin.add_task(workspace, mark("brief"))
    model.script(Error(403, f"Not allowed: {mark('error')}"))
    work()
    assert_planted("error")

    erase(admin, task)

    assert_gone()


@pytest.mark.parametrize("is_late", [False, True])
def test_a_providers_error_that_quotes_a_request_goes_too(admin, workspace, model, is_late):
    error = Error(403, f"Not allowed: {mark('error')}")

    def erase_it():
        erase(admin, Request.objects.get())

    requester.propose(admin, model, after(erase_it, lambda _: error) if is_late else error)
    if not is_late:
        erase_it()

    assert "denied access" in admin.read("/")
    assert_gone()


def test_a_providers_error_that_arrives_after_the_erasure_is_not_kept(admin, workspace, model):
    task = admin.add_task(workspace, mark("brief"))
    model.script(after(lambda: erase(admin, task), lambda _: Error(403, f"Not allowed: {mark('error')}")))

    work()

    assert_gone()


@pytest.mark.parametrize("runner", ["builtin", "external"])
def test_a_short_lesson_or_example_goes_from_other_tasks_prompts(admin, workspace, model, runner):
    model.script(mark("b"))
    task = admin.finished_task(workspace, mark("a"))
    admin.judge(task, "approve", note=mark("c"))
    admin.configure(workspace, runner=runner)
    later = admin.add_task(workspace)
    Outside(workspace)("getTask") if runner == "external" else work()
    prompt = f"/tasks/{later.id}/prompts/{later.events.get(kind=Event.Kind.PROMPT).seq}/"
    assert all(mark(door) in admin.read(prompt) for door in "abc")

    erase(admin, task)

    assert_gone()
    assert admin.read(prompt).count("[erased]") >= 3


def test_an_example_from_before_a_change_of_shape_goes_from_other_tasks_prompts(admin, workspace, model):
    model.default = f'{{"name":"{mark("name")}"}}'
    task = admin.finished_task(workspace)
    admin.judge(task, "approve")
    admin.configure(workspace, shape_kind="json", schema='{"type": "object"}')
    model.default = "{}"
    admin.finished_task(workspace)
    assert mark("name") in prompt_of(model.requests[-1])

    erase(admin, task)

    assert_gone()


def test_a_form_that_was_open_during_an_erasure_does_not_bring_the_text_back(admin, workspace):
    task = admin.finished_task(workspace, mark("brief"))
    admin.judge(task, "approve")
    erase(admin, task)

    page = admin.post(workspace.memory.get().get_absolute_url(), task=mark("brief"), output="Hello.")

    assert "was erased" in text_of(page)
    assert_gone()


def test_tasks_that_repeated_its_identifiers_are_listed(admin, workspace, model):
    task = admin.finished_task(workspace, "I am ann@example.com.")
    admin.judge(task, "approve")
    model.script("Like Ann@example.com.", "Like Ann@example.com.", "Write to bob@example.com.")
    borrower = admin.finished_task(workspace, "Greet Bob.")
    admin.finished_task(workspace, "Greet Cy.")

    assert "The task Greet Bob." in admin.read(f"/tasks/{task.id}/erase/")
    for tool in ("previewErasure", "eraseTask"):
        assert call(tool, taskId=task.id)["borrowingTaskIds"] == [borrower.id]


@pytest.mark.parametrize("is_late", [False, True])
def test_a_lesson_that_another_task_found_by_searching_goes_from_its_transcript(
    admin, workspace, model, monkeypatch, is_late
):
    admin.configure(workspace, recall_tokens=200)
    for number in range(3):
        admin.teach(workspace, f"Rule {number}: " + "be kind. " * 40)
    task = admin.finished_task(workspace)
    admin.judge(task, "reject", note=f"Refunds go to {mark('note')}.")
    model.script(Reply(tool_calls=[("search_memory", {"query": "refunds"})]))
    record = RunJournal.record_result

    def record_beside_an_erasure(journal, tool_call, result):
        assert mark("note") in result.text
        steps = [lambda: record(journal, tool_call, result), lambda: erase(admin, task)]
        for step in reversed(steps) if is_late else steps:
            step()

    monkeypatch.setattr(RunJournal, "record_result", record_beside_an_erasure)

    later = admin.finished_task(workspace)

    assert "- [erased]" in later.events.get(kind=Event.Kind.TOOL_RESULT).text
    assert_gone()


@pytest.mark.parametrize("choice", [{}, {"general_lessons": "on"}])
def test_a_general_lesson_stays_without_the_note_unless_the_admin_says_otherwise(
    admin, workspace, model, choice
):
    task, lesson = admin.finished_task(workspace, f"Write to {mark('note')}."), "Apologise for a late refund."
    admin.judge(task, "reject", note=f"Apologise to {mark('note')} for the late refund.")
    model.script(distilled(lesson))
    learn()
    assert f"The general lesson {lesson}" in admin.read(f"/tasks/{task.id}/erase/")

    erase(admin, task, **choice)

    assert_gone()
    assert lessons_of(workspace) == ([] if choice else [lesson])


def test_a_replays_outputs_go_and_its_report_still_opens(admin, workspace, model):
    (task,) = approved(admin, workspace, model)
    model.default = mark("trial")
    replay = replayed(admin, workspace, model, without_memory="on")
    assert_planted("trial")

    erase(admin, task)

    assert_gone()
    admin.read(replay.get_absolute_url())


def test_a_lesson_that_another_verdict_taught_too_goes_on_in_that_ones_words(admin, workspace):
    first, second = admin.finished_task(workspace), admin.finished_task(workspace)
    admin.judge(first, "reject", note="Always sign the letter.")
    admin.judge(second, "reject", note="always sign the letter")

    erase(admin, first)

    assert lessons_of(workspace) == ["always sign the letter"]
    admin.undo(second)
    assert lessons_of(workspace) == []


def test_an_erased_task_cannot_be_retried_judged_undone_or_written_to(admin, workspace):
    judged, open_, queued = (
        admin.finished_task(workspace),
        admin.finished_task(workspace),
        admin.add_task(workspace),
    )
    admin.judge(judged, "approve")
    for task in (judged, open_, queued):
        erase(admin, task)

    assert "Keep it" not in admin.read("/review/")
    admin.undo(judged)
    admin.judge(open_, "reject", note=mark("note"))
    admin.post(f"/tasks/{queued.id}/retry/")
    with pytest.raises(Refused, match="erased"):
        call("replyToTask", workspaceId=workspace.id, taskId=judged.id, text=mark("message"))

    assert [fresh(task).state for task in (judged, open_, queued)] == ["approved", "cancelled", "cancelled"]
    assert in_tables() == set()
    assert call("getTask", workspaceId=workspace.id, taskId=judged.id)["task"]["erasedAt"]


def test_only_an_admin_of_all_its_workspaces_erases_and_only_what_was_confirmed(
    admin, workspace, reviewer, outsider
):
    task = admin.add_task(workspace)
    request = admin.create("/requests/new/", text="Anything.")
    path = f"/tasks/{task.id}/erase/"
    for each in (path, f"/requests/{request}/erase/"):
        assert [person.post(each, confirm="on").status_code for person in (reviewer, outsider)] == [403, 404]
    assert "Tick the box" in text_of(admin.post(path))

    admin.submit(f"/tasks/{task.id}/move/", workspace_id=Workspace.objects.get(name="Elsewhere").id)

    assert "More would now be erased" in text_of(admin.post(path, confirm="on", tasks=task.id))
    assert Person("lena", "admin", workspace).post(path, confirm="on").status_code == 403
    assert not Task.objects.exclude(erased_at=None).exists()
