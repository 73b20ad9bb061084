"""Follows the recipe on the real command, with the commands, values and buttons that its page gives."""

import html
import os
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.model_server import Reply
from tests.services import eventually

pytestmark = pytest.mark.standalone

PAGE = (Path(__file__).parents[2] / "docs/recipes/scheduled-report.md").read_text()
FIELDS = dict(re.findall(r"^\| (.+?) \| (.+) \|$", PAGE, re.MULTILINE))
CODE = """
totals = {}
for row in read_table("sales.xlsx"):
    totals[row["Region"]] = totals.get(row["Region"], 0) + row["Amount"]
for region in sorted(totals):
    print(f"{region}: {totals[region]}")
"""


def analyst(body):
    """It knows no figure but those that its code prints."""
    last = body["messages"][-1]
    return last["content"] if last["role"] == "tool" else Reply(tool_calls=[("run_python", {"code": CODE})])


@pytest.mark.slow
def test_a_schedule_reports_the_true_totals_of_its_spreadsheet(installation, model_server, tmp_path):
    start, make_spreadsheet = re.findall(r"```sh\n(.*?)\n```", PAGE, re.DOTALL)
    assert start == "make run"
    (tmp_path / ".venv").symlink_to(sys.prefix)
    model_server.default = analyst
    admin = installation.start().first_admin()
    workspace = admin.create_workspace(FIELDS["Name"], FIELDS["Mission"])
    work = {"title": FIELDS["Title"], "workspace": workspace, "text": FIELDS["Brief"]}

    def new_spreadsheet():
        environment = os.environ | {"TMPDIR": str(tmp_path)}
        printed = subprocess.check_output(
            ["sh", "-c", make_spreadsheet], cwd=tmp_path, env=environment, text=True
        )
        path, *totals = printed.splitlines()
        return {"attachments": (Path(path).name, Path(path).read_bytes())}, totals

    def save(path, files, **timing):
        data = work | timing | {"csrfmiddlewaretoken": admin.http.cookies["csrftoken"]}
        return admin.http.post(path, data=data, files=files)

    def report(count):
        """Waits until the history has that many tasks, and returns the newest with its output."""
        tasks = eventually(
            lambda: (ids := re.findall(r"/tasks/(\w{11})/", admin.read(schedule)))[count - 1 :] and ids
        )
        output = admin.read(f"/outputs/{admin.output_id(tasks[0])}.txt")
        return tasks[0], re.findall(r"(?:East|North|South|West): \d+", output)

    files, totals = new_spreadsheet()
    pages = [admin.read(path) for path in ("/control/", "/schedules/", "/schedules/new/?kind=task")]
    saved = save("/schedules/new/?kind=task", files, cron=FIELDS["Cron expression"])
    schedule = saved.url.path
    assert re.search(r'says "(.+?)"', PAGE)[1] in saved.text

    pages.append(admin.submit(f"{schedule}run/", follow=True).text)
    task, reported = report(1)
    assert (len(reported), reported) == (4, totals)
    pages += [admin.read(f"/tasks/{task}/"), admin.read(f"/review/{task}/")]
    assert re.search(r"<h1>Revenue by region, \d{4}-\d\d-\d\d</h1>", pages[-1])
    admin.judge(task, "approve")

    # In the place of next Monday, a moment from now. Under load it may have passed before it is saved.
    def save_for_soon():
        soon = f"{datetime.now(UTC) + timedelta(seconds=3):%Y-%m-%dT%H:%M:%S}"
        return save(f"{schedule}edit/", files, repeats="once", once_at=soon).status_code == 200

    files, new_totals = new_spreadsheet()
    eventually(save_for_soon)
    assert report(2)[1] == new_totals != totals

    shown = html.unescape(" ".join(pages))
    assert [name for name in re.findall(r"\*\*(.+?)\*\*", PAGE) if name not in shown] == []
