"""Carries memory from one workspace to another, and back. The caller locks those that it passes."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum

from django.db.models import Exists, OuterRef, Q

from foundation.accounts.actors import SUPERVISOR, SYSTEM, Actor
from foundation.errors import Refused
from foundation.llm.similarity.words import content_words
from foundation.text import sameness_key
from supervision.proposals.detection.clusters import Space
from supervision.proposals.detection.findings import Finding, texts_of, work_of
from supervision.proposals.models import Carried, Proposal
from workspaces.memory.bulk import add_copies, count_duplicate, versions_to_copy, withdraw_copies
from workspaces.memory.clashes import opposed
from workspaces.memory.history import changing, log, start_waiting
from workspaces.memory.models import LIKE_ITS_TASKS, MemoryChange, MemoryItem, MemoryItemQuerySet
from workspaces.memory.services import decide_suggestion, reword, set_active, set_pinned, undo_change
from workspaces.models import Workspace

Action = MemoryChange.Action
# The rest follow in further transactions.
COPIED_AT_ONCE = 1000
# A workspace's own people read these, so they name no other.
BROUGHT = "Brought in by a change to the team"
SAME = "Another workspace had learned the same"
CONFLICT = "It conflicted with another lesson in a merge"
UNAPPROVED = "Learned in another workspace, and lessons here need approval"
UNTAUGHT = "The verdict that had taught it was undone"
FOLLOWED = "Changed in the workspace that it came from"
_SAME_SUBJECT = 0.5
# How much more like the kind of task a lesson must be than like the workspace's other tasks.
_NEARER = 0.1
_LESSONS_READ = 300


class MatchKind(StrEnum):
    ADDED = "added"
    JOINED = "joined"
    # They share most of their words, or have opposed checks. Both stay, unless a person chooses.
    MAY_CONFLICT = "may_conflict"


@dataclass(frozen=True)
class LessonMatch:
    """An incoming lesson, and the one in the workspace that it matches."""

    lesson: MemoryItem
    kind: MatchKind = MatchKind.ADDED
    met: MemoryItem | None = None


def lessons_in(workspace: Workspace) -> list[MemoryItem]:
    return list(workspace.memory.lessons().active().select_related("current").as_taught())


def _matches(incoming: Sequence[MemoryItem], present: Sequence[MemoryItem]) -> list[LessonMatch]:
    words = [content_words(item.current.text) for item in present]
    same = {
        key: item for item in present for key in (_key_of(item, ""), _key_of(item, item.current.check_json))
    }
    rules = {key: item for item in present if (key := item.current.rule_key)}
    rivals = [(when, item) for (when, _), item in reversed(rules.items())][:_LESSONS_READ]
    places: dict[str, list[int]] = defaultdict(list)
    for place, own in enumerate(words):
        for word in own:
            places[word].append(place)

    def match(lesson: MemoryItem) -> LessonMatch:
        rule = lesson.current.rule_key
        if twin := same.get(_key_of(lesson, lesson.current.check_json)) or (rule and rules.get(rule)):
            return LessonMatch(lesson, MatchKind.JOINED, twin)
        if rival := next(
            (item for key, item in rivals if rule and key == rule[0] and _clash(item, lesson)), None
        ):
            return LessonMatch(lesson, MatchKind.MAY_CONFLICT, rival)
        ours = content_words(lesson.current.text)
        shared = Counter(place for word in ours for place in places.get(word, ()))
        overlap, place = max(
            ((count / len(ours | words[place]), place) for place, count in shared.items()), default=(0, 0)
        )
        if overlap >= _SAME_SUBJECT:
            return LessonMatch(lesson, MatchKind.MAY_CONFLICT, present[place])
        return LessonMatch(lesson)

    return list(map(match, incoming))


def _clash(one: MemoryItem, other: MemoryItem) -> bool:
    first, second = one.current.lesson_check, other.current.lesson_check
    return bool(first and second and opposed(first, second))


def _key_of(lesson: MemoryItem, check_json: str) -> tuple[str, ...]:
    """Make a key that two lessons share if joining them loses neither a situation nor a check."""
    text, when = lesson.current.text, lesson.current.when
    situation = f"task {lesson.source_task_id}" if when == LIKE_ITS_TASKS else sameness_key(when)
    return sameness_key(text), situation, check_json


def matches_in_merge(proposal: Proposal) -> list[LessonMatch]:
    if proposal.kind != Proposal.Kind.MERGE or not (proposal.workspace and proposal.other):
        return []
    return _matches(lessons_in(proposal.other), lessons_in(proposal.workspace))


def conflicts_in(proposal: Proposal) -> list[tuple[MemoryItem, MemoryItem]]:
    """Pair each incoming lesson of a merge with the one that it may conflict with."""
    found = matches_in_merge(proposal)
    return [(each.lesson, each.met) for each in found if each.met and each.kind == MatchKind.MAY_CONFLICT]


def lessons_for(workspace: Workspace, task_ids: Sequence[str], space: Space) -> list[str]:
    """Pick the ids of the lessons that such tasks taught or that are about them, and of the pinned ones."""
    lessons, kind = lessons_in(workspace), space.stored(texts_of(task_ids))
    rest = [task for task in work_of(workspace, space).tasks if task.id not in task_ids]
    chosen = {item.id for item in lessons if item.is_pinned or item.source_task_id in task_ids}
    texts = [space.unstored(item.current.text, item.id) for item in lessons[-_LESSONS_READ:]]
    if texts and kind and rest:
        likeness = space.likeness(texts, [*kind, *rest])
        leads = likeness[:, : len(kind)].mean(axis=1) - likeness[:, len(kind) :].mean(axis=1)
        chosen |= {text.id for text, lead in zip(texts, leads, strict=True) if lead >= _NEARER}
    return [item.id for item in lessons if item.id in chosen]


def with_lessons(finding: Finding, space: Space) -> Finding:
    """Add the lessons that would go along, if the finding is a split."""
    if finding.kind != Proposal.Kind.SPLIT or finding.workspace is None:
        return finding
    return replace(finding, lesson_ids=lessons_for(finding.workspace, finding.task_ids, space))


def carry(
    proposal: Proposal, items: MemoryItemQuerySet, to: Workspace, *, by: Actor, is_held: bool = False
) -> None:
    """Copy the items, joining those with the same text. A lesson that was chosen to win retires the one
    that it may conflict with. Lessons that are held wait for approval."""
    items = items.active().as_taught()
    lessons = list(items.lessons().select_related("current"))
    met = _matches(lessons, lessons_in(to)) if lessons else []
    _copy(proposal, [each.lesson for each in met if each.kind != MatchKind.JOINED], to, by)
    for each in met:
        _settle(proposal, each, by, is_held)
    ids = [*(proposal.examples_to_copy or ()), *items.examples().values_list("id", flat=True)]
    _copy_some_examples(proposal, list(dict.fromkeys(ids)), to, by)


def follow(
    proposal: Proposal, changed: MemoryItemQuerySet, to: Workspace, *, by: Actor, is_held: bool
) -> None:
    """Carry over what a closed workspace has learned or unlearned since."""
    copies = proposal.carried.filter(is_copy=True).select_related("original__current", "item__current")
    pairs = [(each.original, each.item) for each in copies.filter(original__in=changed, item__workspace=to)]
    # After an undone split, the copies lead and what they were made from follows, unless both had kept it.
    coming_back = copies.filter(item__in=changed, original__workspace=to)
    pairs += [(each.item, each.original) for each in coming_back if not each.original.is_protected]
    for leader, follower in pairs:
        with suppress(Refused):
            _keep_in_step(proposal, leader, follower, by, is_held)
    worked_on = MemoryChange.objects.filter(
        item=OuterRef("item"), action__in=(Action.REINFORCE, Action.REWORD), undone_at=None
    )
    new = changed.exclude(pk__in=proposal.carried.values("original")).exclude(
        pk__in=coming_back.filter(~Exists(worked_on)).values("item")
    )
    carry(proposal, new, to, by=by, is_held=is_held)


def unlearn_in_splits(task_ids: Sequence[str]) -> None:
    """Retire what went along in a split, if the verdict that taught it has since been undone."""
    splits = Proposal.objects.filter(kind=Proposal.Kind.SPLIT, state=Proposal.State.ACCEPTED)
    untaught = Carried.objects.filter(
        proposal__in=splits,
        original__source_task_id__in=task_ids,
        original__times_taught=0,
    ).values("item")
    parts = MemoryChange.objects.filter(other__in=untaught, action=Action.PART, undone_at=None).values("item")
    ids = [row["item"] for row in untaught.union(parts.order_by())]
    for item in MemoryItem.objects.active().filter(pk__in=ids, times_taught=1):
        with suppress(Refused):
            set_active(item, False, by=SUPERVISOR, reason=UNTAUGHT)


def lost_conflicts(proposal: Proposal) -> MemoryItemQuerySet:
    """Select the lessons that a merge has left retired, since they conflicted with another."""
    copies = proposal.copied_lessons.values("item")
    retired = MemoryChange.objects.filter(action=Action.RETIRE, reason=CONFLICT, undone_at=None)
    ours = retired.filter(Q(item__in=copies) | Q(pk__in=proposal.memory_changes.filter(reason=CONFLICT)))
    return MemoryItem.objects.filter(pk__in=ours.values("item"), is_active=False).select_related("current")


def take_back(proposal: Proposal, *, by: Actor) -> int:
    """Reverse the proposal's changes to the workspace that stays. Say how many copies have become its own."""
    if (workspace := proposal.workspace) is None:
        return 0
    proposal.examples_to_copy = None
    made = proposal.memory_changes.filter(item__workspace=workspace)
    kept = withdraw_copies(workspace, made, by=by)
    others = made.filter(undone_at=None).exclude(
        item__in=proposal.carried.filter(is_copy=True).values("item")
    )
    # What it retired stays so if whatever had taught it has been undone since.
    others = others.exclude(action=Action.RETIRE, item__times_taught=0)
    for change in others.select_related("item").order_by("-id"):
        with suppress(Refused):
            undo_change(change, by=by)
    return kept


