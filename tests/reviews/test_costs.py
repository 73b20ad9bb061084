"""What a verdict costs in queries, and what a worker process has to load for it."""

import os
import subprocess
import sys

from django.db import connection
from django.test.utils import CaptureQueriesContext


def test_a_verdict_and_the_next_review_stay_within_their_queries(admin, workspace):
    first, second, _ = (admin.finished_task(workspace) for _ in range(3))
    admin.judge(first, "approve")
    admin.read(f"/review/{second.id}/")
    fields = {"kind": "approve", "output_id": second.output_id}

    with CaptureQueriesContext(connection) as queries:
        response = admin.client.post(f"/review/{second.id}/", fields)
    assert response.status_code == 302
    assert len(queries) <= 47

    with CaptureQueriesContext(connection) as queries:
        assert admin.client.get(response["Location"], follow=True).status_code == 200
    assert len(queries) <= 47


def test_a_worker_process_does_not_load_markdown(pytestconfig):
    code = "import sys, django; django.setup(); import agentrq.jobs; sys.exit('markdown_it' in sys.modules)"
    environment = os.environ | {"DJANGO_SETTINGS_MODULE": "tests.settings"}
    subprocess.run([sys.executable, "-c", code], cwd=pytestconfig.rootpath, env=environment, check=True)
