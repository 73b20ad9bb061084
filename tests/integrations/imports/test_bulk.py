import json
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from agentrq.cli import main
from foundation.accounts.actors import COMMAND_LINE
from integrations import jobs
from integrations.erasure.services import erase
from integrations.imports import services
from integrations.imports.models import Import, ImportFile
from supervision.requests.models import Request
from tasks.models import Priority, Task
from tasks.services import create_task
from tests.integrations.imports.files import as_csv, as_xlsx
from tests.product import Installation
from tests.team import at_once, text_of

FIVE = [f"Task {number}" for number in range(5)]
FIVE_ROWS = "\n".join(["title", *FIVE]).encode()
TICKETS = [
    ["Export of tickets"],
    ["Id", "Subject", "Description"],
    ["T-1", "Refund", "Charged twice, again."],
]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(services, "ROWS_A_TRANSACTION", 2)
    monkeypatch.setattr(services, "let_others_write", lambda: None)


@pytest.fixture
def command(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.settings")

    def command(data, *arguments):
        (tmp_path / "work").write_bytes(data)
        main(["import", str(tmp_path / "work"), *arguments])
        return capsys.readouterr()

    return command


def upload(person, data, workspace):
    person.submit("/imports/", file=SimpleUploadedFile("work.csv", data), workspace=workspace.id)
    return Import.objects.latest("created_at").get_absolute_url()


def start(person, workspace):
    path = upload(person, FIVE_ROWS, workspace)
    person.submit(path, title="title", workspace=workspace.id, start="once")
    return path


def briefs():
    return list(Task.objects.order_by("created_at").values_list("brief", flat=True))


def fail_at(monkeypatch, brief, error):
    create, errors = create_task, [error]

    def create_or_fail(workspace, new, by):
        if new.brief == brief and errors:
            raise errors.pop()
        return create(workspace, new, by=by)

    monkeypatch.setattr(services, "create_task", create_or_fail)


def let_it_lapse():
    Import.objects.exclude(due_at=None).update(due_at=timezone.now() - timedelta(seconds=1))
    jobs.import_rows()


def test_the_command_makes_tasks_or_requests_and_warns_of_a_repeat(command, workspace):
    header = ["Title", "Brief", "Acceptance criteria", "Priority", "Reference", "Source link"]
    data = as_csv([header, ["A", "Do a.", "Short", "High", "T-1", "https://example.com/1"], ["Do b."]])

    assert command(data, "--workspace", "docs").out == "Made 2 tasks in Docs.\n"
    fields = ("title", "brief", "criteria", "priority", "reference", "source_url")
    assert list(Task.objects.order_by("created_at").values_list(*fields)) == [
        ("A", "Do a.", "Short", Priority.HIGH, "T-1", "https://example.com/1"),
        ("Do b.", "Do b.", "", Priority.NORMAL, "", ""),
    ]
    with pytest.raises(SystemExit, match=r"imported before.*2 of 2 rows.*--again"):
        command(data, "--workspace", "docs")
    command(data, "--workspace", "docs", "--again")
    assert Task.objects.count() == 4
    assert "A request has no priority" in command(data).err
    assert Request.objects.get(reference="T-1").text == "Do a.\n\nAcceptance criteria:\nShort"


@pytest.mark.parametrize(
    ("data", "flags", "cause"),
    [
        (
            b"title,priority\nA,low\nB,Soonish\n,high\n",
            [],
            "Line 3: Its priority is “Soonish”.*\nLine 4: It has neither",
        ),
        (b"title,source_url\nA,javascript:1\n", [], "Line 2: The address is not valid"),
        (b"title,brief\n" + b"t" * 201 + b",B\n", [], "Line 2: The title has 201"),
        (b'{"brief": "A"}\n{"text": "B"}\n', [], "Line 2: It has neither"),
        (b"Subject\nA\n", [], "--column brief=NAME"),
        (b"title\nA\n", ["--column", "brief=Body"], "no column “Body”"),
        (b"title\nA\n", ["--column", "body=title"], "The fields are"),
    ],
)
def test_a_bad_file_imports_nothing(command, workspace, data, flags, cause):
    with pytest.raises(SystemExit, match=cause):
        command(data, "--workspace", "docs", *flags)

    assert briefs() == []


def test_an_interrupted_command_goes_on_when_it_is_run_again(command, workspace, monkeypatch):
    fail_at(monkeypatch, "Task 3", KeyboardInterrupt)
    with pytest.raises(SystemExit, match="130"):
        command(FIVE_ROWS, "--workspace", "docs")

    assert command(FIVE_ROWS, "--workspace", "docs").out == "Made 3 tasks in Docs.\n"
    assert briefs() == FIVE


@pytest.mark.standalone
def test_a_dry_run_prints_only_values_and_needs_no_data_folder(tmp_path):
    (tmp_path / "tickets.xlsx").write_bytes(as_xlsx(TICKETS))
    columns = ["--column", "title=subject", "--column", "brief=Description"]

    result = Installation(tmp_path).run("import", "tickets.xlsx", "--dry-run", *columns)

    assert json.loads(result.stdout) == {"title": "Refund", "brief": "Charged twice, again."}
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize(
    "data",
    [
        as_csv(TICKETS),
        as_xlsx(TICKETS),
        "\n".join(map(";".join, TICKETS)).encode(),
        json.dumps(dict(zip(*TICKETS[1:], strict=True))).encode(),
    ],
    ids=["csv", "xlsx", "semicolons", "json lines"],
)
def test_columns_are_chosen_in_a_preview(reviewer, workspace, data):
    path = upload(reviewer, data, workspace)
    page = reviewer.read(path)
    assert "No column Id Subject Description" in page
    assert "Id: T-1 Subject: Refund Description: Charged twice, again." in page
    assert "Nothing was imported" not in page
    choice = {"title": "Subject", "brief": "Description", "reference": "Id", "workspace": workspace.id}

    assert "Refund Charged twice, again. Reference: T-1" in text_of(
        reviewer.submit(path, **choice, follow=True)
    )
    assert "0 of 1 row" in text_of(reviewer.submit(path, **choice, start="once", follow=True))
    reviewer.submit(path, **choice, start="once")
    jobs.import_rows()

    assert "1 of 1 row" in reviewer.read(path)
    assert Task.objects.values_list("title", "reference", "by_name").get() == ("Refund", "T-1", "ravi")
    assert not ImportFile.objects.exists()


def test_another_header_can_be_chosen(reviewer, workspace, command):
    data = b"Team,Support\nSubject,Kind\nRefund,Brief\n"
    path = upload(reviewer, data, workspace)
    assert "As found (1: Team, Support)" in reviewer.read(path)

    page = reviewer.submit(
        path, header_line=2, title="Team", workspace=workspace.id, start="once", follow=True
    )
    assert "Subject: Refund Kind: Brief" in text_of(page)
    reviewer.submit(path, header_line=2, title="Subject", workspace=workspace.id, start="once")
    jobs.import_rows()

    assert briefs() == ["Refund"]
    printed = command(data, "--header-row", "2", "--column", "title=Kind", "--dry-run").out
    assert json.loads(printed) == {"title": "Brief"}


def test_ordinary_words_for_priorities_are_understood(command, workspace):
    words = {"Medium": "NORMAL", "2 - High": "HIGH", "Blocker": "URGENT", "Very low": "LOW", "-": "NORMAL"}

    said = command(
        as_csv([["title", "priority"], *([word, word] for word in words)]), "--workspace", workspace.id
    )

    assert {task.brief: Priority(task.priority).name for task in Task.objects.all()} == words
    assert "“Medium” as normal" in said.err


def test_the_page_warns_of_a_repeat(reviewer, workspace):
    start(reviewer, workspace)
    path, choice = upload(reviewer, FIVE_ROWS, workspace), {"title": "title", "workspace": workspace.id}

    assert "imported before" in reviewer.read(path)
    assert reviewer.post(path, **choice, start="once").status_code == 422
    reviewer.submit(path, **choice, start="again")
    jobs.import_rows()
    assert briefs() == FIVE * 2


@pytest.mark.postgres
def test_after_a_crash_two_processes_import_the_rest_once(reviewer, workspace, monkeypatch):
    start(reviewer, workspace)
    fail_at(monkeypatch, "Task 3", MemoryError)
    with pytest.raises(MemoryError):
        jobs.import_rows()
    assert briefs() == FIVE[:2]

    at_once(let_it_lapse, let_it_lapse)

    assert briefs() == FIVE


@pytest.mark.parametrize("cause", ["Cancelled by ravi", "is archived", "was erased", "can no longer log in"])
def test_a_stopped_import_keeps_its_tasks_and_not_its_file(reviewer, admin, workspace, monkeypatch, cause):
    path = start(reviewer, workspace)
    stops = {
        "Cancelled by ravi": lambda: reviewer.submit(f"{path}cancel/"),
        "is archived": lambda: admin.submit(f"/workspaces/{workspace.id}/archive/"),
        "was erased": lambda: erase(task := Task.objects.first(), by=COMMAND_LINE, agreed=[task.id]),
        "can no longer log in": lambda: (
            type(reviewer.user).objects.filter(username="ravi").update(is_active=False)
        ),
    }
    monkeypatch.setattr(services, "let_others_write", stops[cause])

    jobs.import_rows()

    assert cause in admin.read(path)
    assert (Task.objects.count(), ImportFile.objects.count()) == (2, 0)


def test_a_file_that_is_discarded_or_abandoned_is_deleted(reviewer, workspace):
    reviewer.submit(f"{upload(reviewer, FIVE_ROWS, workspace)}cancel/")
    upload(reviewer, FIVE_ROWS, workspace)
    jobs.import_rows()
    assert ImportFile.objects.count() == 1

    let_it_lapse()

    assert (ImportFile.objects.count(), briefs()) == (0, [])
