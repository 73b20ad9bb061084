import html
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.team import work

PAGES = [
    "/",
    "/control/",
    "/review/",
    "/workspaces/{workspace}/",
    "/workspaces/{workspace}/memory/",
    "/tasks/{task}/",
]

pytestmark = [pytest.mark.postgres, pytest.mark.usefixtures("opening_every_page")]


def poll(person, response):
    cursor, place = re.search(r'data-cursor="(.*?)" data-place="(.*?)"', response.content.decode()).groups()
    headers = {"HX-Request": "true", "X-Live-Cursor": html.unescape(cursor), "X-Live-Place": place}
    return person.get(response.request["PATH_INFO"], **headers)


def queries_of(action):
    with CaptureQueriesContext(connection) as queries:
        action()
    return len(queries)


@pytest.mark.parametrize("page", PAGES)
def test_a_poll_is_one_query_and_no_content_until_something_changes(workspace, reviewer, page):
    task = reviewer.finished_task(workspace)
    shown = reviewer.get(page.format(workspace=workspace.id, task=task.id))
    session_and_user = 2

    assert poll(reviewer, shown).status_code == 204
    assert queries_of(lambda: poll(reviewer, shown)) == session_and_user + 1
    reviewer.judge(task, "approve")
    assert poll(reviewer, shown).status_code == 200


def test_a_transcript_sends_only_its_new_events(workspace, reviewer):
    task = reviewer.add_task(workspace)
    shown = reviewer.get(f"/tasks/{task.id}/")
    work()

    news = poll(reviewer, shown).content.decode()

    assert ("wrote the brief" in news, "handed in version 1" in news) == (False, True)


def test_an_open_review_learns_that_somebody_else_has_judged_it(workspace, reviewer, admin):
    task = reviewer.finished_task(workspace)
    shown = reviewer.get(f"/review/{task.id}/")
    admin.judge(task, "revise", note="Again.")
    assert b"Sent back by ada" in poll(reviewer, shown).content

    work()

    assert b"There is a newer version" in poll(reviewer, shown).content


def test_lists_take_the_same_number_of_queries_however_long_they_are(workspace, admin):
    pages = [*PAGES[:5], "/workspaces/{workspace}/scorecard/", "/workspaces/{workspace}/memory/?kind=example"]

    def grow(count):
        for _ in range(count):
            admin.finished_task(admin.create_workspace(f"Workspace {next(numbers)}"))
            admin.judge(admin.finished_task(workspace), "approve", note=f"Note {next(numbers)}.")
        return [
            queries_of(lambda page=page: admin.read(page.format(workspace=workspace.id))) for page in pages
        ]

    numbers = iter(range(100))
    assert grow(2) == grow(6)