def retire(proposal: Proposal, item: MemoryItem, reason: str, *, by: Actor) -> None:
    with suppress(Refused):
        proposal.memory_changes.add(set_active(item, False, by=by, reason=reason))


def _copy_some_examples(proposal: Proposal, ids: list[str], to: Workspace, by: Actor) -> None:
    now, proposal.examples_to_copy = ids[:COPIED_AT_ONCE], ids[COPIED_AT_ONCE:] or None
    if now:
        known = to.memory.examples().active().values_list("current__text", "current__output")
        items = MemoryItem.objects.filter(pk__in=now).select_related("current").order_by("created_at", "id")
        _copy(proposal, [item for item in items if item.is_active], to, by, set(map(hash, known.iterator())))


def _copy(
    proposal: Proposal,
    items: Sequence[MemoryItem],
    to: Workspace,
    by: Actor,
    known_hashes: Container[int] = (),
) -> None:
    pairs = [
        (item, words)
        for item, words in versions_to_copy(to, items)
        if hash((words.text, words.output)) not in known_hashes
    ]
    made = add_copies(to, pairs, by=by, reason=BROUGHT)
    proposal.memory_changes.add(*made)
    Carried.objects.bulk_create(
        Carried(proposal=proposal, original=item, item_id=change.item_id, is_copy=True)
        for (item, _), change in zip(pairs, made, strict=True)
    )


