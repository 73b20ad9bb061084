"""Files between an outside worker and its task."""

import base64
import re

import pytest

from tasks.files.services import files_of_output
from tests.agentrq.mcp.agents import Failed
from tests.team import fresh


def files_of(output):
    return [file.content for file in files_of_output(output)]


def test_files_go_both_ways_and_are_only_ever_downloads(outside, admin, worker, tmp_path):
    (tmp_path / "in.csv").write_bytes(b"a,b\n\x00\xff")
    with (tmp_path / "in.csv").open("rb") as upload:
        task = admin.add_task(outside, attachments=upload)
    sent = task.attachments.get()
    assert f"\nAttachments:\n  - id={sent.id} name=in.csv type=text/csv" in worker.text("getTask")
    assert (
        base64.b64decode(worker.text("downloadAttachment", taskId=task.id, attachmentId=sent.id))
        == b"a,b\n\x00\xff"
    )

    page = {
        "id": "mine",
        "filename": '../../x"\r\n\u202e.html',
        "mimeType": "text/html",
        "data": "PHNjcmlwdD4=",
    }
    worker.text("submitOutput", taskId=task.id, text="Attached.", attachments=[page])

    received = task.attachments.exclude(pk=sent.pk).get()
    download = admin.get(received.get_absolute_url())
    assert received.get_absolute_url().encode() in admin.get(f"/review/{task.id}/").content
    assert (download.content, download["Content-Type"]) == (b"<script>", "application/octet-stream")
    assert download["Content-Disposition"] == 'attachment; filename="x\\".html"'
    assert download["X-Content-Type-Options"] == "nosniff"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ([{"filename": "a", "data": "not base64!"}], "is not base64"),
        ([{"filename": "a", "data": ""}] * 21, "the limit is 20"),
        ([{"filename": "a", "data": "AAAA" * 3_400_000}], "the limit is 10,000,000"),
    ],
    ids=["not base64", "too many", "too large"],
)
def test_bad_files_are_refused_and_nothing_is_half_done(outside, admin, worker, files, cause):
    task = admin.add_task(outside)
    worker.start_next()

    with pytest.raises(Failed, match=cause):
        worker.text("submitOutput", taskId=task.id, text="Attached.", attachments=files)

    assert (fresh(task).state, task.outputs.count(), task.attachments.count()) == ("running", 0, 0)


def test_a_result_that_is_sent_twice_has_its_files_once(outside, admin, worker):
    task = admin.add_task(outside)
    worker.start_next()

    for data in ("YQ==", "YQ==", "Yg=="):
        worker.text(
            "submitOutput", taskId=task.id, text="Here.", attachments=[{"filename": "r", "data": data}]
        )

    assert [bytes(file.content) for file in task.attachments.all()] == [b"a", b"b"]
    assert [files_of(output) for output in task.outputs.order_by("version")] == [[b"a"], [b"b"]]


@pytest.mark.parametrize("text", ["Here.", ""])
def test_a_file_that_follows_the_result_is_part_of_its_next_version(outside, admin, worker, text):
    task = admin.add_task(outside)
    worker.text("submitOutput", taskId=worker.start_next(), text="Here.")
    seen = fresh(task).output_id

    worker.text("reply", chatId=task.id, text=text, attachments=[{"filename": "r", "data": "YQ=="}])

    assert (fresh(task).output.text, files_of(fresh(task).output)) == ("Here.", [b"a"])
    assert admin.judge(task, "approve", output_id=seen, follow=True).status_code == 409


def test_files_with_one_name_say_which_is_the_newest_and_a_dropped_one_is_gone(outside, admin, worker):
    task = admin.add_task(outside)
    files = [{"filename": name, "data": "YQ=="} for name in ("notes.txt", "report.csv")]
    worker.text("submitOutput", taskId=worker.start_next(), text="Draft.", attachments=files)
    admin.judge(fresh(task), "revise", note="Shorter.")
    worker.text("submitOutput", taskId=worker.start_next(), text="Short.", attachments=files[1:])
    _dropped, earlier, newest = (file.id for file in task.attachments.all())

    for path in ("/", f"/review/{task.id}/"):
        page = admin.get(path).content.decode()
        badges = re.findall(r'/attachments/(\w+)/" download>[^< ]+</a> (?:<span class="badge">(\w+))?', page)
        assert badges == [(newest, "Newest"), (earlier, "Earlier")]
