from django.db import connection

from foundation.files import reader
from foundation.files.reader import in_own_process
from tasks.models import Task
from tests.foundation.files.samples import over_mcp, pdf


def test_a_bad_document_is_refused_and_opened_outside_any_transaction(workspace, boss, monkeypatch):
    opened_in_transaction, opener = [], in_own_process

    def watched(*arguments):
        opened_in_transaction.append(connection.in_atomic_block)
        return opener(*arguments)

    monkeypatch.setattr(reader, "in_own_process", watched)
    files = [over_mcp("terms.pdf", pdf("Terms", password="over REST"))]
    body = {"workspace": "docs", "brief": "Read.", "attachments": files}

    response = boss.send("POST", "/tasks", body, **{"Idempotency-Key": "one"})

    assert response.status_code == 422
    assert "“terms.pdf” cannot be read. It is encrypted" in response.json()["error"]["message"]
    assert opened_in_transaction == [False]
    assert not Task.objects.exists()
