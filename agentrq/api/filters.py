from collections.abc import Collection

from django.db.models import Q

from agentrq.api.access import Call
from agentrq.api.finding import workspace_of
from foundation.errors import Refused


def in_states(given: str, known: Collection[str]) -> Q:
    states = set(given.replace(",", " ").split())
    if not states <= set(known):
        raise Refused(f"Each state must be one of: {', '.join(known)}.", field="state")
    return Q(state__in=states) if states else Q()


def in_workspace(call: Call, name: str, field: str = "workspace") -> Q:
    return Q(**{field: workspace_of(call, name).pk}) if name else Q()


def with_reference(reference: str) -> Q:
    # The second half lets SQLite use the index, which leaves out the rows that have none.
    return Q(reference=reference.strip()) & ~Q(reference="") if reference else Q()
