from datetime import timedelta

from django.utils import timezone

from foundation.statistics import Rate
from reviews.models import Verdict
from supervision.insights.figures import figures_by_workspace, pooled
from supervision.insights.queries import Period
from supervision.insights.supervisor import flows_of
from tests.supervision.routing.requester import STRAY, ask, choose

DAY = timedelta(days=1)


def figures_of(ids, start, end):
    return pooled(figures_by_workspace(ids, Period(start, end)).values())


def test_figures_are_pooled_over_workspaces(admin, workspace):
    other = admin.create_workspace("Other", "Do other things.")
    admin.judge(admin.finished_task(workspace), "approve")
    admin.judge(admin.finished_task(other), "reject", note="No.")
    now = timezone.now()

    both = figures_of([workspace.id, other.id], now - DAY, now)

    first_pass = both.rate("people_first_approved", "people_first")
    assert first_pass == Rate(1, Verdict.objects.first_pass().count()) == Rate(1, 2)
    assert (both.sums["received"], both.mean("running").count, both.cost.count) == (2, 2, 1)
    assert figures_of([workspace.id], now, now + DAY).is_empty
    assert figures_of([], now - DAY, now).is_empty


def test_a_request_needed_a_person_even_once_it_has_a_worker(admin, workspace):
    admin.create_workspace("Other", "Cook dinner.")
    choose(admin, ask(admin, STRAY), workspace)

    assert flows_of(Period(timezone.now() - DAY, timezone.now())).total.needed_a_person == Rate(1, 1)
