import base64
import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agentrq.cli import main
from foundation import limits
from foundation.accounts.models import AuditLine
from integrations.imports import examples
from supervision.routing.models import Sample
from supervision.routing.router import preview
from tests.agentrq.mcp.agents import Failed
from tests.agentrq.mcp.conftest import boss, connect, server, url_for  # noqa: F401
from tests.integrations.imports.files import as_csv, as_json_lines, as_xlsx
from tests.real_models import real_embedder
from tests.team import Person, at_once, text_of
from workspaces import jobs
from workspaces.memory import recall
from workspaces.memory.models import MemoryVersion
from workspaces.models import Workspace

HEADER = ("text", "output")
PARCEL, BILL, PASSWORD = (
    ("My parcel never arrived.", "shipping"),
    ("You billed me twice.", "billing"),
    ("I forgot my password.", ""),
)
PAST_WORK = as_csv([HEADER, PARCEL, BILL, PASSWORD, PARCEL])


def upload(person, workspace, data=PAST_WORK, **fields):
    file = SimpleUploadedFile("past.csv", data)
    return text_of(person.post(f"/workspaces/{workspace.id}/import-examples/", file=file, **fields))


def numbered(count, start=0):
    return [(f"Order {number} is wrong.", "orders") for number in range(start, start + count)]


def examples_of(workspace):
    items = workspace.memory.examples().active().order_by("current_id")
    return list(items.values_list("current__text", "current__output"))


def test_an_upload_makes_examples_and_routing_samples(workspace, reviewer):
    page = upload(reviewer, workspace)

    assert "Read 4 rows. Added 2 examples and 3 routing samples." in page
    assert "1 row without an output" in page
    assert examples_of(workspace) == [PARCEL, BILL]
    assert {*Sample.objects.values_list("text", "source")} == {
        (row[0], "import") for row in (PARCEL, BILL, PASSWORD)
    }
    assert AuditLine.objects.get(action="import_examples").by_name == "ravi"


def test_a_row_without_an_output_teaches_the_router(workspace, admin):
    accounts = admin.create_workspace("Accounts", "Look after customers.")
    assert preview(PASSWORD[0], Workspace.objects.all()).workspace != accounts

    upload(admin, accounts, as_json_lines([{"text": PASSWORD[0]}]))

    assert preview(PASSWORD[0], Workspace.objects.all()).workspace == accounts
    assert not accounts.memory.exists()


def test_an_imported_example_is_like_one_added_by_hand(workspace, admin):
    def rows_of(item):
        own = {"id", "created_at", "source", "current_id", "item_id", "version_id", "subject_id", "stamp"}
        tables = (
            workspace.memory.filter(pk=item.pk),
            item.changes,
            AuditLine.objects.filter(subject_id=item.pk),
        )
        assert item.changes.get().version == item.versions.get() == item.current
        return [
            {key: value for key, value in rows.values().get().items() if key not in own} for rows in tables
        ]

    admin.submit(f"/workspaces/{workspace.id}/memory/?kind=example", task=PARCEL[0], output=PARCEL[1])
    upload(admin, workspace)
    by_hand, imported = workspace.memory.order_by("current_id")

    assert rows_of(imported) == rows_of(by_hand)
    assert imported.source == "import"
    assert BILL[0] in admin.read(imported.get_absolute_url())


def test_importing_again_makes_no_doubles_and_brings_nothing_back(workspace, admin):
    upload(admin, workspace)
    admin.submit(f"/memory/{workspace.memory.get(current__text=BILL[0]).id}/retire/")

    assert "Nothing is new" in upload(admin, workspace, as_xlsx([HEADER, BILL, PARCEL, PASSWORD]))
    assert "1 example and 0 routing" in upload(admin, workspace, as_csv([HEADER, (PASSWORD[0], "login")]))
    assert examples_of(workspace) == [PARCEL, (PASSWORD[0], "login")]


@pytest.mark.postgres
def test_two_imports_at_once_make_no_doubles(workspace, admin, monkeypatch):
    monkeypatch.setattr(examples, "ROWS_A_TRANSACTION", 10)
    data, other = as_csv([HEADER, *numbered(30)]), Person("rosa", "reviewer")

    at_once(lambda: upload(admin, workspace, data), lambda: upload(other, workspace, data))

    assert (examples_of(workspace), Sample.objects.count()) == (numbered(30), 30)


