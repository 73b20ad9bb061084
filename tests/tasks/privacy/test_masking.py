import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from foundation.errors import Refused
from tasks.models import Event
from tests.model_server import Reply
from tests.reviews.judge.scripted_judge import checks, reviewed
from tests.supervision.requests import requester
from tests.tasks.privacy.outside import Outside
from tests.team import distilled, fresh, learn, lessons_of, prompt_of, text_of, work
from tests.workspaces.supervisor import call
from workspaces.memory.models import MemoryVersion
from workspaces.models import Workspace
from workspaces.privacy import identifiers

ASKED = "I am Ngozi Okafor of 14 Elm Street, Leeds. Write to ngozi@example.com or ring 020 7946 0958."
ANSWERED = "Dear Ms Okafor, we will ring +44 20 7946 0958."
MASKED = (
    "I am [NAME_1] of [ADDRESS_1], [ADDRESS_2]. Write to [EMAIL_1] or ring [PHONE_1].",
    "Dear Ms [NAME_1], we will ring [PHONE_1].",
)
NOTE = "Apologise to Ms Okafor, and copy in Martina at martina@shop.example."
MASKED_NOTE = "Apologise to Ms [NAME_1], and copy in Martina at martina@shop.example."


@pytest.fixture
def masking(admin, model):
    """With default settings."""
    made = call("createWorkspace", name="Letters", description="Answer the customers of Zentrix.")
    return Workspace.objects.get(pk=made["workspace"]["id"])


def versions(workspace):
    return list(
        MemoryVersion.objects.filter(item__workspace=workspace).order_by("id").values_list("text", "output")
    )


def approve(person, workspace, model, brief=ASKED, output=ANSWERED, **fields):
    model.script(output)
    task = person.finished_task(workspace, brief)
    person.judge(task, "approve", **fields)
    return task


def next_prompt(person, workspace, model, brief="Please ring me."):
    person.finished_task(workspace, brief)
    return prompt_of(model.requests[-1])


def stored_prompt(person, task):
    seq = task.events.filter(kind=Event.Kind.PROMPT).last().seq
    return prompt_of(person.get(f"/tasks/{task.id}/prompts/{seq}/?format=json").json())


def leaks(text):
    return [each for each in ("Ngozi", "Okafor", "Elm", "Leeds", "ngozi@", "7946") if each in text]


def test_the_next_customer_gets_placeholders_and_the_stored_text_stays_whole(admin, masking, model):
    approve(admin, masking, model, note=NOTE)

    prompt = next_prompt(admin, masking, model)

    assert [each for each in (*MASKED, MASKED_NOTE) if each not in prompt] == []
    assert (leaks(prompt), versions(masking)) == ([], [(ASKED, ANSWERED), (NOTE, "")])


def test_the_form_for_a_new_workspace_starts_with_masking(admin):
    assert admin.get("/workspaces/new/").context["form"]["keeps_examples"].value() == "masked"


def test_turning_masking_off_and_on_changes_later_prompts_and_no_earlier_one(admin, masking, model):
    approve(admin, masking, model, note=NOTE)
    sent = {}
    for examples in ("masked", "verbatim", "none", "masked"):
        call("updateWorkspace", id=masking.id, examples=examples)
        task = admin.finished_task(masking, "Please ring me.")
        sent[task] = prompt_of(model.requests[-1])

    assert [bool(leaks(prompt)) for prompt in sent.values()] == [False, True, False, False]
    assert {task: stored_prompt(admin, task) for task in sent} == sent


def test_erasure_reaches_a_masked_prompt_and_a_masked_search_result(admin, masking, model):
    call("updateWorkspace", id=masking.id, recallTokens=200)
    for number in range(3):
        admin.teach(masking, f"Rule {number}: " + "be kind. " * 40)
    source = approve(admin, masking, model, note=NOTE)
    model.script(Reply(tool_calls=[("search_memory", {"query": "apologise"})]))
    later = admin.finished_task(masking, "Please ring me.")
    assert MASKED_NOTE in later.events.get(kind=Event.Kind.TOOL_RESULT).text
    assert (MASKED[1] in stored_prompt(admin, later), leaks(stored_prompt(admin, later))) == (True, [])

    call("eraseTask", taskId=source.id)

    shown = stored_prompt(admin, later)
    assert ("[erased]" in shown, "Martina" in shown, "we will ring" in shown) == (True, False, False)


def test_an_outside_agent_is_given_placeholders_at_every_door(admin, masking, model):
    approve(admin, masking, model, note=NOTE)
    call("updateWorkspace", id=masking.id, runner="external")
    task, agent = admin.add_task(masking, "Please ring me."), Outside(masking)

    def read(**arguments):
        return agent("getTask", **arguments).for_program().data.task.prompt

    previewed, given, again = read(taskId=task.id), read(), read(taskId=task.id)
    found = agent("searchMemory", query="Ngozi Okafor")

    assert previewed == given == again == stored_prompt(admin, task)
    assert [(MASKED[0] in each, MASKED_NOTE in each, leaks(each)) for each in (given, found)] == [
        (True, True, [])
    ] * 2


