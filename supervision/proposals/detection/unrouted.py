"""Finds kinds of request that have no worker: for a new workspace, or for a reliable one nearby."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import chain, islice

import numpy as np
from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Left
from django.utils import timezone

from foundation.llm.similarity.embeddings import Vectors
from foundation.statistics import Rate
from supervision.plans.models import Step
from supervision.proposals.detection.clusters import (
    FAMILY,
    FIELD,
    KIND,
    Cluster,
    Space,
    Text,
    cluster,
    topics_by_meaning,
)
from supervision.proposals.detection.findings import LEAST_GROUP, WINDOW, Finding, Work
from supervision.proposals.models import Proposal
from supervision.requests.models import Request
from supervision.routing.matcher import Fit, Matcher
from supervision.routing.models import Decision
from supervision.routing.phrases import EXCERPT, gist
from workspaces.privacy import ERASED

MOST_NEW_WORKSPACES = 3
LEAST_NONE_FITS = 4
LEAST_WAITING = 6
LEAST_CHOICES = 2
_READ_BY_ROUTER = 15
_FITS, _IS_NEARBY = 0.5, 0.25
_MOST = 0.8
_FEW = 0.25
REQUESTS_READ = 600
STEPS_READ = 200
_CHOOSERS = (Decision.Decider.PERSON, Decision.Decider.PROPOSAL)
# A group's pull is a member's likeness to all the others, added up. Among CLINC150's out-of-scope requests
# the strongest stayed below 2.2 in sets of 100, and below 2.9 in one of 200.
LEAST_PULL = 2.5
_REQUESTS_FOR_ONE_MORE = 300
# Of the pull that makes a proposal, the share that keeps it open.
_TO_STAY = 0.8


@dataclass(frozen=True, eq=False)
class Unserved:
    """A recent piece of work for which the router found no worker, with what people then said of it."""

    text: Text
    request_id: str
    is_waiting: bool = False
    none_fits_at: datetime | None = None
    # The workspace that somebody gave it to after all.
    chosen_id: str | None = None
    had_specialist: bool = False


Group = list[Unserved]


class UnservedFinder:
    def __init__(self, team: Sequence[Work], space: Space, least_approval: float) -> None:
        self._team = {work.workspace.id: work for work in team}
        self._space, self._least_approval = space, least_approval
        self._unserved = unserved_work(space)
        texts = [each.text for each in self._unserved]
        self._likeness = space.likeness(texts, texts)
        self._tree = cluster(self._likeness)

    def findings(
        self, proposed: Sequence[Collection[str]], is_wanted: Callable[[Finding], bool]
    ) -> Iterator[Finding]:
        """Yield what people said fits nowhere, then what is near a reliable worker, then the rest. `proposed`
        has the requests behind each new workspace that awaits a decision."""
        fields = {each: self._members(each) for each in self._tree.cut(FIELD)}
        confirmed = [field for field, group in fields.items() if self._is_confirmed(group)]
        confirmed.sort(
            key=lambda each: (-len(self._fresh(fields[each])), -len(_said_none_fits(fields[each])))
        )
        expansions = list(self._expansions([field for field in fields if field not in confirmed]))
        taken = {request_id for each in expansions for request_id in each.request_ids}
        unchosen = {
            field: free
            for field, group in fields.items()
            if field not in confirmed
            and (free := [each for each in group if each.request_id not in taken])
            and len(free) <= (1 + _FEW) * len(without_worker(free))
        }
        kinds = NewKinds(self._unserved, self._likeness, self._tree, unchosen, self._fits_nowhere)
        likely = kinds.beside(confirmed, proposed)
        creations = chain(
            (self._creation(fields[field], is_confirmed=True) for field in confirmed),
            (self._creation(group, is_confirmed=False) for group in likely),
        )
        yield from islice(filter(is_wanted, creations), MOST_NEW_WORKSPACES)
        yield from expansions

    def _members(self, group: Cluster) -> Group:
        return [self._unserved[row] for row in group.most_typical(self._likeness)]

    def _fresh(self, group: Group) -> Group:
        """Pick those marked “none fits” since the newest workspace, of which an older mark says nothing."""
        newest = max((work.workspace.created_at for work in self._team.values()), default=None)
        return [each for each in group if each.none_fits_at and not (newest and each.none_fits_at < newest)]

    def _is_confirmed(self, group: Group) -> bool:
        unserved, fresh = without_worker(group), len(self._fresh(group))
        is_large = len(unserved) >= LEAST_GROUP and len(_said_none_fits(group)) >= LEAST_NONE_FITS
        return is_large and fresh > 0 and len(group) - len(unserved) <= _FEW * fresh

    def _fits_nowhere(self, group: Group) -> bool:
        if not self._team:
            return True
        return float(np.median([fit.confidence for fit in self._fits(without_worker(group))])) < _FITS

    def _creation(self, group: Group, *, is_confirmed: bool) -> Finding:
        unserved = without_worker(group)
        counts = {
            "Still waiting for a worker": sum(each.is_waiting for each in group),
            "Somebody said that no worker fits": len(_said_none_fits(group)),
            "Given to a temporary specialist": sum(each.had_specialist for each in group),
            "Given to an existing worker after all": len(group) - len(unserved),
        }
        figures = {"Of all work that found no worker, this kind": Rate(len(group), len(self._unserved))}
        return Finding(
            Proposal.Kind.CREATE,
            summary=f"{len(_request_ids(unserved))} recent requests of one kind found no lasting worker.",
            figures=figures | {label: Rate(count, len(group)) for label, count in counts.items() if count},
            topics=self._topics(unserved),
            evidence_ids=_request_ids(unserved),
            request_ids=_request_ids([each for each in unserved if each.is_waiting]),
            is_confirmed=is_confirmed,
        )

    def _expansions(self, fields: Sequence[Cluster]) -> Iterator[Finding]:
        chosen: dict[str, Group] = defaultdict(list)
        nearby: dict[str, Group] = defaultdict(list)
        reliable = {
            key for key, work in self._team.items() if work.approval(work.tasks).low >= self._least_approval
        }
        kinds = [each for broad in fields for each in broad.cut(KIND)] if reliable else []
        for group in map(self._members, kinds):
            if len(waiting := _to_hand_over(group)) >= LEAST_WAITING:
                if any(each.chosen_id for each in group):
                    chosen[self._usual_choice(group)] += group
                elif not _said_none_fits(group):
                    nearby[self._usual_fit(waiting)] += group
        for key in sorted(reliable & {*chosen, *nearby}):
            yield self._expansion(self._team[key], chosen.get(key) or nearby[key])

    def _usual_choice(self, group: Group) -> str:
        choices = Counter(each.chosen_id for each in group if each.chosen_id)
        key, count = choices.most_common(1)[0]
        since = self._team[key].workspace.created_at if key in self._team else None
        against = [each for each in group if each.none_fits_at and since and each.none_fits_at > since]
        return key if count >= max(LEAST_CHOICES, _MOST * (choices.total() + len(against))) else ""

    def _usual_fit(self, group: Group) -> str:
        fits = self._fits(group)
        key, count = Counter(fit.workspace.id for fit in fits).most_common(1)[0]
        is_near = np.median([fit.confidence for fit in fits]) >= _IS_NEARBY
        return key if is_near and count >= _MOST * len(fits) else ""

    def _expansion(self, work: Work, group: Group) -> Finding:
        approved, waiting = work.approval(work.tasks), _to_hand_over(group)
        chosen = Rate(sum(each.chosen_id == work.workspace.id for each in group), len(group))
        return Finding(
            Proposal.Kind.EXPAND,
            work.workspace,
            summary=f"{work.workspace} is approved at the first pass {approved.percent}% of the time, and "
            f"{len(waiting)} requests close to its work are waiting for a worker.",
            figures={
                "Approved at the first pass": approved,
                "Of the requests nearby, still waiting": Rate(len(waiting), len(group)),
                "Of the requests nearby, given to it by hand": chosen,
            },
            topics=self._topics(group),
            evidence_ids=_request_ids(waiting),
            request_ids=_request_ids(waiting),
            is_confirmed=chosen.count >= LEAST_CHOICES,
        )

    def _topics(self, group: Group) -> list[str]:
        members = set(group)
        others = [each.text for each in self._unserved if each not in members]
        return topics_by_meaning([each.text for each in group], others, self._space)

    def _fits(self, group: Group) -> list[Fit]:
        """Route some of the group again, since the team may have changed since they were asked."""
        spread = group[:: max(1, len(group) // _READ_BY_ROUTER)]
        return [self._matcher.rank(each.text.text).fits[0] for each in spread]

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher([work.workspace for work in self._team.values()])


@dataclass(frozen=True)
class NewKinds:
    """Finds kinds of request by similarity alone, where nobody has said that no worker fits."""

    unserved: Group
    likeness: Vectors
    tree: Cluster
    # The fields that may be part of a new kind, with their members that may.
    fields: dict[Cluster, Group]
    fits_nowhere: Callable[[Group], bool]
    _found: set[Unserved] = field(default_factory=set)

    def beside(self, confirmed: Collection[Cluster], proposed: Sequence[Collection[str]]) -> Iterator[Group]:
        """Yield the new kinds beside the confirmed ones. One new domain shows as several fields, so a whole
        family gets one proposal. What is `proposed` already comes first, and stays even if a few more
        requests would have it grouped otherwise."""
        families = [each for each in self.tree.cut(FAMILY) if set(each.cut(FIELD)).isdisjoint(confirmed)]
        settled = {self.unserved[row].request_id for each in confirmed for row in each.rows}
        for request_ids in filter(settled.isdisjoint, proposed):
            if group := self._still(set(request_ids), families):
                self._found.update(group)
                yield group
        families.sort(key=lambda each: -len(each.rows))
        yield from filter(None, map(self._kind_in, families))

    def _still(self, request_ids: set[str], families: Sequence[Cluster]) -> Group:
        """Find the family that now has most of those requests, or else the requests themselves."""
        ours = [each for group in self._free(self.tree) for each in group if each.request_id in request_ids]
        rows = self._rows(ours)
        home = next((each for each in families if 2 * len(rows.intersection(each.rows)) > len(rows)), None)
        if home and (kind := self._kind_in(home)):
            return kind
        return ours if self._is_beyond_chance(rows, _TO_STAY) and self.fits_nowhere(ours) else []

    def _kind_in(self, family: Cluster) -> Group:
        """Join a family's fields that have no worker, if they hold a group that is too large to be chance."""

        def is_a_kind(fields: list[Group]) -> bool:
            rows = self._rows([each for group in fields for each in group])
            return any(self._is_beyond_chance(rows.intersection(each.rows)) for each in family.groups(FAMILY))

        fields = self._free(family)
        # Asking the router is the slow part.
        fields = list(filter(self.fits_nowhere, fields)) if is_a_kind(fields) else []
        return [each for group in fields for each in group] if is_a_kind(fields) else []

    def _free(self, among: Cluster) -> list[Group]:
        """List the members that no kind has taken, field by field, the largest first."""
        groups = (
            [each for each in self.fields.get(part, ()) if each not in self._found]
            for part in among.cut(FIELD)
        )
        return sorted(filter(without_worker, groups), key=len, reverse=True)

    def _rows(self, group: Group) -> set[int]:
        members = set(without_worker(group))
        return {row for row, each in enumerate(self.unserved) if each in members}

    def _is_beyond_chance(self, rows: set[int], leniency: float = 1) -> bool:
        """Say whether a group is more than chance. The looser it is and the more there is, the more that
        takes."""
        if (occasions := len({self.unserved[row].request_id for row in rows})) < LEAST_GROUP:
            return False
        likeness = self.likeness[np.ix_([*rows], [*rows])][np.triu_indices(len(rows), 1)].mean()
        least = LEAST_PULL + len(self.unserved) / _REQUESTS_FOR_ONE_MORE
        return bool((occasions - 1) * likeness >= leniency * least)


