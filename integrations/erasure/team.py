"""Takes erased work's words out of the names and missions that the supervisor worded from it.

A word goes if the erased work has it and nothing else that the wording rests on does. So a topic that
other requests share stays, and a person's name goes with the last request that names them.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet, Value
from django.db.models.functions import Now, Replace

from foundation.llm.models import BudgetWait
from foundation.llm.similarity.words import FOREIGN_STOP_WORDS, STOP_WORDS, stem
from integrations.automations.models import Launch
from integrations.destinations.models import Delivery
from integrations.models import StoredAnswer
from reviews.replay.models import Variant
from supervision.plans.models import Piece, Step
from supervision.proposals.models import Proposal
from supervision.proposals.wording import free_name
from supervision.requests.models import Entry, Request
from supervision.routing.models import Decision, EmbeddedMission
from tasks.models import Event, Task
from workspaces.models import Mission, Workspace
from workspaces.privacy import ERASED

UNNAMED = "New work"
# Chinese, Japanese and Thai have no spaces, so there a word is any two characters in a row.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"(?=([{_UNSPACED}]{{2}}))|([^\W_{_UNSPACED}]+)")
# What the supervisor puts around the words that it takes.
_FRAME = "Also handle the kind of requests about new work that you are given. Do not take on tasks."
_FRAME += f" You are a specialist. {ERASED}"
# With the words that lead to it, so that "Flights for Ann" does not become "Flights for".
_GAP = re.compile(rf"(,| and| (?:for|of|to|from|with|by|about|at|in))? ?{re.escape(ERASED)}(?:['\u2019]s\b)?")
_WORDED = ("new_name", "new_mission", "revised_mission")
_NOTICES = (Event.Kind.NOTE, Event.Kind.PROBLEM)


@dataclass(frozen=True)
class Wording:
    """Words that must go, by their stems, and the proposals and workspaces to which they have spread."""

    stems: set[str]
    proposals: list[Proposal]
    workspaces: list[Workspace]
    since: datetime

    def strike(self, text: str) -> str:
        spans: list[list[int]] = []
        for start, end in (span for key, span in _words_in(text) if key in self.stems):
            if spans and text[spans[-1][1] : start] in ("", " ", "-"):
                spans[-1][1] = end
            else:
                spans.append([start, end])
        for start, end in reversed(spans):
            text = text[:start] + ERASED + text[end:]
        return text

    def name_for(self, name: str) -> str:
        if (struck := self.strike(name)) == name:
            return name
        name = " ".join(_GAP.sub("", struck).strip(" ,").removeprefix("and ").split()) or UNNAMED
        return name[0].upper() + name[1:]


def wordings_from(ids: set[str], request: Request | None) -> list[Wording]:
    """Find what was worded from these tasks or this request: proposals, and specialists that were kept."""
    observed = Proposal.objects.observed().with_workspaces()
    fields = ("worded_from", "evidence_ids", "task_ids", "request_ids")
    mentions = (Q(**{f"{field}__icontains": each}) for field in fields for each in ids)
    # SQLite refuses a condition of more than 1,000 parts.
    proposals = observed.filter(Q(*mentions, _connector=Q.OR)) if len(ids) < 100 else observed
    found = [_of_proposal(each, ids) for each in proposals if each.source_ids & ids]
    if request:
        spawned = request.steps.exclude(specialist_role="").values("workspace")
        kept = Workspace.objects.filter(pk__in=spawned, is_temporary=False, created_at__gt=request.created_at)
        found += [_of_specialist(each, ids) for each in kept]
    return [wording for wording in found if wording.stems]


def erase_wording(wording: Wording) -> None:
    """Strike the words everywhere. The caller is `changing_the_team`, and has locked their workspaces."""
    for proposal in Proposal.objects.filter(pk__in=[each.id for each in wording.proposals]):
        _reword_proposal(proposal, wording)
    workspaces = Workspace.objects.filter(pk__in=[each.id for each in wording.workspaces])
    missions = Mission.objects.filter(workspace__in=workspaces, created_at__gte=wording.since)
    _strike_in(missions, wording, "text", "reason")
    _strike_in(Variant.objects.filter(replay__workspace__in=workspaces), wording, "draft_mission")
    EmbeddedMission.objects.filter(workspace__in=workspaces).delete()
    workspaces.update(updated_at=Now())
    for workspace in workspaces.filter(created_at__gte=wording.since):
        if (name := wording.name_for(workspace.name)) != workspace.name:
            _rename(workspace, free_name(name))
    if wording.workspaces:
        _strike_in_reasons(wording)


def _of_proposal(proposal: Proposal, ids: set[str]) -> Wording:
    worded = [*proposal.topics, *(getattr(proposal, name) for name in _WORDED)]
    before = [
        mission.text
        for workspace_id, version in proposal.based_on.items()
        for mission in Mission.objects.filter(workspace=workspace_id, version=version)
    ]
    sources = proposal.source_ids
    stems = _stems(worded) & _stems(_texts_of(sources & ids)) - _stems([_FRAME, *before])
    stems -= _stems(_texts_of(sources - ids)) if stems else set()
    # Only these two states have changed the team.
    is_applied = proposal.state in (Proposal.State.ACCEPTED, Proposal.State.UNDONE)
    changed = [each for each in (proposal.workspace, proposal.created) if each and is_applied]
    return _spread(stems, [proposal], changed, proposal.decided_at or proposal.created_at)


def _of_specialist(workspace: Workspace, ids: set[str]) -> Wording:
    worded = [workspace.name, *workspace.missions.filter(version=1).values_list("text", flat=True)]
    asked = Request.objects.filter(pk__in=ids).values_list("text", flat=True)
    others = workspace.tasks.exclude(pk__in=ids).values_list("brief", flat=True)[:200]
    stems = _stems(worded) & _stems(asked) - _stems([_FRAME, *others])
    return _spread(stems, [], [workspace], workspace.created_at)


def _spread(
    stems: set[str], proposals: list[Proposal], workspaces: list[Workspace], since: datetime
) -> Wording:
    """Follow the words through later changes, which quote a workspace's name or pass its mission on."""
    later = Proposal.objects.filter(Q(workspace__in=workspaces) | Q(other__in=workspaces)).with_workspaces()
    targets = {
        target
        for each in later.filter(decided_at__gte=since, missions__isnull=False)
        for target in (each.workspace, each.created)
        if target and target not in workspaces
    }
    if stems and targets:
        return _spread(stems, proposals, [*workspaces, *targets], since)
    return Wording(stems, [*proposals, *later.exclude(decided_at__lt=since)], workspaces, since)