def _settle(proposal: Proposal, match: LessonMatch, by: Actor, is_held: bool) -> None:
    lesson, met = match.lesson, match.met
    if met and match.kind == MatchKind.JOINED:
        made = [count_duplicate(met, lesson, by=by, reason=SAME)]
        if lesson.is_pinned and not (met.is_pinned or is_held):
            made.append(set_pinned(met, True, by=by))
        proposal.memory_changes.add(*made)
        proposal.carried.create(original=lesson, item=met, is_copy=False)
    elif met and lesson.id in proposal.lesson_ids and proposal.is_merge:
        retire(proposal, met, CONFLICT, by=by)
    elif is_held:
        copy = proposal.carried.get(original=lesson).item
        with changing(copy, by):
            start_waiting(copy)
            proposal.memory_changes.add(log(copy, Action.HOLD, by, UNAPPROVED))


def _keep_in_step(proposal: Proposal, leader: MemoryItem, item: MemoryItem, by: Actor, is_held: bool) -> None:
    if not leader.is_active:
        if item.is_suggested:
            decide_suggestion(item, False, by=by)
        retire(proposal, item, FOLLOWED, by=by)
        return
    if is_held and item.is_lesson and not item.is_suggested:
        return
    last = None if item.is_active else item.changes.filter(undone_at=None).last()
    if last and (last.action, last.reason) == (Action.RETIRE, FOLLOWED):
        undo_change(last, by=by)
        item.refresh_from_db()
    if not item.is_lesson or not (item.is_active or item.is_suggested):
        return
    new = leader.current
    if (new.text, new.terms) == (item.current.text, item.current.terms):
        if leader.taught_at > item.taught_at:
            proposal.memory_changes.add(count_duplicate(item, leader, by=by, reason=SAME))
    else:
        reworded = item.changes.filter(action=Action.REWORD, created_at__gt=proposal.decided_at)
        if not reworded.exclude(pk__in=proposal.memory_changes.all()).exists():
            # A model's wording does not become a person's by being carried over.
            author = by if leader.is_edited or new.text == item.current.text else SYSTEM
            change = reword(item, new.text, when=new.when, check=new.lesson_check, by=author, reason=FOLLOWED)
            proposal.memory_changes.add(change)
