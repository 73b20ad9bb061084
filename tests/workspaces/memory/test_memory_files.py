import json
from io import BytesIO
from zipfile import ZipFile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from hypothesis import example, given, settings
from hypothesis import strategies as st

from foundation.accounts.models import AuditLine
from foundation.errors import Refused
from foundation.text import tidy
from tests.team import at_once, lessons_of, prompt_of, text_of
from tests.workspaces.supervisor import call
from workspaces.memory.models import ImportPreview
from workspaces.memory.transfer.formats import Entry, read_file, write_json, write_markdown

GUIDE = """\
# House style

<!-- Ask Zoë before changing this. -->
[![build](badge.svg)](https://example.org)

- [Words](#words)
- [Code](#code)

## Words

Write “café”, not
“cafe” — it costs €0.

Keep it plain. Never use:

* jargon
* [ ] Latin
    + except *etc.*

| Say | Not |
|---|---|
| use | utilise |

Code
----

### Tests

Name a test for its claim.

Bad:

```python
# not a heading
def test_1(): ...
```

### Never sleep in a test
"""
RULES = [
    "House style > Words: Write “café”, not “cafe” — it costs €0.",
    "House style > Words: Keep it plain.",
    "House style > Words > Never use: jargon",
    "House style > Words > Never use: Latin\n- except *etc.*",
    "House style > Words: Say: use; Not: utilise",
    "House style > Code > Tests: Name a test for its claim."
    "\nBad:\n```python\n# not a heading\ndef test_1(): ...\n```",
    "House style > Code: Never sleep in a test",
]
AWKWARD = (
    "## Lesson 9 (pinned)\n\n> quoted  \n\tOutput:\n```\n<!-- agentrq-memory, version 2 -->\u2028é\x0c😀"
)

pieces = st.sampled_from(
    [*AWKWARD.split("\n"), "\n", " ", ">", "Task:", "---", "\\", '"', "\ufeff", "\xa0", "\x85"]
)
texts = st.lists(pieces | st.text(max_size=6), min_size=1, max_size=8).map("".join).map(tidy).filter(bool)
entries = st.lists(st.builds(Entry, texts, st.none() | texts, st.booleans()), min_size=1, max_size=4)


def upload(person, workspace, data, name="guide.md"):
    file = SimpleUploadedFile(name, data.encode() if isinstance(data, str) else data)
    return person.post(f"/workspaces/{workspace.id}/memory/import/", file=file)


def answer(person, preview, button="import", value="", **fields):
    return person.submit(preview.redirect_chain[-1][0], **{button: value}, **fields)


def exported(person, workspace, form):
    return person.get(f"/workspaces/{workspace.id}/memory/export/?format={form}").content


def memory_of(workspace):
    return [Entry.of(item) for item in workspace.memory.active().order_by("-kind", "created_at")]


def export_of(**fields):
    return json.dumps({"format": "agentrq-memory", "version": 1} | fields)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(texts, entries)
@example("Docs", [Entry(AWKWARD, AWKWARD, True), Entry("+AGE- \x1b[0m \x80")])
def test_any_texts_survive_either_format(name, entries):
    for write in (write_json, write_markdown):
        assert read_file(write(name, entries).encode()) == sorted(
            entries, key=lambda entry: not entry.is_lesson
        )


@pytest.mark.parametrize("form", ["markdown", "json"])
def test_an_export_imports_exactly_and_only_once(workspace, admin, viewer, form):
    admin.submit(f"/memory/{admin.teach(workspace, AWKWARD).id}/pin/")
    admin.submit(f"/memory/{admin.teach(workspace, 'Retired.').id}/retire/")
    for lesson in ("Be brief.", "be brief."):
        admin.teach(workspace, lesson)
    admin.submit(f"/workspaces/{workspace.id}/memory/?kind=example", task="Be brief.", output=AWKWARD)
    other = admin.create_workspace("Other")
    file = exported(viewer, workspace, form)

    assert "Imported 3 lessons and 1 example." in text_of(
        answer(admin, upload(admin, other, file), follow=True)
    )
    assert "0 lessons and 0 examples; left out 4." in text_of(
        answer(admin, upload(admin, other, file), follow=True)
    )

    assert memory_of(other) == memory_of(workspace)
    assert exported(viewer, other, form) == file.replace(b"Docs", b"Other")
    assert AuditLine.objects.filter(action__in=["export_memory", "import_memory"]).count() == 4