def _texts_of(ids: set[str]) -> Iterator[str]:
    for rows in (
        Task.objects.filter(pk__in=ids).values_list("title", "brief"),
        Request.objects.filter(pk__in=ids).values_list("title", "text"),
        Step.objects.filter(request__in=ids).values_list("specialist_role", "goal"),
    ):
        yield from map("\n".join, rows.iterator())


def _words_in(text: str) -> Iterator[tuple[str, tuple[int, int]]]:
    for match in _WORD.finditer(text):
        word = (match[1] or match[2]).casefold()
        if len(word) > 1 and word not in STOP_WORDS and word not in FOREIGN_STOP_WORDS:
            yield stem(word), match.span(1 if match[1] else 2)


def _stems(texts: Iterable[str]) -> set[str]:
    return {key for text in texts for key, _ in _words_in(text)}


def _reword_proposal(proposal: Proposal, wording: Wording) -> None:
    topics = (" ".join(_GAP.sub("", wording.strike(topic)).split()) for topic in proposal.topics)
    proposal.topics = list(dict.fromkeys(filter(None, topics)))
    proposal.new_name = wording.name_for(proposal.new_name)
    for name in ("new_mission", "revised_mission", "summary", "state_note"):
        setattr(proposal, name, wording.strike(getattr(proposal, name)))
    proposal.figures = [[wording.strike(label), *counts] for label, *counts in proposal.figures]
    proposal.version += 1
    proposal.save()


def restart_preparations(ids: set[str]) -> None:
    """Void the wording that a model is writing from these, and have it written again without them."""
    for proposal in Proposal.objects.undecided().exclude(prepare_at=None):
        if proposal.source_ids & ids:
            Proposal.objects.filter(pk=proposal.pk).update(version=proposal.version + 1, prepare_at=Now())


def _rename(workspace: Workspace, name: str) -> None:
    """Give it another name, also where a record of what was said or sent has the old one."""
    old, since = workspace.name, workspace.created_at
    Workspace.objects.filter(pk=workspace.pk).update(name=name)
    before, after = (json.dumps(each, ensure_ascii=False) for each in (old, name))
    for rows, field, was, now in (
        (Delivery.objects.filter(created_at__gte=since), "body", before, after),
        (StoredAnswer.objects.all(), "body", before, after),
        (StoredAnswer.objects.all(), "body", json.dumps(old), json.dumps(name)),
        (Event.objects.filter(task__workspace=workspace, kind__in=_NOTICES), "text", old, name),
        (workspace.tasks.all(), "state_note", old, name),
        (BudgetWait.objects.all(), "reason", old, name),
        (Launch.objects.filter(created_at__gte=since), "note", old, name),
    ):
        rows.filter(**{f"{field}__contains": was}).update(**{field: Replace(field, Value(was), Value(now))})
    decisions = Decision.objects.filter(created_at__gte=since, candidates__icontains=workspace.id)
    for pk, candidates in list(decisions.values_list("pk", "candidates")):
        named = [
            each | {"name": name} if each["workspace_id"] == workspace.id else each for each in candidates
        ]
        Decision.objects.filter(pk=pk).update(candidates=named)


def _strike_in_reasons(wording: Wording) -> None:
    """Strike the words from the reasons for other requests' routes, which quote names and missions."""
    requests = Request.objects.exclude(ended_at__lt=wording.since).values("pk")
    _strike_in(Request.objects.filter(pk__in=requests), wording, "state_note")
    _strike_in(Decision.objects.filter(created_at__gte=wording.since), wording, "rationale")
    _strike_in(Entry.objects.filter(created_at__gte=wording.since), wording, "text", "remark")
    _strike_in(Step.objects.filter(request__in=requests), wording, "rationale", "problem")
    _strike_in(Piece.objects.filter(created_at__gte=wording.since), wording, "rationale")


def _strike_in(rows: QuerySet[Any], wording: Wording, *fields: str) -> None:
    for field in fields:
        for pk, text in list(rows.exclude(**{field: ""}).values_list("pk", field)):
            if (struck := wording.strike(text)) != text:
                rows.model._default_manager.filter(pk=pk).update(**{field: struck})
