"""The tools with which the supervisor looks facts up, and drafts cards, for somebody who talks to it.

A tool is a typed function that takes the `Asker` and then its arguments, which are named and described as
for MCP. It changes nothing, and runs outside any transaction. If it raises `Refused` or `NotAllowed`, the
model is told why.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TypeVar

from foundation.accounts.actors import Actor
from foundation.api.tools import Tool, Toolbox
from supervision.requests.models import Request


@dataclass(frozen=True)
class Asker:
    # With the rights that they have now.
    actor: Actor
    # What they said. Its `thread_id`, `follows_request` and `follows_task` say what "that" is.
    request: Request

    @property
    def is_read_only(self) -> bool:
        return True


@dataclass(frozen=True)
class Fact:
    """One line of a tool's result. A reply may hold its numbers, as written here, and no others."""

    # A plain sentence that a person can read by itself, such as "Support spent $1.20 on 14 tasks."
    text: str
    # The path of the page that shows it. Its numbers link there.
    url: str = ""
    # The ids of the tasks, requests, memory items and proposals whose words it holds, if they are not in
    # `url`. Erasing one of them erases the reply.
    quotes: tuple[str, ...] = ()
    # For the model alone: what it needs for a further call, such as "taskId 4fT9...".
    handle: str = ""


@dataclass(frozen=True)
class Draft:
    """A card that is not stored yet, since the reply may still fail and be made again."""

    # What it would change, in a plain sentence. The model is told this, and the reply ends with it.
    text: str
    # Stores the card. It is called once, under the request's lock, in the transaction that stores the reply.
    save: Callable[[], object]
    # As for a `Fact`.
    quotes: tuple[str, ...] = ()


LookUp = TypeVar("LookUp", bound=Callable[..., list[Fact]])
Drafting = TypeVar("Drafting", bound=Callable[..., Draft])

# The modules that declare tools. They are imported at the first reply. agentrq/apps.py adds higher layers'.
modules = [f"supervision.talk.facts.{name}" for name in ("learning", "spending", "work", "workers")]
_facts, _cards = Toolbox(), Toolbox()


def fact_tool(function: LookUp) -> LookUp:
    """Declare a tool that looks something up. Its facts come best first, since a long list is cut."""
    return _facts.tool(read_only=True)(function)


def card_tool(function: Drafting) -> Drafting:
    """Declare a tool that drafts a card. Its docstring says what a person would have asked for."""
    return _cards.tool(read_only=True)(function)


def all_tools() -> dict[str, Tool]:
    """Return the tools by name. `tool.call(asker, arguments)` checks the arguments, and runs one."""
    for name in modules:
        import_module(name)
    return dict(sorted((_facts.tools | _cards.tools).items()))


def is_card_tool(name: str) -> bool:
    return name in _cards.tools
