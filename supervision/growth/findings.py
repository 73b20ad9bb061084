"""What a look at the data has found: plain statistics, and the change that they suggest."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from foundation.statistics import Rate
from supervision.models import Proposal
from workspaces.models import Workspace

WINDOW = timedelta(days=90)
# No kind of work is seen in fewer tasks or requests.
LEAST_GROUP = 8
# Looks repeat, so each must be stricter than a single test would be.
MOST_CHANCE = 0.005


@dataclass(frozen=True)
class Finding:
    kind: Proposal.Kind
    workspace: Workspace | None = None
    other: Workspace | None = None
    summary: str = ""
    figures: dict[str, Rate] = field(default_factory=dict)
    topics: Sequence[str] = ()
    # Of tasks, requests and imported samples, the most typical first.
    evidence_ids: Sequence[str] = ()
    task_ids: Sequence[str] = ()
    request_ids: Sequence[str] = ()
    is_confirmed: bool = False