def test_the_judge_and_the_distiller_get_masked_lessons(admin, masking, model):
    approve(admin, masking, model, note=NOTE)
    model.script(distilled(""))
    learn()
    model.requests.clear()
    call("updateWorkspace", id=masking.id, reviewPolicy="supervisor_first")

    task = reviewed(admin, masking, model, checks(), output="Hello.")
    admin.judge(task, "reject", note="Apologise first.")
    model.script(distilled("Apologise first, to [NAME_1].", quote="Apologise first"))
    learn()

    assert [(MASKED_NOTE in prompt_of(each), leaks(prompt_of(each))) for each in model.requests] == [
        (True, [])
    ] * 3
    assert lessons_of(masking) == [NOTE, "Apologise first."]


def test_what_the_mission_a_lesson_or_the_task_at_hand_says_stays(admin, masking, model):
    admin.teach(masking, "Returns go to 12 Mill Lane, York.")
    output = "Zentrix thanks Ngozi Okafor. Send your Quorvia to 12 Mill Lane."
    approve(admin, masking, model, f"{ASKED} My Quorvia broke.", output)

    prompt = next_prompt(admin, masking, model, "Is the Quorvia waterproof?")

    assert "Zentrix thanks [NAME_1]. Send your Quorvia to 12 Mill Lane." in prompt
    tried = call("tryMasking", workspaceId=masking.id, text=output)["masked"]
    assert tried == "Zentrix thanks [NAME_1]. Send your [NAME_2] to 12 Mill Lane."


def test_an_erasure_lists_a_task_that_repeats_the_customers_address_but_not_the_teams(admin, masking, model):
    admin.teach(masking, "Returns go to 12 Mill Lane, York.")
    source = approve(admin, masking, model, output="Send it to 12 Mill Lane, York.")
    ours = approve(admin, masking, model, "Where do returns go?", "To 12 Mill Lane, York.")
    model.default = "To 14 Elm Street."
    theirs = admin.finished_task(masking, "Where is my parcel?")

    page = admin.read(f"/tasks/{source.id}/erase/")

    assert (ours.title in page, theirs.title in page) == (False, True)


def test_what_a_note_brought_stays_though_the_revision_repeats_it(admin, masking, model):
    task = admin.finished_task(masking, ASKED)
    admin.judge(task, "revise", note="Tell Ngozi that returns go to 12 Mill Lane, care of Dana Weiss.")
    model.default = "Send it to Dana Weiss, 12 Mill Lane."
    work()
    assert "[NAME_" not in prompt_of(model.requests[-1])
    admin.judge(task, "approve")
    # Or the example would be kept for tasks like its own.
    call("updateLesson", lessonId=masking.memory.lessons().get().id, when="")

    later = admin.finished_task(masking, "How do I return it?")

    prompt = prompt_of(model.requests[-1])
    assert "Tell [NAME_1] that returns go to 12 Mill Lane, care of Dana Weiss." in prompt
    assert model.default in prompt
    assert "somebody else's details" not in admin.read(f"/review/{later.id}/")


def test_a_lesson_is_masked_for_what_came_in_a_file_and_after_an_export_or_a_pin(admin, masking, model):
    task = admin.finished_task(
        masking, "Answer this.", attachments=[SimpleUploadedFile("a.txt", ASKED.encode())]
    )
    admin.judge(task, "reject", note=NOTE)
    other = admin.create_workspace("Other", keeps_examples="masked")
    call("importMemory", workspaceId=other.id, text=call("exportMemory", workspaceId=masking.id)["text"])

    assert [MASKED_NOTE in next_prompt(admin, each, model) for each in (masking, other)] == [True, True]
    admin.submit(f"{masking.memory.get().get_absolute_url()}pin/")
    assert MASKED_NOTE in next_prompt(admin, masking, model)
    assert f"given this as: {MASKED_NOTE}" in admin.read(masking.memory.get().get_absolute_url())
    assert "other people's details masked" in admin.read(f"/review/{masking.tasks.latest('created_at').id}/")


