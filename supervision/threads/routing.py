"""Finds the worker for a follow-up: the one who gave the last answer, unless another clearly fits.

Call it outside any transaction. It writes nothing.
"""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from foundation.llm.formats import JsonFormat, closed_object
from foundation.llm.types import ChatRequest, InvalidAnswer, Message
from foundation.prompts import render_prompt
from foundation.text import abridged, one_line
from reviews.models import Verdict
from supervision.merges import merge_targets
from supervision.requests.models import Request, RequestFile
from supervision.routing.llm_router import Ask
from supervision.routing.matcher import Matcher
from supervision.routing.models import Decision
from supervision.routing.phrases import excerpt, with_attachments
from supervision.routing.router import route
from supervision.routing.services import Routed, threshold
from supervision.threads.queries import Turn, read_turns, work_before
from workspaces.models import Workspace

Decider = Decision.Decider
# In characters: of the follow-up's own words, the first brief, and each of the latest asks.
WORDS, FIRST_BRIEF, LATER_ASK = 1500, 800, 150
LATER_ASKS = 3
PLAN_TOKENS = 400
# Only in English. Any other wording is left to the model.
_AGAIN = re.compile(
    r"^\W*(?:(?:and|now|ok|okay|please|then|do|the|exactly)\W+)*"
    r"(?:same(?: thing| again)? (?:for|with|on)|(?:it |this |that )?again (?:for|with)|start over)\b",
    re.IGNORECASE,
)
_REWORK = re.compile(
    r"^\W*(?:(?:and|now|ok|okay|please|then|also|a bit|much)\W+)*"
    r"(?:(?-i:[Ii]n(?:to)? [A-Z][a-z]+(?:ish|ch|an|ese)\b)"
    r"|translate|shorte[nr]|summari[sz]e|re(?:word|phrase|format)|(?:make|turn|put) (?:it|this|that))",
    re.IGNORECASE,
)
_NEEDS = JsonFormat(closed_object({"needs": {"type": "string", "enum": ["the answer", "the plan"]}}))


def route_follow_up(request: Request, team: Iterable[Workspace], *, ask: Ask | None) -> Routed | None:
    """Choose the worker, or a plan. None if there is no work before it. Raises ModelError."""
    turns = read_turns(work_before(request), FIRST_BRIEF)
    return _route(request, turns, list(team), ask) if turns else None


def _route(request: Request, turns: Sequence[Turn], team: Sequence[Workspace], ask: Ask | None) -> Routed:
    files = list(request.files.all())
    may_plan = request.planning == Request.Planning.AUTO
    if may_plan and _needs_plan_again(request.text, files, turns, ask):
        return _to_the_planner("It needs the steps of the earlier plan again.")
    last = _last_workers(turns)
    same = next((each for each in team if [each.id] == list(last)), None)
    words = with_attachments(excerpt(request.text, WORDS), files)
    rivals = _clear_rivals(request.text, same, team) if same else []
    if same and not rivals:
        return _to_the_same(same)
    # What was learned from a thread's text would say nothing about how sure to be of other requests.
    routed = replace(route(_with_thread(words, turns), team, ask=ask, may_plan=may_plan), guesses=())
    if routed.workspace or routed.needs_plan:
        return routed
    if same is None:
        is_planners = len(last) > 1 or any(each.is_temporary for each in last.values())
        if may_plan and is_planners:
            return _to_the_planner("No one lasting worker gave the answer that it carries on from.")
        return replace(routed, rationale=f"No earlier worker can go on with it. {routed.rationale}")
    best = routed.candidates[0].workspace
    if rivals == [best]:
        rationale = f"Its words clearly ask for {best}, which also fits the thread best."
        return replace(routed, workspace=best, rationale=rationale, decider=Decider.EMBEDDINGS)
    return _to_the_same(same)


def _to_the_same(workspace: Workspace) -> Routed:
    return Routed(workspace, [], None, f"It carries on from the work of {workspace}.", Decider.THREAD)


def _to_the_planner(rationale: str) -> Routed:
    return Routed(None, [], None, rationale, Decider.THREAD, needs_plan=True)


def _last_workers(turns: Sequence[Turn]) -> dict[str, Workspace]:
    """Find who made the latest deliverable, by the id of the workspace that has their work now."""
    misplaced = Verdict.objects.standing().filter(cause=Verdict.Cause.WRONG_WORKER)
    for turn in reversed(turns):
        if turn.deliverables and (turn.outputs or not misplaced.filter(task__in=turn.deliverables).exists()):
            workers = {task.workspace_id: task.workspace for task in turn.deliverables}
            merged = merge_targets([pk for pk, each in workers.items() if each.is_merged])
            return {merged.get(pk, pk): each for pk, each in workers.items()}
    return {}


def _clear_rivals(words: str, same: Workspace, team: Sequence[Workspace]) -> list[Workspace]:
    """List the workers that the words alone clearly point to, unless that is only the same one."""
    matcher = Matcher(team)
    if homes := matcher.split_among(words):
        return homes
    best = matcher.rank(words).fits[0]
    return [best.workspace] if best.confidence >= threshold() and same.id not in best.alike else []


def _with_thread(words: str, turns: Sequence[Turn]) -> str:
    """Quote the earlier asks, so that they tell the subject and are not taken for more to do."""
    later = [one_line(turn.asked.start, LATER_ASK) for turn in turns[1:][-LATER_ASKS:]]
    quoted = [one_line(turns[0].asked.start, FIRST_BRIEF), *later]
    return "\n".join([words, *(f"> Done earlier: {each}" for each in quoted)])


def _needs_plan_again(
    words: str, files: Sequence[RequestFile], turns: Sequence[Turn], ask: Ask | None
) -> bool:
    """Say whether it is the planned job over again, as against more work on the answer."""
    planned = next((turn for turn in reversed(turns) if turn.is_planned), None)
    if planned is None:
        return False
    if _AGAIN.match(words[:WORDS]):
        return True
    if _REWORK.match(words[:WORDS]):
        return False
    if ask:
        question = render_prompt(
            "threads/needs_question",
            first=abridged(turns[0].asked.start, PLAN_TOKENS),
            steps=abridged("; ".join(task.title for task in planned.tasks), PLAN_TOKENS),
            words=abridged(words, PLAN_TOKENS),
            files=abridged(", ".join(file.filename for file in files), PLAN_TOKENS // 4),
        )
        messages = Message("system", render_prompt("threads/needs_system")), Message("user", question)
        with suppress(InvalidAnswer):
            answer = ask(ChatRequest(messages, answer_format=_NEEDS)).text
            return bool(json.loads(_NEEDS.read(answer))["needs"] == "the plan")
    return bool(files)