def _said_none_fits(group: Group) -> Group:
    return [each for each in group if each.none_fits_at]


def _to_hand_over(group: Group) -> Group:
    return [each for each in group if each.is_waiting and not each.none_fits_at]


def _request_ids(group: Group) -> list[str]:
    return list(dict.fromkeys(each.request_id for each in group))


def without_worker(group: Group) -> Group:
    return [each for each in group if not each.chosen_id]


def unserved_work(space: Space) -> list[Unserved]:
    """Read the recent work that found no worker. Requests of people who see only some workspaces are left
    out, since another may well fit those."""
    return [*_requests(space), *_specialists_steps(space)]


def _requests(space: Space) -> list[Unserved]:
    decisions = Decision.objects.filter(request=OuterRef("pk"))
    is_left = Exists(decisions.filter(decider=Decision.Decider.NOBODY))
    is_served = Exists(decisions.filter(decider__in=(Decision.Decider.PROPOSAL, Decision.Decider.PLANNER)))
    requests = Request.objects.filter(
        Q(is_left, ~is_served) | Q(state=Request.State.UNROUTED) | Q(none_fits_at__isnull=False),
        created_at__gte=timezone.now() - WINDOW,
        scope__isnull=True,
        thread_id="",
    ).exclude(text=ERASED)
    rows = list(
        requests.values_list("id", Left("text", 2 * EXCERPT), "state", "none_fits_at")[:REQUESTS_READ]
    )
    unserved = (Request.State.UNROUTED, Request.State.CANCELLED)
    served = [each for each, _, state, _ in rows if state not in unserved]
    chosen = dict(
        Decision.objects.filter(request__in=served, decider__in=_CHOOSERS).values_list("request", "workspace")
    )
    rows = [row for row in rows if row[2] in unserved or row[0] in chosen]
    texts = space.stored({each: gist(text) for each, text, _, _ in rows})
    return [
        Unserved(text, each, state == Request.State.UNROUTED, none_fits_at, chosen.get(each))
        for text, (each, _, state, none_fits_at) in zip(texts, rows, strict=True)
    ]


def _specialists_steps(space: Space) -> list[Unserved]:
    steps = Step.objects.filter(
        workspace__is_temporary=True, workspace__created_at__gte=timezone.now() - WINDOW
    )
    rows = (
        steps.exclude(specialist_role="")
        .order_by("-workspace__created_at")
        .values_list("id", "request", "specialist_role", Left("goal", EXCERPT))
    )
    # Several steps of one request are one occasion.
    firsts = {(request_id, role): (each, goal) for each, request_id, role, goal in rows[:STEPS_READ]}
    texts = space.stored({each: f"{role}: {goal}" for (_, role), (each, goal) in firsts.items()})
    return [
        Unserved(text, request_id, had_specialist=True)
        for text, (request_id, _) in zip(texts, firsts, strict=True)
    ]
