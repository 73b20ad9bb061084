"""Finds kinds of request in the pile by similarity alone, where nobody has said that no worker fits."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from foundation.llm.embeddings import Vectors
from supervision.growth.clusters import Cluster
from supervision.growth.findings import LEAST_GROUP
from supervision.growth.pile import Group, Unserved, without_worker
from supervision.growth.space import FAMILY, FIELD

# A group's pull is a member's likeness to all the others, added up. Among CLINC150's out-of-scope requests
# the strongest stayed below 2.2 in piles of 100, and below 2.9 in one of 200.
LEAST_PULL = 2.5
_PILE_FOR_ONE_MORE = 300
# Of the pull that makes a proposal, the share that keeps it open.
_TO_STAY = 0.8


@dataclass(frozen=True)
class NewKinds:
    pile: Group
    likeness: Vectors
    tree: Cluster
    # The fields that may be part of a new kind, with their members that may.
    fields: dict[Cluster, Group]
    fits_nowhere: Callable[[Group], bool]
    _found: set[Unserved] = field(default_factory=set)

    def beside(self, confirmed: Collection[Cluster], proposed: Sequence[Collection[str]]) -> Iterator[Group]:
        """One new domain shows as several fields, so a whole family gets one proposal. What is `proposed`
        already comes first, and stays even if a few more requests would have it grouped otherwise."""
        families = [each for each in self.tree.cut(FAMILY) if set(each.cut(FIELD)).isdisjoint(confirmed)]
        settled = {self.pile[row].request_id for each in confirmed for row in each.rows}
        for request_ids in filter(settled.isdisjoint, proposed):
            if group := self._still(set(request_ids), families):
                self._found.update(group)
                yield group
        families.sort(key=lambda each: -len(each.rows))
        yield from filter(None, map(self._kind_in, families))

    def _still(self, request_ids: set[str], families: Sequence[Cluster]) -> Group:
        """The family that now has most of those requests, or else the requests themselves."""
        ours = [each for group in self._free(self.tree) for each in group if each.request_id in request_ids]
        rows = self._rows(ours)
        home = next((each for each in families if 2 * len(rows.intersection(each.rows)) > len(rows)), None)
        if home and (kind := self._kind_in(home)):
            return kind
        return ours if self._is_beyond_chance(rows, _TO_STAY) and self.fits_nowhere(ours) else []

    def _kind_in(self, family: Cluster) -> Group:
        """Its fields that have no worker, if they hold a group that is too large to be chance."""

        def is_a_kind(fields: list[Group]) -> bool:
            rows = self._rows([each for group in fields for each in group])
            return any(self._is_beyond_chance(rows.intersection(each.rows)) for each in family.groups(FAMILY))

        fields = self._free(family)
        # Asking the router is the slow part.
        fields = list(filter(self.fits_nowhere, fields)) if is_a_kind(fields) else []
        return [each for group in fields for each in group] if is_a_kind(fields) else []

    def _free(self, among: Cluster) -> list[Group]:
        """Field by field, the largest first."""
        groups = (
            [each for each in self.fields.get(part, ()) if each not in self._found]
            for part in among.cut(FIELD)
        )
        return sorted(filter(without_worker, groups), key=len, reverse=True)

    def _rows(self, group: Group) -> set[int]:
        members = set(without_worker(group))
        return {row for row, each in enumerate(self.pile) if each in members}

    def _is_beyond_chance(self, rows: set[int], leniency: float = 1) -> bool:
        """Groups form by chance, so the looser a group and the larger the pile, the more it takes."""
        if (occasions := len({self.pile[row].request_id for row in rows})) < LEAST_GROUP:
            return False
        likeness = self.likeness[np.ix_([*rows], [*rows])][np.triu_indices(len(rows), 1)].mean()
        least = LEAST_PULL + len(self.pile) / _PILE_FOR_ONE_MORE
        return bool((occasions - 1) * likeness >= leniency * least)