def test_the_planner_gets_nothing_of_an_earlier_requests_customer(admin, masking, model):
    plan = requester.plan(
        requester.step(1, "Refund Ngozi Okafor", "Letters", context="She is at ngozi@example.com.")
    )
    text = "Prepare the refund letter and the apology and the voucher for our customer {}."
    model.default = requester.by_goal
    first = requester.start(admin, model, plan, text=text.format("Ngozi Okafor"))
    requester.judge(
        admin, first, "Refund Ngozi Okafor", "reject", note="Say why Okafor is owed it.", brief_at_fault="on"
    )

    later = requester.propose(
        admin, model, requester.plan(requester.step(1, "X", "Letters")), text.format("Bo Li")
    )
    prompt = prompt_of(requester.calls(model, "planning")[-1])
    requester.act(admin, f"/requests/{later.id}/use-similar/")

    assert ("Refund [NAME_1]" in prompt, "Say why [NAME_1] is owed it." in prompt) == (True, True)
    assert leaks(prompt + admin.read(later.get_absolute_url()).replace("Ngozi Okafor.", "")) == []
    assert requester.step_of(later, "Refund [NAME_1]").context == "She is at [EMAIL_1]."


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({}, {"note": "Hi\n[EMAIL_1]", "account": "[ACCOUNT_1]", "phone": 1000000000}),
        (
            {"pattern": r"^\d{8}$"},
            {"note": "Hi\nxxx@xxxxxxx.xxx", "account": "00000000", "phone": 1000000000},
        ),
        ({"pattern": "^1"}, None),
    ],
)
def test_a_masked_output_keeps_its_schema_or_is_not_given(admin, model, rule, expected):
    schema = {
        "type": "object",
        "properties": {"account": {"type": "string"} | rule, "phone": {"type": "integer"}},
    }
    workspace = admin.create_workspace(keeps_examples="masked", shape_kind="json", schema=json.dumps(schema))
    output = {"note": "Hi\nann@example.com", "account": "12345678", "phone": 4155550132}
    approve(admin, workspace, model, "Extract it.", json.dumps(output))
    model.default = "{}"

    admin.finished_task(workspace)

    answers = [each["content"] for each in model.requests[-1]["messages"] if each["role"] == "assistant"]
    assert list(map(json.loads, answers)) == ([expected] if expected else [])


def test_a_choice_is_never_masked(admin, model):
    workspace = admin.create_workspace(keeps_examples="masked", shape_kind="choice", choices="Ann Lee\nBo Li")
    approve(admin, workspace, model, output="Ann Lee")
    model.default = "Bo Li"

    assert f'{MASKED[0]}\n{{"answer": "Ann Lee"}}' in next_prompt(admin, workspace, model)


def test_a_bad_pattern_is_refused_with_its_reason(workspace, monkeypatch):
    monkeypatch.setattr(identifiers, "SECONDS_A_SEARCH", 0.05)
    reasons = {
        "(": "not a regular expression",
        r"\d*": "nothing at all",
        r"\w+": "ordinary words",
        "((a{900}){900}){900}": "too large",
        "a(?R)?": "recursion",
        r"(\d|\d\d)+#": "takes too long",
    }

    for pattern, reason in reasons.items():
        with pytest.raises(Refused, match=reason):
            call("updateWorkspace", id=workspace.id, examples="masked", maskPatterns=[pattern])

    assert (fresh(workspace).mask_patterns, workspace.masks_examples) == ("", False)


def test_an_admin_tries_patterns_and_sees_the_lessons_that_hold_an_identifier(
    admin, workspace, reviewer, outsider
):
    path = f"/workspaces/{workspace.id}/masking/"
    lesson = admin.teach(workspace, "Copy in bob@example.com.")

    page = text_of(admin.submit(path, mask_patterns=r"ZX\d+", text="zx12 for <b>a@b.org</b>", follow=True))

    assert "[ID_1] for <b>[EMAIL_1]</b>" in page
    assert "Copy in bob@example.com." in page
    assert fresh(workspace).mask_patterns == ""
    assert "not a regular expression" in text_of(admin.post(path, mask_patterns="(", save=""))
    assert call("tryMasking", workspaceId=workspace.id, text="zx12", patterns=[r"ZX\d+"]) == {
        "masked": "[ID_1]"
    }
    assert call("listLessonsWithIdentifiers", workspaceId=workspace.id)["lessons"][0]["id"] == lesson.id
    assert [person.get(path).status_code for person in (reviewer, outsider)] == [403, 404]


def test_the_three_ways_of_keeping_are_one_choice_in_the_form_and_over_mcp(admin, workspace):
    for examples, value in (("masked", "masked"), ("none", ""), ("verbatim", "on")):
        changed = call("updateWorkspace", id=workspace.id, examples=examples, lessonsNeedApproval=True)
        form = admin.get(f"/workspaces/{workspace.id}/settings/").context["form"]
        assert (changed["workspace"]["examples"], form["keeps_examples"].value()) == (examples, value)
        assert form["lessons_need_approval"].value()


def test_where_lessons_need_approval_only_an_admin_imports_them(admin, reviewer, workspace):
    admin.configure(workspace, lessons_need_approval="on")

    for person, count in ((reviewer, 0), (admin, 1)):
        file = SimpleUploadedFile("guide.md", b"- Always sign the letter.")
        preview = person.submit(f"/workspaces/{workspace.id}/memory/import/", file=file, follow=True)
        person.post(preview.redirect_chain[-1][0], **{"import": ""})
        assert workspace.memory.count() == count


def test_a_reviewer_is_warned_when_a_note_with_an_identifier_becomes_a_lesson(admin, workspace):
    page = admin.judge(admin.finished_task(workspace), "reject", note="Copy in bob@example.com.", follow=True)

    assert "This lesson holds bob@example.com" in text_of(page)
    assert "This lesson holds" in admin.read(workspace.memory.get().get_absolute_url())