def test_a_style_guide_is_previewed_and_only_ticked_rules_reach_the_worker(workspace, reviewer, model):
    preview = upload(reviewer, workspace, GUIDE)
    assert "7 new. Nothing has been added yet." in text_of(preview)
    assert lessons_of(workspace) == []

    tab = answer(reviewer, preview, shown="1 2 3 4 5 6 7", ticked=[1, 3], follow=True)

    assert lessons_of(workspace) == [RULES[0], RULES[2]]
    assert "Imported by ravi" in text_of(tab)
    assert "Imported from guide.md" in reviewer.read(workspace.memory.first().get_absolute_url())
    reviewer.finished_task(workspace)
    assert RULES[2] in prompt_of(model.requests[-1])
    assert "This preview is over" in text_of(reviewer.get(preview.redirect_chain[-1][0]))


def test_ticks_are_kept_from_page_to_page(workspace, reviewer, admin):
    preview = upload(reviewer, workspace, "".join(f"- Rule {number}\n" for number in range(1, 122)))
    assert "This preview is over" in text_of(admin.get(preview.redirect_chain[-1][0]))
    answer(reviewer, preview, "none")

    assert "121 of 121" in text_of(answer(reviewer, preview, "page", 2, shown="1 2", ticked=[2], follow=True))
    answer(reviewer, preview, shown="101 102", ticked=[101])

    assert lessons_of(workspace) == ["Rule 2", "Rule 101"]


def test_cancelling_keeps_nothing(workspace, reviewer):
    upload(reviewer, workspace, "An earlier file.")
    answer(reviewer, upload(reviewer, workspace, GUIDE), "cancel")

    assert not ImportPreview.objects.exists()
    assert not workspace.memory.exists()


def test_the_preview_says_why_an_entry_is_left_out(workspace, admin):
    admin.submit(f"/memory/{admin.teach(workspace, 'Retired.').id}/retire/")
    admin.submit(admin.teach(workspace, "Reworded.").get_absolute_url(), lesson="Better.")
    admin.configure(workspace, shape_kind="choice", choices="yes\nno")
    lessons = [{"text": text} for text in ("Retired.", "Reworded.", "x" * 4001, " ", "New.")]
    examples = [{"task": "Well?", "output": output} for output in ("perhaps", "yes")]
    file = export_of(lessons=[*lessons, {"text": "New.", "pinned": True}], examples=examples)

    preview = upload(admin, workspace, file)
    answer(admin, preview)

    for cause in (
        "was retired",
        "been reworded",
        "limit is 4,000",
        "be empty",
        "same as number 5",
        "output shape",
    ):
        assert cause in text_of(preview)
    assert memory_of(workspace) == [Entry("Better."), Entry("New.", None, True), Entry("Well?", "yes")]
    admin.configure(workspace, keeps_examples="")
    assert "keeps no examples" in text_of(upload(admin, workspace, file))


