import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from foundation.errors import Refused
from supervision.models import Sample
from tasks.models import Event
from tests.requests.asking import ask
from tests.team import fresh, prompt_of, text_of
from tests.workspaces.supervising import call
from workspaces import administration
from workspaces.models import MemoryVersion
from workspaces.privacy import patterns

ASKED, ANSWERED = "I am ann@example.com, on 020 7946 0958.", "We will ring +44 20 7946 0958."
MASKED = ("I am [EMAIL_1], on [PHONE_1].", "We will ring [PHONE_1].")


@pytest.fixture
def masking(admin, model):
    return admin.create_workspace(keeps_examples="masked")


def versions(workspace):
    return list(
        MemoryVersion.objects.filter(item__workspace=workspace).order_by("id").values_list("text", "output")
    )


def approve(person, workspace, model, brief=ASKED, output=ANSWERED):
    model.script(output)
    task = person.finished_task(workspace, brief)
    person.judge(task, "approve")
    return task


def import_rows(workspace):
    rows = json.dumps({"text": ASKED, "output": ANSWERED})
    return call("importExamples", workspaceId=workspace.id, content=rows)["examplesAdded"]


def test_an_approved_output_reaches_the_next_task_masked(admin, masking, model):
    task = approve(admin, masking, model)

    admin.finished_task(masking, "Please ring me.")

    assert versions(masking) == [MASKED]
    assert MASKED[1] in prompt_of(model.requests[-1])
    assert "7946" not in prompt_of(model.requests[-1])
    assert fresh(task).output.text == ANSWERED


def test_the_memory_tab_and_mcp_mask_what_is_added_and_reworded(admin, masking):
    admin.submit(f"/workspaces/{masking.id}/memory/?kind=example", task=ASKED, output=ANSWERED)
    admin.submit(masking.memory.get().get_absolute_url(), task=f"{ASKED} Hi.", output=ANSWERED)
    call("teachWorkspace", workspaceId=masking.id, text=ASKED, output=ANSWERED)

    assert versions(masking) == [MASKED, (f"{MASKED[0]} Hi.", MASKED[1]), MASKED]


def test_both_imports_mask_and_make_no_doubles_whatever_changes_between(admin, masking):
    source = admin.create_workspace("Source")
    import_rows(source)
    exported = call("exportMemory", workspaceId=source.id)["text"]
    call("importMemory", workspaceId=masking.id, text=exported)
    assert versions(masking) == [MASKED]

    for change in (
        {},
        {"maskPatterns": ["ring"]},
        {"description": "Ring 020 7946 0958."},
        {"examples": "verbatim"},
    ):
        call("updateWorkspace", id=masking.id, **change)
        call("importMemory", workspaceId=masking.id, text=exported)
        assert (import_rows(masking), masking.memory.count()) == (0, 1)


def test_an_upload_is_masked_and_the_routers_samples_reach_no_prompt(admin, masking, model):
    file = SimpleUploadedFile("past.jsonl", json.dumps({"text": ASKED, "output": ANSWERED}).encode())
    admin.submit(f"/workspaces/{masking.id}/import-examples/", file=file)

    admin.create_workspace("Other", "Do other things.")
    ask(admin, "I am waiting for you to ring.")
    admin.finished_task(masking, "I am waiting for you to ring.")

    assert (versions(masking), Sample.objects.get(source="import").text) == ([MASKED], ASKED)
    assert "ann@" not in json.dumps(model.requests)


def test_switching_masking_on_covers_stored_examples_their_history_and_old_prompts(admin, workspace, model):
    approve(admin, workspace, model, f"{ASKED} Order ZX-123.", "Ring a@b.io now.")
    later = admin.finished_task(workspace, "Please ring me.")
    item = workspace.memory.get()
    admin.submit(item.get_absolute_url(), task=ASKED, output=ANSWERED)
    MemoryVersion.objects.update(embedding=b"old", embedded_with="old")
    stamp = fresh(item).stamp

    admin.configure(workspace, keeps_examples="masked")
    admin.submit(f"/workspaces/{workspace.id}/masking/", mask_patterns=r"zx-\d+", save="")

    assert versions(workspace) == [(f"{MASKED[0]} Order [ID_1].", "Ring [EMAIL_2] now."), MASKED]
    assert not MemoryVersion.objects.exclude(embedding=None).exists()
    assert fresh(item).stamp > stamp
    shown = admin.read(f"/tasks/{later.id}/prompts/{later.events.get(kind=Event.Kind.PROMPT).seq}/")
    assert ("Ring [EMAIL_2] now." in shown, "ann@" in shown) == (True, False)


def test_patterns_that_are_saved_at_once_bring_back_nothing_that_either_masked(admin, masking, monkeypatch):
    call("teachWorkspace", workspaceId=masking.id, text="Is ZX-1 with QY-2?", output="Yes.")
    begin = administration.begin_masking

    def overtaken(*arguments, **options):
        monkeypatch.setattr(administration, "begin_masking", begin)
        begun = begin(*arguments, **options)
        call("updateWorkspace", id=masking.id, maskPatterns=[r"ZX-\d"])
        return begun

    monkeypatch.setattr(administration, "begin_masking", overtaken)
    admin.submit(f"/workspaces/{masking.id}/masking/", mask_patterns=r"QY-\d", save="")

    assert versions(masking) == [("Is [ID_1] with [ID_2]?", "Yes.")]


def test_what_the_mission_says_stays_until_the_mission_drops_it(admin, model):
    workspace = admin.create_workspace(mission="Sign as help@shop.example.", keeps_examples="masked")
    approve(admin, workspace, model, output="Write to help@shop.example.")
    assert versions(workspace)[0][1] == "Write to help@shop.example."

    call("updateWorkspace", id=workspace.id, description="Be kind.")

    assert versions(workspace)[0][1] == "Write to [EMAIL_2]."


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
def test_a_masked_output_keeps_its_schema_or_is_not_kept(admin, model, rule, expected):
    schema = {
        "type": "object",
        "properties": {"account": {"type": "string"} | rule, "phone": {"type": "integer"}},
    }
    workspace = admin.create_workspace(keeps_examples="masked", shape_kind="json", schema=json.dumps(schema))
    output = {"note": "Hi\nann@example.com", "account": "12345678", "phone": 4155550132}

    task = approve(admin, workspace, model, output=json.dumps(output))

    assert fresh(task).state == "approved"
    assert [json.loads(output) for _, output in versions(workspace)] == ([expected] if expected else [])


def test_a_choice_is_never_masked(admin, model):
    workspace = admin.create_workspace(
        keeps_examples="masked", shape_kind="choice", choices="a@b.org\nc@d.org"
    )

    approve(admin, workspace, model, output="a@b.org")

    assert versions(workspace) == [(MASKED[0], "a@b.org")]


def test_a_bad_pattern_is_refused_with_its_reason(workspace, monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS_A_SEARCH", 0.05)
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

    page = text_of(admin.submit(path, mask_patterns=r"ZX\d+", text="zx12 for <b>a@b.org</b>"))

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
        preview = person.submit(f"/workspaces/{workspace.id}/memory/import/", file=file)
        person.post(preview.redirect_chain[-1][0], **{"import": ""})
        assert workspace.memory.count() == count


def test_a_reviewer_is_warned_when_a_note_with_an_identifier_becomes_a_lesson(admin, workspace):
    page = admin.judge(admin.finished_task(workspace), "reject", note="Copy in bob@example.com.")

    assert "This lesson holds bob@example.com" in text_of(page)
    assert "This lesson holds" in admin.read(workspace.memory.get().get_absolute_url())
