import csv
import io
import json

from asgiref.sync import async_to_sync
from django.test import AsyncClient
from django.utils import timezone
from openpyxl import load_workbook

from integrations.search import export
from tasks.models import Task
from tests.tasks.tools.calls import use
from tests.team import text_of
from tests.workspaces.supervisor import call


def exported(person, query):
    return b"".join(person.get(f"/tasks/export/?{query}").streaming_content)


def test_one_search_finds_tasks_outputs_lessons_and_requests_for_those_who_may_see_them(
    admin, outsider, workspace, model
):
    admin.add_task(workspace, "Plan the party.\nIt is in Örebro.")
    model.default = "Try <b>ÖREBRO</b> castle."
    admin.finished_task(workspace, "Name a sight.")
    admin.teach(workspace, "Spell Örebro with its dots.")
    admin.create("/requests/new/", text="Book a train to Örebro.")

    page = admin.get("/search/?q=örebro")

    for found in ("Plan the party.", "Name a sight.", "with its dots", "Book a train"):
        assert found in text_of(page)
    assert "&lt;b&gt;<mark>ÖREBRO</mark>" in page.text
    assert "Nothing matches" in outsider.read("/search/?q=örebro")
    assert "Name a sight" not in admin.read("/search/?q=örebro&in=lessons")


def test_a_phrase_an_id_and_a_reference_are_found_and_wildcards_are_text(admin, workspace):
    task = admin.add_task(workspace, "Red wine and white bread.")
    call("createTask", workspaceId=workspace.id, title="White wine", reference="shop#12")

    def titles(query):
        page = admin.client.get("/search/", {"q": query})
        return [hit.title for _, hits, _ in page.context["groups"] for hit in hits]

    assert titles("wine white") == ["White wine", task.title]
    assert titles('"white wine"') == titles("shop#12") == ["White wine"]
    assert titles(task.id) == [task.title]
    assert titles("%") == titles("é.*(") == titles("\0") == []


def test_an_export_has_the_filtered_tasks_and_only_approved_outputs(admin, outsider, workspace, monkeypatch):
    monkeypatch.setattr(export, "BATCH", 2)
    edited, rejected, waiting = (admin.finished_task(workspace, f"Task {n}.") for n in range(3))
    admin.judge(edited, "edit", edited_text="Zwölf\u2028lines")
    admin.judge(rejected, "reject", note="No.")
    Task.objects.update(created_at=timezone.now().replace(year=2020, month=3, day=31), metadata={"pull": 12})

    rows = {row["id"]: row for row in map(json.loads, exported(admin, "format=jsonl").decode().splitlines())}

    assert [(rows[t.id]["output"], rows[t.id]["verdict"]) for t in (edited, rejected, waiting)] == [
        ("Zwölf\u2028lines", "edit"),
        (None, "reject"),
        (None, None),
    ]
    assert rows[edited.id]["metadata"] == {"pull": 12}
    counts = {"": 3, "state=approved": 1, "q=task+1": 1, "to=2020-03-31": 3, "from=2020-04-01": 0}
    assert {query: exported(admin, f"format=jsonl&{query}").count(b"\n") for query in counts} == counts
    assert exported(outsider, f"format=jsonl&workspace={workspace.id}") == b""
    assert "Write a day like" in admin.read("/tasks/?from=March")


def test_a_csv_export_runs_no_formula_and_keeps_a_list(admin, workspace):
    task = admin.finished_task(workspace, "=1+1")
    admin.judge(task, "edit", edited_text="Done:\n- one\n- SUM(A1);@x\n-2+3")

    @async_to_sync
    async def download():
        client = AsyncClient()
        client.cookies = admin.client.cookies
        return b"".join([chunk async for chunk in (await client.get("/tasks/export/")).streaming_content])

    (row,) = csv.DictReader(io.StringIO(download().decode("utf-8-sig")))
    assert (row["brief"], row["output"]) == ("'=1+1", "Done:\n- one\n'- SUM(A1);'@x\n'-2+3")


def test_an_xlsx_export_keeps_every_text_and_names_the_files(admin, workspace, model):
    model.script(use("write_file", name="report.csv", content="a,b"))
    task = admin.finished_task(workspace, "<r>=1+1</r>")
    text = "- one (1)\n=SUM(A1)\n" + "🙂" * 20_000
    admin.judge(task, "edit", edited_text=text)

    header, *rows = load_workbook(io.BytesIO(exported(admin, "format=xlsx"))).active.values
    first, rest = (dict(zip(header, row, strict=True)) for row in rows)

    assert (first["brief"], first["output"] + rest["output"], rest["id"]) == (task.brief, text, task.id)
    [file] = json.loads(exported(admin, "format=jsonl"))["files"]
    assert first["files"] == f"report.csv ({file['url']})"
    assert admin.get(file["url"]).getvalue() == b"a,b"


def test_an_output_downloads_as_markdown(admin, workspace):
    task = admin.finished_task(workspace, 'Write "a/b" notes.')

    response = admin.get(f"/outputs/{task.output_id}.txt?download")

    assert response["Content-Disposition"] == 'attachment; filename="write-ab-notes.md"'
    assert response.text == f"{task.output.text}\n"
