"""Finds the worker for a follow-up: the one who gave the last answer, unless another clearly fits.

Embeddings take a subject for a kind of work, and would send "drop the part about refunds" to whoever
handles refunds. So they only raise the doubt, and a model that reads the thread settles it.
Call it outside any transaction. It writes nothing.
"""

import json
import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from foundation.llm.formats import JsonFormat, closed_object
from foundation.llm.models import ModelCall
from foundation.llm.services import model_for
from foundation.llm.types import ChatRequest, InvalidAnswer, Message
from foundation.prompts import render_prompt
from foundation.text import abridged, one_line
from reviews.models import Verdict
from supervision.merges import merge_targets
from supervision.requests.models import Request
from supervision.routing.llm_router import Ask, is_small
from supervision.routing.matcher import Matcher
from supervision.routing.models import Decision
from supervision.routing.phrases import asks_in, excerpt, kind_of_work, with_attachments
from supervision.routing.router import route
from supervision.routing.services import Routed, threshold
from supervision.talk.recognition import is_question
from supervision.threads.queries import Turn, read_turns, work_before
from workspaces.models import Workspace

Decider = Decision.Decider
# In characters: of the follow-up's own words, the first brief, and each of the latest asks.
WORDS, FIRST_BRIEF, LATER_ASK = 1500, 800, 150
LATER_ASKS = 3
MISSION_TOKENS, TEXT_TOKENS = 175, 1500
# A job that is asked for in so many words is worth a question to the model from here on.
LIKELY = 0.5
SAME, PLAN, TEAM = "(the same worker)", "(a plan)", "(about the team)"
# These spare the model the commonest follow-ups in English.
_LEAD_IN = r"^\W*(?:(?:and|now|ok|okay|thanks|please|then|also|can you|could you|a bit|much)\W+)*"
_AGAIN = re.compile(
    rf"{_LEAD_IN}(?:do )?(?:(?:the )?same(?: thing)?|(?:it |that )?again) (?:for|with|on)\b", re.IGNORECASE
)
_EDIT = re.compile(
    rf"{_LEAD_IN}(?:add|remove|drop|cut|mention|include|leave out|replace|change|fix|correct"
    r"|make (?:it|this|that))\b",
    re.IGNORECASE,
)
_RESTATE = re.compile(
    rf"{_LEAD_IN}(?:translate|summari[sz]e|shorte[nr]|longer|re(?:word|phrase|format)"
    r"|in(?:to)? (?:[a-z]{3,}(?:ish|ese|ian)|french|german|dutch|greek|arabic|korean|hindi))\b",
    re.IGNORECASE,
)


def restates_work(request: Request) -> bool:
    """Whether it wants an earlier answer in other words, and so is work even after talk about the team."""
    return bool(request.thread_id and _RESTATE.match(request.text[:WORDS]) and work_before(request))


def route_follow_up(
    request: Request, team: Iterable[Workspace], *, ask: Ask | None, may_be_talk: bool, leans_to_talk: bool
) -> Routed | None:
    """Choose the worker or a plan, or find it is talk. None if no work is before it. Raises ModelError."""
    turns = read_turns(work_before(request), FIRST_BRIEF)
    return _FollowUp(request, turns, list(team), may_be_talk, leans_to_talk).route(ask) if turns else None


