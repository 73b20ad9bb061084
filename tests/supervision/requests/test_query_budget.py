"""The queries of every task and routed request. Before raising a budget, look for a row read twice."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from supervision.jobs import read_reports, think_on_requests
from supervision.requests.services import NewRequest, submit_request
from tasks.jobs import run_tasks
from tasks.models import Task
from tasks.services import NewTask, create_task
from tests.team import work
from workspaces.members.services import actor_for

BRIEF = "Check this contract for legal risks."


def do_a_task(workspace, actor):
    create_task(workspace, NewTask(BRIEF), by=actor)
    run_tasks()


def do_a_routed_request(workspace, actor):
    submit_request(NewRequest(BRIEF), by=actor)
    think_on_requests()
    run_tasks()
    read_reports()


@pytest.mark.parametrize(("do", "budget"), [(do_a_task, 41), (do_a_routed_request, 92)])
def test_work_reaches_review_within_its_budget_of_queries(team, admin, do, budget):
    work()
    do(team["Legal"], actor_for(admin.user))  # The first one also fills this process's indexes.

    with CaptureQueriesContext(connection) as captured:
        do(team["Legal"], actor_for(admin.user))

    assert list(Task.objects.values_list("state", flat=True)) == ["in_review"] * 2
    queries = [
        each["sql"] for each in captured if each["sql"].startswith(("SELECT", "INSERT", "UPDATE", "DELETE"))
    ]
    assert 0 < len(queries) <= budget, "\n".join(queries)
