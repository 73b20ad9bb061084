"""Renders untrusted Markdown: no HTML, no images, and in bounded time."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import nh3
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.token import Token
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

MAX_CHARACTERS = 50_000
MAX_TABLE_CELLS = 20_000
# Lexers are regular expressions, some of which are very slow on long lines.
MAX_HIGHLIGHTED = 12_000
MAX_HIGHLIGHTED_LINE = 300
_LANGUAGES = frozenset(
    "bash css diff go html java javascript js json py python ruby rust sh sql toml ts typescript yaml".split()
)
_TAGS = set("a blockquote br code em hr li ol p pre s span strong table tbody td th thead tr ul".split())
_ATTRIBUTES = {"a": {"href"}, "ol": {"start"}, "p": {"class"}, "span": {"class"}}


def render_markdown(text: str) -> SafeString:
    if len(text) > MAX_CHARACTERS:
        return format_html("<pre><code>{}</code></pre>", text)
    html = _parser(tables=_table_cells(text) <= MAX_TABLE_CELLS).render(text)
    return mark_safe(
        nh3.clean(
            html,
            tags=_TAGS,
            attributes=_ATTRIBUTES,
            url_schemes={"http", "https", "mailto"},
            link_rel="nofollow noopener noreferrer",
        )
    )


def render_code(code: str, language: str) -> SafeString:
    return format_html("<pre><code>{}</code></pre>", mark_safe(_highlighted(code, language) or escape(code)))


@cache
def _parser(*, tables: bool) -> MarkdownIt:
    options = {"html": False, "breaks": True, "highlight": lambda code, name, _: _highlighted(code, name)}
    parser = MarkdownIt("commonmark", options).enable("strikethrough")
    # A reference can repeat a long address thousands of times, and hides its definition from the reviewer.
    parser.disable("reference")
    parser.add_render_rule("image", _image_as_text)
    # An output's headings are not the page's, so they stay out of its outline.
    parser.add_render_rule("heading_open", lambda *_: '<p class="heading">')
    parser.add_render_rule("heading_close", lambda *_: "</p>")
    return parser.enable("table") if tables else parser


def _image_as_text(renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    image = tokens[index]
    return format_html("<code>[image not loaded: {} {}]</code>", image.content, image.attrs.get("src", ""))


def _table_cells(text: str) -> int:
    """Short rows are padded to the header's width, so a small text can make a huge table."""
    blocks = [block.split("\n") for block in re.split(r"\n[ \t]*\n", text)]
    return sum(len(lines) * max(line.count("|") for line in lines) for lines in blocks)


def _highlighted(code: str, language: str) -> str:
    is_small = len(code) <= MAX_HIGHLIGHTED and max(map(len, code.split("\n"))) <= MAX_HIGHLIGHTED_LINE
    if language.lower() not in _LANGUAGES or not is_small:
        return ""
    return highlight(code, get_lexer_by_name(language.lower()), HtmlFormatter(nowrap=True, classprefix="t-"))
