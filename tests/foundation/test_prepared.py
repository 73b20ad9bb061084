from datetime import timedelta

import pytest
from django.db.models import Count, F
from django.utils import timezone

from foundation.database.prepared import prepared, totals
from tests.team import at_once
from workspaces.models import Workspace

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.postgres]


@prepared
def named(name, *, among=None):
    rows = Workspace.objects.filter(name=name).select_related("model")
    return rows if among is None else rows.filter(pk__in=among)


@pytest.mark.postgres
def test_an_argument_stays_data_and_belongs_to_its_own_call():
    names = ["100% '; --", "%s", "Plain"]
    made = [Workspace.objects.create(name=name) for name in names]

    found = at_once(*(lambda name=name: {named(name).get() for _ in range(20)} for name in names))

    assert found == [{workspace} for workspace in made]
    assert list(named("Plain", among=(made[2].id,))) == [made[2]]
    assert not named("Plain", among=(made[0].id,)).exists()
    assert named("Plain", among=()).first() is None
    with pytest.raises(Workspace.DoesNotExist):
        named("Nobody").get()


def test_values_are_written_and_read_as_by_a_queryset():
    workspace, other = Workspace.objects.create(name="A"), Workspace.objects.create(name="B")

    for step, moment in [(1, timezone.now() - timedelta(days=1)), (10, None), (1, timezone.now())]:
        values = {"closed_at": moment, "tool_modes": {"é": step}, "is_paused": step == 1}
        assert named("A").update(pulse=F("pulse") + step, **values) == 1
        workspace = named("A").get()
        assert {name: getattr(workspace, name) for name in values} == values
        assert Workspace.objects.values(*values).get(pk=workspace.pk) == values

    assert list(Workspace.objects.values_list("id", "pulse")) == [(workspace.id, 12), (other.id, 0)]


def test_a_query_that_would_keep_rows_of_its_first_call_is_refused():
    stale = prepared(lambda: Workspace.objects.filter(pk__in=[each.id for each in Workspace.objects.all()]))

    with pytest.raises(TypeError, match="cannot be prepared"):
        stale().exists()


def test_totals_of_no_rows_are_still_one_row():
    assert list(totals(Workspace.objects.all(), Count("id"))) == [(0,)]
