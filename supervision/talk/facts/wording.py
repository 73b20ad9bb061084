"""Words figures and names for a fact, as the pages show them."""

from collections.abc import Sequence
from datetime import datetime
from html import unescape
from urllib.parse import urlencode

from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import strip_tags

from foundation.llm.budgets.spend import Spend
from foundation.pages.filters import when
from foundation.text import one_line
from supervision.requests.models import Request
from supervision.talk.tools import Fact
from tasks.models import Task

# The most rows of a list, and the most characters of a title and of a longer text.
LISTED = 8
TITLE, TEXT = 70, 200


def as_shown(template: str, **context: object) -> str:
    """Return the words of a part of a page."""
    return " ".join(unescape(strip_tags(render_to_string(template, context))).split())


def spent(spend: Spend) -> str:
    return as_shown("parts/spend.html", spend=spend)


def ago(moment: datetime) -> str:
    return strip_tags(when(moment))


def quoted(text: str, length: int = TITLE) -> str:
    return f"“{one_line(text, length)}”"


def address(route: str, *arguments: str, **parameters: str) -> str:
    query = urlencode({name: value for name, value in parameters.items() if value})
    return reverse(route, args=arguments) + (f"?{query}" if query else "")


def about(work: Task | Request, text: str, url: str = "") -> Fact:
    """Make a fact that quotes a task or a request. It links there, unless `url` shows it."""
    return Fact(text, url or work.get_absolute_url(), (work.id,), f"id {work.id}")


def bounded(facts: Sequence[Fact], others: str, url: str, most: int = LISTED) -> list[Fact]:
    """Keep the first facts, and say so if there are `others`."""
    return [*facts[:most], *left_out(len(facts) > most, others, url)]


def left_out(are_there_more: bool, others: str, url: str) -> list[Fact]:
    return [Fact(f"Further {others} are left out here.", url)] if are_there_more else []