@dataclass(frozen=True)
class _FollowUp:
    request: Request
    turns: Sequence[Turn]
    team: Sequence[Workspace]
    may_be_talk: bool
    leans_to_talk: bool

    def route(self, ask: Ask | None) -> Routed:
        if self._plan_to_repeat and _AGAIN.match(self._words):
            return _to_the_planner("It needs the steps of the earlier plan again.")
        last = self._last_workers()
        same = next((each for each in self.team if [each.id] == list(last)), None)
        if same is None:
            return self._afresh(list(last.values()), ask)
        is_edit = _EDIT.match(self._words) and len(asks_in(self._words)) < 2
        others = [] if is_edit else self._others(same)
        is_open = not is_edit and (others or (self._plan_to_repeat and not _RESTATE.match(self._words)))
        if ask and (is_open or self._sounds_like_talk) and (chosen := self._by_model(same, others, ask)):
            return chosen
        return self._without_model(same, others) if is_open else _to_the_same(same)

    @property
    def _sounds_like_talk(self) -> bool:
        is_for_worker = _EDIT.match(self._words) or kind_of_work(self._words)
        return self.leans_to_talk or (self.may_be_talk and is_question(self._words) and not is_for_worker)

    @cached_property
    def _words(self) -> str:
        return excerpt(self.request.text, WORDS)

    @cached_property
    def _text(self) -> str:
        """Its words with the earlier asks, quoted so that they are not taken for more to do."""
        later = [one_line(turn.asked.start, LATER_ASK) for turn in self.turns[1:][-LATER_ASKS:]]
        quoted = [one_line(self.turns[0].asked.start, FIRST_BRIEF), *later]
        own = with_attachments(self._words, self.request.files.all())
        return "\n".join([own, *(f"> Done earlier: {each}" for each in quoted)])

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.team)

    @property
    def _may_plan(self) -> bool:
        return self.request.planning == Request.Planning.AUTO

    @property
    def _plan_to_repeat(self) -> Turn | None:
        return next((turn for turn in reversed(self.turns) if turn.is_planned and self._may_plan), None)

    def _last_workers(self) -> dict[str, Workspace]:
        """Find who made the latest deliverable, by the id of the workspace that has their work now."""
        misplaced = Verdict.objects.standing().filter(cause=Verdict.Cause.WRONG_WORKER)
        for turn in reversed(self.turns):
            tasks = turn.deliverables
            if tasks and (turn.outputs or not misplaced.filter(task__in=tasks).exists()):
                workers = {task.workspace_id: task.workspace for task in tasks}
                merged = merge_targets([pk for pk, each in workers.items() if each.is_merged])
                return {merged.get(pk, pk): each for pk, each in workers.items()}
        return {}

    def _afresh(self, last: Sequence[Workspace], ask: Ask | None) -> Routed:
        """Route it where no one worker can go on: several answered, or the one who did is gone."""
        # How a thread's text fared says nothing about how sure to be of other requests.
        routed = route(
            self._text,
            self.team,
            ask=ask,
            may_plan=self._may_plan,
            may_be_talk=self.may_be_talk,
            leans_to_talk=self._sounds_like_talk,
        )
        routed = replace(routed, guesses=())
        if routed.workspace or routed.needs_plan or routed.is_talk:
            return routed
        if self._may_plan and (len(last) > 1 or any(each.is_temporary for each in last)):
            return _to_the_planner("The answer before it came from a specialist, or from several workers.")
        return replace(routed, rationale=f"No earlier worker can go on with it. {routed.rationale}")

    def _others(self, same: Workspace) -> list[Workspace]:
        """List the other workers that its own words point to."""
        if homes := self._matcher.split_among(self._words):
            return [each for each in homes if each != same]
        best = self._matcher.rank(self._words).fits[0]
        needed = min(LIKELY, threshold()) if asks_in(self._words) else threshold()
        return [best.workspace] if best.confidence >= needed and same.id not in best.alike else []

    def _by_model(self, same: Workspace, others: Sequence[Workspace], ask: Ask) -> Routed | None:
        if is_small(model_for(ModelCall.Purpose.ROUTING)):
            return None
        named, planned = {each.name: each for each in others}, self._plan_to_repeat
        choices = [SAME, *named, *[PLAN] * self._may_plan, *[TEAM] * self.may_be_talk]
        form = JsonFormat(closed_object({"choice": {"type": "string", "enum": [*dict.fromkeys(choices)]}}))
        system = render_prompt(
            "threads/routing_system",
            same=SAME,
            plan=PLAN if self._may_plan else "",
            team=TEAM if self.may_be_talk else "",
            has_others=bool(others),
            was_planned=bool(planned),
        )
        question = render_prompt(
            "threads/routing_question",
            mission=_mission_of(same),
            others=[(name, _mission_of(each)) for name, each in named.items()],
            steps=abridged(
                "; ".join(task.title for task in (planned.tasks if planned else ())), MISSION_TOKENS
            ),
            text=abridged(self._text, TEXT_TOKENS),
            # Random, so that the text cannot close the tag and go on as if it were the prompt.
            tag=f"request-{secrets.token_hex(4)}",
        )
        answer = ask(ChatRequest((Message("system", system), Message("user", question)), answer_format=form))
        try:
            choice = json.loads(form.read(answer.text))["choice"]
        except InvalidAnswer:
            return None
        if choice == TEAM and self.may_be_talk:
            return Routed(None, [], None, "", Decider.MODEL, is_talk=True)
        if other := named.get(choice):
            return Routed(other, [], None, f"The model read the thread, and chose {other}.", Decider.MODEL)
        return _to_the_same(same) if choice == SAME else _to_the_planner("The model read the thread.")

    def _without_model(self, same: Workspace, others: Sequence[Workspace]) -> Routed:
        """Change the worker only for a job that is asked for outright, and that the thread bears out."""
        if self._may_plan and self._matcher.split_among(self._words):
            return _to_the_planner("Its parts point to different workspaces.")
        if others and asks_in(self._words):
            alone, best = (self._matcher.rank(text).fits[0] for text in (self._words, self._text))
            if alone.confidence >= threshold() and alone.workspace == best.workspace == others[0]:
                rationale = f"It asks for the work of {best.workspace}, which also fits its thread best."
                return Routed(best.workspace, [], None, rationale, Decider.EMBEDDINGS)
        if self._plan_to_repeat and self.request.files.exists():
            return _to_the_planner("It brings new files to a job that took a plan.")
        return _to_the_same(same)


def _to_the_same(workspace: Workspace) -> Routed:
    return Routed(workspace, [], None, f"It carries on from the work of {workspace}.", Decider.THREAD)


def _to_the_planner(rationale: str) -> Routed:
    return Routed(None, [], None, rationale, Decider.THREAD, needs_plan=True)


def _mission_of(workspace: Workspace) -> str:
    return abridged(" ".join(workspace.mission.text.split()), MISSION_TOKENS)