def test_a_large_memory_is_exported_in_parts_that_can_be_imported(workspace, admin, monkeypatch):
    answer(admin, upload(admin, workspace, GUIDE))
    monkeypatch.setattr("workspaces.memory.transfer.services.ENTRIES_A_FILE", 4)

    assert "7 lessons and 0 examples" in admin.read(f"/workspaces/{workspace.id}/memory/export/")
    with ZipFile(BytesIO(whole := exported(admin, workspace, "json"))) as archive:
        parts = [read_file(archive.read(name)) for name in archive.namelist()]
    assert [[entry.text for entry in part] for part in parts] == [RULES[:4], RULES[4:]]
    assert "Unpack it, and import its parts" in text_of(upload(admin, workspace, whole, "docs-memory.zip"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_files_as_people_save_them_read_like_clean_ones(encoding):
    memory = [Entry("Say “café”.\n\nAlways.", None, True), Entry("Price?", "€5")]
    for line_end in ("\n", "\r\n", "\r"):

        def read(text, line_end=line_end):
            return read_file(text.replace("\n", line_end).encode(encoding))

        for front_matter in ("", "---\ntitle: Style\ntags:\n  - a\n---\n", "+++\ntitle = 'Style'\n+++\n\n"):
            assert [entry.text for entry in read(front_matter + GUIDE)] == RULES
            assert read(front_matter + write_markdown("Docs", memory)) == memory
        assert read(write_json("Docs", memory)) == memory


@pytest.mark.parametrize(
    ("guide", "rules"),
    [
        ("---\nBe kind.\n\n---\nBe brief.", ["Be kind.", "Be brief."]),
        ("Avoid these words.\n\n- very\n- just", ["Avoid these words: very", "Avoid these words: just"]),
        ("**Don't**\n\n1. shout", ["Don't: shout"]),
        ("• Be kind.\n• Be brief.", ["Be kind.", "Be brief."]),
        ("Sign off with:\n\n> Yours, Ann", ["Sign off with:\nYours, Ann"]),
        ("- Avoid\n" + f"  - {'a' * 2100}\n" * 2, [f"Avoid: {'a' * 2100}"] * 2),
        ("Never return:\n\n- 500", ["Never return: 500"]),
        ("#\xa0Tone\n\n-\xa0Ask Zoe\u0308. ", ["Tone: Ask Zoë."]),
        ("```markdown\n# Tone\nBe kind.\n```\n", ["Tone: Be kind."]),
        (f"```json\n// mine\n{export_of(lessons=[{'text': 'Be kind.'}])}\n```", ["Be kind."]),
    ],
    ids=range(10),
)
def test_a_rule_keeps_what_it_depends_on(guide, rules):
    assert [entry.text for entry in read_file(guide.encode())] == rules


def test_a_bad_file_is_refused_with_its_cause(workspace, reviewer):
    mark = "<!-- agentrq-memory, version 1 -->\n"
    causes = {
        "limit is 10,000,000": b"x" * 10_000_001,
        "limit is 200,000": "word " * 40_001,
        "6,001 lines; the limit is 6,000": "- a\n" * 6001,
        "more than 5,000": export_of(lessons=[{"text": "x"}] * 5001),
        "binary data": bytes(range(256)),
        "damaged or cut short": b"PK\x03\x04\x14\x00\x00\x00\x08\x00\x81\x8d\x00",
        "no lessons or examples": "<!-- nothing -->",
        "Line 2, column 1 is not valid JSON": '{"format":\n',
        "nested too deeply": '{"a":' * 100_000,
        "Markdown is nested too deeply": "*a " * 2000 + "b" + " c*" * 2000,
        "not an export of memory": '[{"text": "x"}]',
        "format version 4": export_of(version=4),
        "format version 3": mark.replace("1", "3"),
        'Lesson 1 has the unknown key "pined"': export_of(lessons=[{"text": "x", "pined": True}]),
        'Example 1 needs a string called "output"': export_of(examples=[{"task": "x"}]),
        "Line 4 (“unquoted”)": f"{mark}## Lesson\n> x\nunquoted",
        "example at line 2 has no": f"{mark}## Example\nTask:\n> x",
    }
    for cause, data in causes.items():
        response = upload(reviewer, workspace, data)
        assert (response.status_code, cause in text_of(response)) == (422, True), cause


def test_a_supervisor_previews_imports_and_exports(workspace, admin):
    preview = call("previewMemoryImport", workspaceId=workspace.id, text=GUIDE, limit=5)
    assert ([entry["text"] for entry in preview["entries"]], preview["nextOffset"]) == (RULES[:5], 5)
    with pytest.raises(Refused, match="no number 8"):
        call("importMemory", workspaceId=workspace.id, text=GUIDE, skip=[8])

    done = call("importMemory", workspaceId=workspace.id, text=GUIDE, skip=[1])

    assert done == {"lessons": 6, "examples": 0, "leftOut": 1}
    other, offset = admin.create_workspace("Other"), 0
    while offset is not None:
        part = call("exportMemory", workspaceId=workspace.id, limit=4, offset=offset)
        call("importMemory", workspaceId=other.id, text=part["text"])
        offset = part.get("nextOffset")
    assert lessons_of(other) == RULES[1:]


@pytest.mark.postgres
def test_two_people_importing_at_once_make_no_doubles(workspace, admin, reviewer):
    first, second = upload(admin, workspace, GUIDE), upload(reviewer, workspace, GUIDE)

    at_once(lambda: answer(admin, first), lambda: answer(reviewer, second))

    assert lessons_of(workspace) == RULES


def test_the_examples_view_leads_to_the_import_of_past_work(workspace, reviewer):
    page = reviewer.get(f"/workspaces/{workspace.id}/memory/?kind=example")

    assert f'href="/workspaces/{workspace.id}/import-examples/"' in page.content.decode()
