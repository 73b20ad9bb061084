"""Finds kinds of request that have no worker: for a new workspace, or for a reliable one nearby."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice

import numpy as np

from foundation.statistics import Rate
from supervision.growth.clusters import Cluster, cluster
from supervision.growth.findings import LEAST_GROUP, Finding
from supervision.growth.new_kinds import NewKinds
from supervision.growth.pile import Group, pile_of_unserved, without_worker
from supervision.growth.space import FIELD, KIND, Space
from supervision.growth.topics import topics_by_meaning
from supervision.growth.work import Work
from supervision.models import Proposal
from supervision.routing.reading import Fit, Reader

MOST_NEW_WORKSPACES = 3
LEAST_NONE_FITS = 4
LEAST_WAITING = 6
LEAST_CHOICES = 2
_READ_BY_ROUTER = 15
_FITS, _IS_NEARBY = 0.5, 0.25
_MOST = 0.8
_FEW = 0.25


class UnservedWork:
    def __init__(self, team: Sequence[Work], space: Space, least_approval: float) -> None:
        self._team = {work.workspace.id: work for work in team}
        self._space, self._least_approval = space, least_approval
        self._pile = pile_of_unserved(space)
        texts = [each.text for each in self._pile]
        self._likeness = space.likeness(texts, texts)
        self._tree = cluster(self._likeness)

    def findings(
        self, proposed: Sequence[Collection[str]], is_wanted: Callable[[Finding], bool]
    ) -> Iterator[Finding]:
        """What people said fits nowhere comes first, then what is near a reliable worker, then the rest.
        `proposed` has the requests behind each new workspace that awaits a decision."""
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
        kinds = NewKinds(self._pile, self._likeness, self._tree, unchosen, self._fits_nowhere)
        likely = kinds.beside(confirmed, proposed)
        creations = chain(
            (self._creation(fields[field], is_confirmed=True) for field in confirmed),
            (self._creation(group, is_confirmed=False) for group in likely),
        )
        yield from islice(filter(is_wanted, creations), MOST_NEW_WORKSPACES)
        yield from expansions

    def _members(self, group: Cluster) -> Group:
        closeness = self._likeness[np.ix_(group.rows, group.rows)].sum(axis=1)
        return [self._pile[group.rows[place]] for place in np.argsort(-closeness, kind="stable")]

    def _fresh(self, group: Group) -> Group:
        """“None fits” says nothing of a workspace that came later."""
        newest = max((work.workspace.created_at for work in self._team.values()), default=None)
        return [each for each in group if each.none_fits_at and not (newest and each.none_fits_at < newest)]

    def _is_confirmed(self, group: Group) -> bool:
        unserved, fresh = without_worker(group), len(self._fresh(group))
        is_large = len(unserved) >= LEAST_GROUP and len(_said_none_fits(group)) >= LEAST_NONE_FITS
        return is_large and fresh > 0 and len(group) - len(unserved) <= _FEW * fresh

    def _fits_nowhere(self, group: Group) -> bool:
        return (
            not self._team
            or float(np.median([fit.confidence for fit in self._fits(without_worker(group))])) < _FITS
        )

    def _creation(self, group: Group, *, is_confirmed: bool) -> Finding:
        unserved = without_worker(group)
        counts = {
            "Still waiting for a worker": sum(each.is_waiting for each in group),
            "Somebody said that no worker fits": len(_said_none_fits(group)),
            "Given to a temporary specialist": sum(each.had_specialist for each in group),
            "Given to an existing worker after all": len(group) - len(unserved),
        }
        figures = {"Of all work that found no worker, this kind": Rate(len(group), len(self._pile))}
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
        for group in (
            (self._members(each) for field in fields for each in field.cut(KIND)) if reliable else ()
        ):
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
        others = [each.text for each in self._pile if each not in members]
        return topics_by_meaning([each.text for each in group], others, self._space)

    def _fits(self, group: Group) -> list[Fit]:
        """By today's router, since the team may have changed since they were asked."""
        spread = group[:: max(1, len(group) // _READ_BY_ROUTER)]
        return [self._reader.read(each.text.text).fits[0] for each in spread]

    @cached_property
    def _reader(self) -> Reader:
        return Reader([work.workspace for work in self._team.values()])


def _said_none_fits(group: Group) -> Group:
    return [each for each in group if each.none_fits_at]


def _to_hand_over(group: Group) -> Group:
    return [each for each in group if each.is_waiting and not each.none_fits_at]


def _request_ids(group: Group) -> list[str]:
    return list(dict.fromkeys(each.request_id for each in group))
