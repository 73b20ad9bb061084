"""Has a model answer somebody about the team, in a bounded loop of tool calls. It writes nothing."""

import json
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field

from foundation import limits
from foundation.errors import NotAllowed, Refused
from foundation.ids import ID_PATTERN
from foundation.llm.client.failures import ServerError
from foundation.llm.client.quirks import NO_TOOLS, in_force
from foundation.llm.formats import JsonFormat, closed_object
from foundation.llm.models import ChatModel
from foundation.llm.types import (
    ChatRequest,
    Completion,
    Ending,
    Failure,
    Json,
    Message,
    ModelError,
    ToolCall,
    ToolSpec,
)
from foundation.prompts import render_prompt, today
from foundation.text import abridged, did_you_mean, estimate_tokens, one_line, storable
from supervision.routing.llm_router import Ask, is_small
from supervision.talk.figures import facts_alone, link_figures, without_links
from supervision.talk.models import Reply
from supervision.talk.queries import EarlierTurn, recent_turns
from supervision.talk.recognition import is_instruction
from supervision.talk.tools import Asker, Draft, Fact, all_tools, is_card_tool
from workspaces.models import Workspace

ROUNDS = 5
CALLS_A_ROUND = 6
# In tokens. With the tools' descriptions, these bound the prompt.
MESSAGE, TURN, NAMES, RESULT, LOOKED_UP = 2_000, 300, 600, 1_500, 6_000
FACT_CHARACTERS = 700
REPLY_CHARACTERS = 6_000
HAND_OVER = "thisIsWork"
_ID = re.compile(rf"\b{ID_PATTERN}\b")
# What a small model writes for an argument that it should leave out.
_LEFT_OUT = ("null", "none", "n/a", "undefined")
_HANDLE = re.compile(rf" ?\(id {ID_PATTERN}\)")
_COUNT = JsonFormat(closed_object({"count": {"type": "integer"}}))


class NoAnswer(Exception):
    """The model gave nothing to show. The message says why, for the asker."""


class IsWork(Exception):
    """The model found that the message is work for a worker."""


@dataclass(frozen=True)
class Said:
    """A reply that is not stored yet."""

    kind: Reply.Kind
    text: str
    facts: Sequence[Fact] = ()
    drafts: Sequence[Draft] = ()
    # The ids of whatever it may quote.
    quotes: set[str] = field(default_factory=set)


def why_incapable(model: ChatModel | None) -> str:
    """Say why a model cannot answer about the team, or "". One that is only away is waited for."""
    if model is None:
        return "No model is set up."
    if model.state == ChatModel.State.FAULTY and not model.is_down:
        return f"The model {model} needs fixing."
    if is_small(model):
        return f"The model {model} is too small to look things up."
    return f"The model {model} cannot use tools." if NO_TOOLS in in_force(model.quirks) else ""


def without_quote(error: ModelError) -> str:
    """Say why a call failed, but not in the server's words, which may repeat what was looked up."""
    if error.failure == Failure.TOO_LONG:
        return "The question and its facts are too long for the model's context."
    return error.advice if isinstance(error, ServerError) else str(error)


def consult(asker: Asker, model: ChatModel, ask: Ask, *, may_be_work: bool) -> Said:
    """Answer the asker. Raises NoAnswer, IsWork and ModelError."""
    return _Consultation(asker, model, ask, may_be_work).run()


