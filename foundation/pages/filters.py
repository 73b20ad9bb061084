"""Template filters and tags, available in every template."""

import json
import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from html import escape

from django import template
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from foundation.database.versions import version_of
from foundation.differences import TextChange
from foundation.llm.json_text import parse_json
from foundation.pages.forms import hidden_version
from foundation.pages.markdown import render_code, render_markdown
from foundation.text import one_line

register = template.Library()
register.filter("markdown", render_markdown)
register.filter("code", render_code)
register.filter("one_line", one_line)

_HEADING = re.compile(r"^#{1,3} (.+)$", re.MULTILINE)
_FENCE_OR_TABLE_RULE = re.compile(r"^(?:```\w*|\|[-:| ]+)\r?$", re.MULTILINE)
_ARGUMENTS_SHOWN_APART = 8
_CHARACTERS_A_LINE = 60
_UNITS = (("d", 86400), ("h", 3600), ("min", 60))


@register.simple_tag
def shown(**values: object) -> SafeString:
    """Render these values' version as a hidden field, for a hand-written form that an `EditForm` reads."""
    return hidden_version(version_of(values))


@register.filter
def when(moment: datetime) -> SafeString:
    """Show a moment as “5 min ago”. The page's script keeps it current, and makes its title local time."""
    seconds = (timezone.now() - moment).total_seconds()
    span = next((f"{abs(seconds) // size:.0f} {unit}" for unit, size in _UNITS if abs(seconds) >= size), "")
    words = f"{span} ago" if span else "just now"
    if seconds < -1:
        words = f"in {span}" if span else f"in {-seconds:.0f} s"
    exact = moment.strftime("%Y-%m-%d %H:%M:%S UTC")
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(), exact, words)


@register.filter
def intcomma(count: object) -> object:
    """Group a number's digits with commas. Django's filter looks up the locale each time, which is slow."""
    return f"{count:,}" if isinstance(count, int) else count


@register.filter
def options(choices: Iterable[tuple[str, str]], chosen: str = "") -> SafeString:
    """Render a select's options, for a list too long to loop over in a template."""
    return mark_safe(
        "".join(
            f'<option value="{escape(value)}"{" selected" * (value == chosen)}>{escape(label)}</option>'
            for value, label in choices
        )
    )


@register.filter
def difference(spans: Iterable[TextChange]) -> SafeString:
    """Mark what was removed and added. A template's own white space would show between the spans."""
    marks = {"removed": "<del>{}</del>", "added": "<ins>{}</ins>"}
    return mark_safe("".join(format_html(marks.get(span.change, "{}"), span.text) for span in spans))


@register.filter
def dollars(amount: Decimal) -> str:
    if 0 < amount < Decimal("0.0001"):
        return "<$0.0001"
    return f"${amount:,.4f}" if 0 < amount < 1 else f"${amount:,.2f}"


@register.filter
def size(count: int) -> str:
    if count >= 1e9:
        return f"{count / 1e9:.1f} GB"
    return f"{count / 1e6:.0f} MB" if count >= 1e6 else f"{math.ceil(count / 1e3)} kB"


@register.filter
def head(text: str, length: int | None) -> str:
    """Cut a text to the room of `length` characters of prose: short lines count in full. None keeps all."""
    if not length:
        return text
    lines, most = text[:length].splitlines(keepends=True), max(length // _CHARACTERS_A_LINE, 3)
    # A few lines more take no more room than saying that they are missing.
    return text if len(text) <= length and len(lines) <= most + 3 else "".join(lines[:most])


@register.filter
def gist(text: str, length: int) -> str:
    """Shorten Markdown to one line, with headings as labels and without lines that are only markup."""
    return one_line(_HEADING.sub(r"\1:", _FENCE_OR_TABLE_RULE.sub("", text[: length * 8])), length)


@register.filter
def last_line(text: str) -> str:
    line = text.rstrip().rpartition("\n")[2]
    return line if len(line) <= 140 else f"…{line[-140:]}"


@register.filter
def arguments(written: str) -> list[tuple[str, str]]:
    """List a tool call's arguments by name, with texts as they read and not as JSON spells them."""
    with suppress(ValueError):
        if isinstance(parsed := parse_json(written), dict) and 0 < len(parsed) <= _ARGUMENTS_SHOWN_APART:
            return [
                (name, v if isinstance(v, str) else json.dumps(v, ensure_ascii=False))
                for name, v in parsed.items()
            ]
    return [("", written)]


@register.filter
def revealed(text: str) -> str:
    """Spell out invisible characters, which could make a command look like another."""
    return "".join(
        letter if letter in "\n\t" or unicodedata.category(letter)[0] != "C" else f"<U+{ord(letter):04X}>"
        for letter in text
    )


@register.filter
def duration(seconds: float) -> str:
    unit, length = next((each for each in _UNITS if round(seconds) >= 2 * each[1]), ("s", 1))
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds / length:.0f} {unit}"


@register.filter
def chance(share: float) -> str:
    """Show a probability in percent, rounded down so that nothing short of certain reads as 100%."""
    return f"{math.floor(100 * share)}%"