def test_outputs_are_fitted_to_the_shape_and_one_bad_row_stops_all(admin, monkeypatch):
    monkeypatch.setattr(examples, "ROWS_A_TRANSACTION", 1)
    tags = admin.create_workspace("Tags", shape_kind="choice", choices="Billing\nShipping")

    page = upload(admin, tags, as_csv([HEADER, BILL, ("Hi", "greeting"), ("a" * (limits.BRIEF + 1), "")]))

    assert "Nothing was imported. Line 3: The output “greeting” does not have" in page
    assert "Line 4: The text has 200,001 characters" in page
    assert (examples_of(tags), Sample.objects.count()) == ([], 0)
    upload(admin, tags, as_csv([HEADER, BILL]))
    assert examples_of(tags) == [(BILL[0], "Billing")]


def test_a_workspace_that_keeps_no_examples_teaches_only_the_router(workspace, admin):
    admin.configure(workspace, keeps_examples="")

    assert "keeps no examples" in upload(admin, workspace)
    assert (MemoryVersion.objects.count(), Sample.objects.count()) == (0, 3)


def test_a_check_or_a_refusal_changes_nothing(workspace, admin, viewer, monkeypatch):
    assert "Line 3: You billed me twice. → billing" in upload(admin, workspace, check="1")
    assert "needs the reviewer role" in upload(viewer, workspace)
    assert "The file is empty" in upload(admin, workspace, b"")
    admin.submit(f"/workspaces/{workspace.id}/archive/")
    assert "is archived" in upload(admin, workspace)
    monkeypatch.setattr(limits, "FILE_BYTES_A_MESSAGE", 10)
    assert "use the command" in upload(admin, workspace)
    assert (MemoryVersion.objects.count(), Sample.objects.count()) == (0, 0)


def test_rows_are_written_in_bulk(workspace, admin):
    with CaptureQueriesContext(connection) as queries:
        upload(admin, workspace, as_csv([HEADER, *numbered(500)]))

    assert workspace.memory.count() == 500
    assert len(queries) < 70


def test_the_command(workspace, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.settings")
    (file := tmp_path / "past.csv").write_bytes(PAST_WORK)
    command = ["import", str(file), "--workspace", workspace.id, "--examples"]
    for arguments, message in [
        (command[:2], "needs a header row that names “title” or “brief”"),
        ([*command[:2], "--examples"], "--workspace NAME"),
        ([*command, "--workspace", "nowhere"], "no workspace with the id"),
        (["import", str(tmp_path), *command[2:]], "Cannot read"),
    ]:
        with pytest.raises(SystemExit, match=message):
            main(arguments)

    main([*command, "--dry-run"])
    assert json.loads(capsys.readouterr().out.splitlines()[0]) == dict(zip(HEADER, PARCEL, strict=True))
    assert examples_of(workspace) == []
    main(command)
    assert capsys.readouterr().out == "Read 4 rows. Added 2 examples and 3 routing samples.\n"


def test_a_supervisor_agent_imports_text_or_a_file(workspace, boss):  # noqa: F811
    file = {"filename": "past.xlsx", "data": base64.b64encode(as_xlsx([HEADER, BILL, PARCEL])).decode()}

    first = boss.data("importExamples", workspaceId=workspace.id, content=as_csv([HEADER, BILL]).decode())
    boss.data("importExamples", workspaceId=workspace.id, file=file)

    assert first == {"rows": 1, "examplesAdded": 1, "samplesAdded": 1, "notes": []}
    assert examples_of(workspace) == [BILL, PARCEL]
    with pytest.raises(Failed, match="either content or file"):
        boss.data("importExamples", workspaceId=workspace.id)


@pytest.mark.parametrize("by_meaning", [False, True])
def test_the_next_task_gets_its_example_without_waiting_for_the_rest(
    workspace, admin, model, settings, monkeypatch, by_meaning
):
    monkeypatch.setattr(recall, "EMBEDDED_WHILE_WAITING", 5)
    if by_meaning:
        settings.EMBEDDING_MODEL = real_embedder().name
    upload(admin, workspace, as_csv([HEADER, *numbered(10), PARCEL, *numbered(10, start=10)]))
    embedded = MemoryVersion.objects.exclude(embedded_with="")

    admin.finished_task(workspace, "Where are my parcels?")

    assert model.requests[-1]["messages"][-3]["content"] == PARCEL[0]
    assert embedded.count() == 5 * by_meaning
    jobs.embed_examples()
    assert embedded.count() == 21 * by_meaning
