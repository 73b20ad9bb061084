"""Exports, imports, merges and erasures carry a lesson's situation and check."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from hypothesis import given, settings
from hypothesis import strategies as st

from foundation.accounts.actors import COMMAND_LINE
from foundation.errors import Refused
from tests.integrations.erasure.traces import erase
from tests.reviews.learning.notes import noted
from tests.supervision.proposals.teams import draft, merge
from tests.team import fresh, prompt_of, text_of
from tests.workspaces.supervisor import call
from workspaces.memory.checks import Check
from workspaces.memory.models import LIKE_ITS_TASKS, MemoryVersion
from workspaces.memory.services import add_lesson, checked_lesson, reword
from workspaces.memory.transfer.formats import Entry, read_text, write_json, write_markdown

NEVER = {"kind": "never", "phrases": ["sorry"]}
MARK = "<!-- agentrq-memory, version 2 -->\n## Lesson\n> Be brief.\n"


def teach(workspace, text, **more):
    return call("teachWorkspace", workspaceId=workspace.id, text=text, **more)["lesson"]


def held(workspace):
    items = workspace.memory.active().as_taught()
    return [(each.current.text, each.current.terms, each.check_is_resting) for each in items]


def document(**lesson):
    return json.dumps(
        {"format": "agentrq-memory", "version": 2, "lessons": [{"text": "Be brief.", **lesson}]}
    )


@pytest.mark.parametrize("form", ["json", "markdown"])
def test_an_import_gives_the_same_lessons_once(admin, workspace, form):
    teach(workspace, "Be calm.", check=NEVER)
    workspace.memory.update(check_is_resting=True)
    teach(workspace, "Be calm.", when="refunds", check={"kind": "closes", "phrases": ["Best,\n`Ann`"]})
    teach(workspace, "Give the fee.", when=LIKE_ITS_TASKS)
    other = admin.create_workspace("Other")
    text = call("exportMemory", workspaceId=workspace.id, format=form)["text"]
    upload = SimpleUploadedFile("memory.txt", text.encode())

    preview = text_of(admin.post(f"/workspaces/{other.id}/memory/import/", file=upload))
    entries = call("previewMemoryImport", workspaceId=other.id, text=text)["entries"]
    counts = [call("importMemory", workspaceId=other.id, text=text)["lessons"] for _ in range(2)]

    assert "Only for: refunds · Check: Ends with “Best, `Ann`”" in preview
    assert (entries[0]["checkInWords"], entries[1]["when"]) == ("Never says “sorry”", "refunds")
    assert (counts, held(other)) == ([3, 0], held(workspace))


def test_a_lesson_that_has_lost_its_tasks_is_not_used_until_its_situation_is_named(admin, workspace, model):
    call("importMemory", workspaceId=workspace.id, text=document(when=LIKE_ITS_TASKS))
    item = workspace.memory.get()

    admin.finished_task(workspace)
    assert "Be brief." not in prompt_of(model.requests[-1])
    assert "No task is given this lesson" in admin.read(item.get_absolute_url())

    call("updateLesson", lessonId=item.id, when="greetings")
    admin.finished_task(workspace)
    assert "Be brief." in prompt_of(model.requests[-1])


WORDS = st.text(st.sampled_from('ab é"\\`>#:-\n\t\u2028{}'), min_size=1, max_size=12).filter(str.strip)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(WORDS, st.lists(WORDS, min_size=1, max_size=3), st.sampled_from([write_json, write_markdown]))
def test_any_situation_and_phrases_are_read_as_written(when, phrases, write):
    version = checked_lesson("Be brief.", when, Check.given({"kind": "never", "phrases": phrases}))
    entry = Entry(version.text, when=version.when, check_json=version.check_json)

    assert read_text(write("Docs", [entry])) == [entry]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (document(check={"kind": "never"}), "Lesson 1: .* needs its phrases"),
        (document(check={"kind": "pattern", "pattern": "("}), "Lesson 1: The pattern"),
        (document(check="never sorry"), "Lesson 1: a check must be an object"),
        (document(when=3), 'Lesson 1: "when" must be a string'),
        (f"{MARK}Check: never sorry", "The check at line 4 is not valid JSON"),
        (f'{MARK}Check: {{"kind": "rhymes"}}', "The lesson at line 2: A check's kind"),
        (f"{MARK}When: a\nWhen: b", "Line 5: a lesson has only one “When:”"),
    ],
)
def test_a_bad_check_in_a_file_is_named_by_its_place(text, cause):
    with pytest.raises(Refused, match=cause):
        read_text(text)


@pytest.mark.parametrize(
    ("lesson", "why"),
    [
        ({}, "Already in memory, for one situation."),
        ({"when": "refunds", "check": {"kind": "length", "most": 9}}, "without this check"),
        ({"text": "No apologies.", "when": "Refunds", "check": NEVER}, "the same check and situation"),
    ],
)
def test_an_import_neither_doubles_nor_widens_a_lesson(workspace, lesson, why):
    teach(workspace, "Be brief.", when="refunds", check=NEVER)

    (entry,) = call("previewMemoryImport", workspaceId=workspace.id, text=document(**lesson))["entries"]

    assert why in entry["leftOut"]


def test_a_merge_joins_the_same_rule_and_loses_no_situation_or_check(admin, workspace, model):
    gone = admin.create_workspace("Gone")
    teach(workspace, "Do not apologise.", check=NEVER)
    teach(workspace, "Be brief.")
    teach(gone, "No regrets.", check=NEVER)
    teach(gone, "Be brief.", when="refunds", check={"kind": "length", "most": 9})

    merge(admin, gone, workspace)

    assert sorted(each[:2] for each in held(workspace)) == [
        ("Be brief.", ""),
        ("Be brief.", "Only for: refunds · Check: Has at most 9 words"),
        ("Do not apologise.", "Check: Never says “sorry”"),
    ]


def test_a_merge_shows_checks_that_cannot_both_be_met(admin, workspace, model):
    gone = admin.create_workspace("Gone")
    teach(workspace, "Sign off warmly.", check={"kind": "closes", "phrases": ["Love"]})
    teach(gone, "Be formal.", check={"kind": "closes", "phrases": ["Yours"]})

    page = admin.read(draft(admin, "merge", workspace, gone).get_absolute_url())

    assert "Docs: Sign off warmly. (End with “Love”) Gone: Be formal. (End with “Yours”) Both stay" in page


@pytest.mark.parametrize(
    ("terms", "stays"),
    [
        ({"when": "messages from Olga Quixley"}, False),
        ({"check": Check(kind="never", phrases=("Olga Quixley",))}, False),
        ({"check": Check(kind="pattern", pattern=r"\bquixley@example\.com", present=False)}, False),
        ({"when": "refunds", "check": Check.given(NEVER)}, True),
    ],
)
def test_an_erasure_reaches_details_in_every_version_and_copy(admin, workspace, terms, stays):
    task = admin.add_task(workspace, "Hello, I am Olga Quixley (quixley@example.com). Where is my refund?")
    first = Check(kind="always", phrases=("Quixley",))
    item = add_lesson(
        workspace, "Be discreet.", when="Quixley", check=first, by=COMMAND_LINE, task_id=task.id
    ).item
    reword(item, "Be discreet.", by=COMMAND_LINE, **{"when": "", "check": None} | terms)
    text = call("exportMemory", workspaceId=workspace.id)["text"]
    call("importMemory", workspaceId=admin.create_workspace("Other").id, text=text)

    erase(admin, task)

    assert "quixley" not in str(list(MemoryVersion.objects.values())).lower()
    assert (fresh(item).is_active, bool(item.current.terms)) == (stays, stays)


def test_erasing_a_task_leaves_an_earlier_lesson_to_which_it_only_gave_a_check(admin, workspace, model):
    noted(admin, workspace, "Never say kindly.")
    item = workspace.memory.get()
    model.default = "Kindly wait for our letter."
    task = admin.finished_task(workspace)
    admin.judge(task, "edit", note="Never say kindly.", edited_text="Please wait for our letter.")
    assert fresh(item).current.check_json

    erase(admin, task)

    assert held(workspace) == [("Never say kindly.", "Check: Never says “kindly”", False)]