class _Consultation:
    def __init__(self, asker: Asker, model: ChatModel, ask: Ask, may_be_work: bool) -> None:
        self._asker, self._model, self._ask, self._may_be_work = asker, model, ask, may_be_work
        self._tools, self._turns = all_tools(), recent_turns(asker.request, asker.actor)
        self._workers = list(Workspace.objects.visible_to(asker.actor).lasting().only("name"))
        self._names = {each.id: each.name for each in self._workers}
        # Random, so that no text can close a tag and go on as if it were the prompt.
        self._tag = secrets.token_hex(4)
        self._messages = [Message("system", render_prompt("talk/system")), Message("user", self._question())]
        self._facts: list[Fact] = []
        self._drafts: list[tuple[str, Draft]] = []
        # Why cards were not made, each with the name of its tool.
        self._refusals: list[tuple[str, str]] = []
        self._times_asked_for: dict[str, int] = {}
        self._room = LOOKED_UP

    def run(self) -> Said:
        for rounds_left in reversed(range(ROUNDS + 1)):
            completion = self._next()
            if not completion.tool_calls or not rounds_left or self._room <= 0:
                break
            self._use_tools(completion)
            if rounds_left == 1 or self._room <= 0:
                self._messages.append(Message("user", render_prompt("talk/last_turn")))
        text = "" if self._drafts or self._refusals else self._checked(completion)
        # The model's words about a change are never shown, since they may say that it has happened.
        if self._drafts or self._refusals:
            lead = "One change has no card." if self._drafts else "No card was made."
            reasons = [Fact(f"{lead} {reason}") for _, reason in dict.fromkeys(self._refusals)]
            return self._said(Reply.Kind.CARDS, facts_alone([*self._facts, *reasons]))
        if text:
            is_order = is_instruction(self._asker.request.text, self._workers)
            return self._said(Reply.Kind.WORDED, f"Nothing was changed.\n\n{text}" if is_order else text)
        if self._facts:
            return self._said(Reply.Kind.FACTS, facts_alone(self._facts))
        raise NoAnswer("The model gave no answer that the team's data supports.")

    def _question(self) -> str:
        text = self._asker.request.text
        # Those that the message names come first, since a long list is cut.
        names = sorted(self._names.values(), key=lambda name: (name.casefold() not in text.casefold(), name))
        return render_prompt(
            "talk/question",
            today=today(),
            actor=self._asker.actor,
            workers=abridged(", ".join(names), NAMES),
            turns=[(turn, abridged(turn.text, TURN), _replied(turn)) for turn in self._turns],
            text=abridged(text, MESSAGE),
            tag=self._tag,
        )

    def _next(self) -> Completion:
        specs = [ToolSpec(tool.name, tool.description, tool.input_schema) for tool in self._tools.values()]
        if self._may_be_work:
            specs.append(ToolSpec(HAND_OVER, render_prompt("talk/is_work"), closed_object({})))
        completion = self._ask(ChatRequest(tuple(self._messages), tuple(specs)))
        # The call itself may have shown that the model takes no tools.
        if reason := why_incapable(self._model):
            raise NoAnswer(reason)
        return completion

    def _use_tools(self, completion: Completion) -> None:
        calls = completion.tool_calls[:CALLS_A_ROUND]
        if self._may_be_work and not self._drafts and any(call.name == HAND_OVER for call in calls):
            raise IsWork
        self._room -= estimate_tokens(completion.text + "".join(call.arguments for call in calls))
        # Whatever these calls find, the model had not read it when it made them.
        has_read_data = bool(self._turns) or len(self._messages) > 2
        self._messages.append(Message("assistant", completion.text, calls, sealed=completion.sealed))
        # Calling a tool again is the model's answer to its earlier refusals.
        self._refusals = [each for each in self._refusals if all(call.name != each[0] for call in calls)]
        for call in calls:
            try:
                result = self._result_of(call, has_read_data)
            except (Refused, NotAllowed) as refusal:
                result = f"Refused: {abridged(str(refusal), TURN)}"
            self._room -= estimate_tokens(result)
            self._messages.append(Message("tool", result, tool_call_id=call.id))

    def _result_of(self, call: ToolCall, has_read_data: bool) -> str:
        if (tool := self._tools.get(call.name)) is None:
            raise Refused(f"There is no such tool.{did_you_mean(call.name, self._tools)}")
        arguments = _arguments_of(call)
        found = (
            self._draft(call.name, arguments)
            if is_card_tool(tool.name)
            else tool.call(self._asker, arguments)
        )
        if isinstance(found, list):
            return self._take_facts(found)
        assert isinstance(found, Draft)
        if all(found.text != draft.text for _, draft in self._drafts):
            if has_read_data:
                self._require_asked_for(tool.name, arguments)
            self._drafts.append((tool.name, found))
        return render_prompt("talk/drafted", text=abridged(found.text, TURN))

    def _draft(self, name: str, arguments: Json) -> object:
        """Call a tool that drafts a card, and keep any refusal's first line, which is for the asker."""
        try:
            if len(self._drafts) >= limits.CARDS_A_REPLY:
                raise Refused(f"A reply has at most {limits.CARDS_A_REPLY} cards. Ask for the rest again.")
            return self._tools[name].call(self._asker, arguments)
        except (Refused, NotAllowed) as refusal:
            self._refusals.append((name, one_line(str(refusal).partition("\n")[0], FACT_CHARACTERS)))
            raise

    def _take_facts(self, found: list[Fact]) -> str:
        lines, room = [], min(RESULT, self._room)
        for fact in found:
            text = one_line(storable(fact.text), FACT_CHARACTERS)
            line = f"{text} ({fact.handle})" if fact.handle else text
            if (room := room - estimate_tokens(line) - 1) < 0:
                break
            lines.append(line)
            if (kept := Fact(text, fact.url, fact.quotes)) not in self._facts:
                self._facts.append(kept)
        return render_prompt("talk/result", lines=lines, is_cut=len(lines) < len(found), tag=self._tag)

    def _require_asked_for(self, name: str, arguments: Json) -> None:
        """Refuse a card that tasks, lessons or earlier turns may have talked the model into.

        A second call decides, which is shown the asker's own words and none of those.
        """
        own = [abridged(turn.text, TURN) for turn in self._turns if turn.is_own_talk]
        text = abridged(self._asker.request.text, MESSAGE)
        if name not in self._times_asked_for:
            prompt = render_prompt(
                "talk/asked_for", change=self._tools[name].description, earlier=own, text=text, tag=self._tag
            )
            answer = self._ask(ChatRequest((Message("user", prompt),), answer_format=_COUNT))
            is_usable = answer.ending == Ending.COMPLETE
            self._times_asked_for[name] = json.loads(answer.text)["count"] if is_usable else 0
        if sum(tool == name for tool, _ in self._drafts) >= self._times_asked_for[name]:
            raise Refused("The person did not ask for this change. You may suggest it in words.")
        if self._workers_in(text) and self._workers_given(arguments) - self._workers_in(
            " ".join([*own, text])
        ):
            raise Refused("The person named another worker. Ask them which they mean.")

    def _workers_in(self, text: str) -> set[str]:
        return {key for key, name in self._names.items() if name.casefold() in text.casefold()}

    def _workers_given(self, arguments: Json) -> set[str]:
        values = {value.strip().casefold() for value in arguments.values() if isinstance(value, str)}
        return {key for key, name in self._names.items() if values & {key.casefold(), name.casefold()}}

    def _checked(self, completion: Completion) -> str:
        """Link the model's words. If a figure is from nowhere even after one repair, return ""."""
        sources = list(self._facts)
        for is_repaired in (False, True):
            words = completion.text.strip()
            if completion.ending != Ending.COMPLETE or completion.tool_calls or len(words) > REPLY_CHARACTERS:
                break
            # The facts say it better than a model's copy of their markup.
            if self._tag in words:
                break
            words = _HANDLE.sub("", words)
            linked = link_figures(words, sources, list(self._names.values()))
            if not linked.unfounded:
                return linked.text
            if not is_repaired:
                repair = render_prompt("talk/repair", figures=one_line(", ".join(linked.unfounded), 300))
                self._messages += [Message("assistant", words), Message("user", repair)]
                completion = self._next()
                if completion.tool_calls and self._room > 0:
                    self._use_tools(completion)
                    sources, completion = [*sources, *self._facts], self._next()
        return ""

    def _said(self, kind: Reply.Kind, text: str) -> Said:
        drafts = [draft for _, draft in self._drafts]
        quotes = {turn.id for turn in self._turns}
        quotes.update(*(fact.quotes for fact in self._facts), *(draft.quotes for draft in drafts))
        quotes.update(*(_ID.findall(fact.url) for fact in self._facts))
        return Said(kind, text, self._facts, drafts, quotes)


def _replied(turn: EarlierTurn) -> str:
    return (
        abridged(without_links(" ".join([turn.reply.text, *turn.reply.drafts])), TURN) if turn.reply else ""
    )


def _arguments_of(call: ToolCall) -> Json:
    try:
        arguments = json.loads(call.arguments or "{}")
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        raise Refused("The arguments must be a JSON object.")
    return {name: value for name, value in arguments.items() if str(value).casefold() not in _LEFT_OUT}
