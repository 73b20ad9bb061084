import base64

import pytest

from tasks.jobs import index_reference
from tests.agentrq.mcp.agents import Failed
from tests.foundation.files.samples import BINARY, over_mcp


def test_a_damaged_document_is_refused_and_other_binary_files_are_not(outside, boss):
    task = {"workspaceId": outside.id, "title": "Read", "body": "Read it."}
    with pytest.raises(Failed, match=r"“a\.pdf” cannot be read\. It is damaged"):
        boss.text("createTask", **task, attachments=[over_mcp("a.pdf", BINARY)])
    boss.text("createTask", **task, attachments=[over_mcp("a.bin", BINARY)])
    assert outside.tasks.get().attachments.get().content == BINARY


def test_the_supervisor_keeps_reference_material_and_the_worker_uses_it(admin, outside, boss, worker):
    files = [over_mcp("prices.txt", "Tea costs 3.")]
    [file] = boss.data("addReferenceFiles", workspaceId=outside.id, files=files)["files"]
    assert "only just added: reference/prices.txt" in worker.text("searchReference", query="tea")
    index_reference()
    admin.add_task(outside)

    assert "searchReference" in worker.next_task()["prompt"]
    assert worker.data("listReference")["files"] == [file | {"passages": 1}]
    assert f'id="{file["id"]}" start="0">\nTea costs 3.' in worker.text("searchReference", query="tea")
    assert "Tea costs 3." in boss.text("searchReferenceFiles", workspaceId=outside.id, query="tea")
    assert base64.b64decode(worker.text("downloadReference", referenceId=file["id"])) == b"Tea costs 3."
    ids = {"workspaceId": outside.id, "referenceId": file["id"]}
    assert base64.b64decode(boss.text("getReferenceFile", **ids)) == b"Tea costs 3."
    assert boss.data("deleteReferenceFile", **ids) == {"files": []}
