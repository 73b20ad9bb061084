"""Renders untrusted Markdown: no HTML, no images, and in bounded time."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from html import unescape
from itertools import pairwise
from typing import Any

import nh3
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from foundation.text import with_plain_line_ends

MAX_CHARACTERS = 50_000
MAX_TABLE_CELLS = 20_000
# Lexers are regular expressions, some of which are very slow on long lines.
MAX_HIGHLIGHTED = 12_000
MAX_HIGHLIGHTED_LINE = 300
_LANGUAGES = frozenset(
    "bash css diff go html java javascript js json py python ruby rust sh sql toml ts typescript yaml".split()
)
_TAGS = set("a blockquote br code em hr li ol p pre s span strong table tbody td th thead tr ul".split())
_ATTRIBUTES = {"a": {"href"}, "li": {"value"}, "ol": {"start"}, "p": {"class"}, "span": {"class"}}
# What people mean as it is written, though Markdown would take signs out of it.
_LITERAL = re.compile(
    r"""
      \\\( [^`\n]{1,400}? \\\) | \\\[ (?=\s | [^\]]{0,400}[=\\^*_+][^\]]) [^`]{1,400}? \\\]  # LaTeX
    | \$\$ [^`$]{1,400} \$\$ | (?<![\w$]) \$ (?![\s*_]) [^`$\n]{1,200} (?<![\s*_]) \$ (?![\w$])
    | (?<=[0-9A-Za-z)\]]) \*{1,20} (?=[0-9A-Za-z(])  # 3*4*5, x**2 and 4111****1111
    | (?<=[\u00c0-\u052f%²³]) \* (?=[\w(]) | (?<=\w) \* (?=[\u00c0-\u052f])  # π*r*r
    | (?<=[0-9]) \* (?=[-$€£]\d)  # 2*-3
    | (?<=\() \* (?=\)) | (?<=[\w)][\^_]) \* | (?<=\w\.) \* (?=,|\ FROM)  # COUNT(*), x^* and t.*
    | (?<=/) \*\*? (?=/) | (?<=/) \* (?![*A-Za-z]) | (?<![*A-Za-z]) \*\*? (?=/\*)  # src/**/*.py
    | (?<!\*) \* (?=\.\w | /(?!\*))  # *.py and */5
    | __ [a-z][a-z\d_]{0,40}? __  # __init__
    | \\\\ | \\ (?![*_`|#~\[\]<>$!.+-])  # A backslash that hides nothing from Markdown.
    """,
    re.VERBOSE,
)
# In a path or a pattern, such as C:\data\_old or \d+\.\d+, no backslash is an escape.
_PATH = re.compile(r"\\[0-9A-Za-z]|[A-Z]:\\")
_BREAK = re.compile(r"<br */?>", re.IGNORECASE)
_SCHEMES = ("http:", "https:", "mailto:")
_WORD = 100


def render_markdown(text: str) -> SafeString:
    if len(text) > MAX_CHARACTERS:
        return format_html("<pre><code>{}</code></pre>", text)
    text = with_plain_line_ends(text)
    html = _parser(tables=_tables_are_safe(text)).render(text)
    return mark_safe(
        nh3.clean(
            html,
            tags=_TAGS,
            attributes=_ATTRIBUTES,
            url_schemes={scheme.rstrip(":") for scheme in _SCHEMES},
            link_rel="nofollow noopener noreferrer",
        )
    )


def shown_text(text: str) -> str:
    """Return what a reader gets by selecting the rendered text, as far as it is rendered."""
    return unescape(nh3.clean(render_markdown(text[:MAX_CHARACTERS]), tags=set()))


def render_code(code: str, language: str) -> SafeString:
    return format_html("<pre><code>{}</code></pre>", mark_safe(_highlighted(code, language) or escape(code)))


@cache
def _parser(*, tables: bool) -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable("strikethrough")
    # A reference can repeat a long address thousands of times, and hides its definition from the reviewer.
    parser.disable("reference")
    # “&amp;” is shown as it will be sent.
    parser.disable("entity")
    # Anything else leads nowhere from our pages, and may be no link at all, as in `handlers[0](event)`.
    parser.validateLink = lambda url: url.lower().startswith(_SCHEMES)  # type: ignore[method-assign]
    parser.inline.ruler.before("escape", "literal", _literal)
    parser.core.ruler.push("breaks_in_cells", _breaks_in_cells)
    parser.add_render_rule("list_item_open", _item_with_its_own_mark)
    parser.add_render_rule("image", _image_as_text)
    parser.add_render_rule("link_open", _link_with_nothing_hidden)
    parser.add_render_rule("fence", _fence_with_nothing_hidden)
    # An output's headings are not the page's, so they stay out of its outline.
    parser.add_render_rule("heading_open", lambda *_: '<p class="heading">')
    parser.add_render_rule("heading_close", lambda *_: "</p>")
    return parser.enable("table") if tables else parser


def _literal(state: StateInline, silent: bool) -> bool:
    if found := _LITERAL.match(state.src, state.pos, state.posMax):
        end = found.end()
    elif state.src[state.pos] == "\\" and _PATH.search(_word_at(state.src, state.pos)):
        end = min(state.pos + 2, state.posMax)
    else:
        return False
    if not silent:
        state.pending += state.src[state.pos : end]
    state.pos = end
    return True


def _word_at(text: str, at: int) -> str:
    before, after = text[max(0, at - _WORD) : at + 1], text[at : at + _WORD]
    return before.split()[-1] + after.split()[0][1:]


def _breaks_in_cells(state: StateCore) -> None:
    """Turn `<br>` in a table's cell into a line break, since a cell has no other way to start a line."""
    for opening, cell in pairwise(state.tokens):
        if opening.type in ("td_open", "th_open") and cell.children:
            cell.children = [piece for token in cell.children for piece in _broken(token)]


def _broken(token: Token) -> Iterator[Token]:
    if token.type != "text":
        yield token
        return
    for number, line in enumerate(_BREAK.split(token.content)):
        yield from [Token("hardbreak", "br", 0)] * bool(number)
        yield Token("text", "", 0, content=line)


def _item_with_its_own_mark(renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    """Open a list item that keeps its own number or plus sign. A list of ones is counted, as is usual."""
    item = tokens[index]
    if item.info not in ("", "1"):
        return f'<li value="{int(item.info)}">'
    return "<li>+ " if item.markup == "+" else "<li>"


def _image_as_text(renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    image = tokens[index]
    parts = filter(None, [image.content, image.attrs.get("src"), image.attrs.get("title")])
    return format_html("<code>[image not loaded: {}]</code>", " ".join(map(str, parts)))


def _link_with_nothing_hidden(renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    """Open a link, showing its title and any hidden address: a reviewer must see all that they approve."""
    address, title = tokens[index].attrs["href"], tokens[index].attrs.get("title")
    is_empty = not "".join(token.content for token in _up_to_link_end(tokens, index)).strip()
    note = format_html("<code>[link title: {}]</code> ", title) if title else ""
    return format_html('{}<a href="{}">{}', note, address, address if is_empty else "")


def _up_to_link_end(tokens: Sequence[Token], index: int) -> Iterator[Token]:
    while tokens[index := index + 1].type != "link_close":
        yield tokens[index]


def _fence_with_nothing_hidden(renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    info = tokens[index].info.strip()
    is_language = not info or info.lower() in _LANGUAGES
    label = "" if is_language else format_html("<p><code>{}</code></p>", info)
    return label + render_code(tokens[index].content, info)


def _tables_are_safe(text: str) -> bool:
    """Whether the text's tables are small enough to render, and would hide nothing.

    A short row is padded to the header's width, so a small text can make a huge table; a long one is cut.
    """
    cells = width = widest = 0
    for line in text.split("\n"):
        row = line.strip("> \t")
        if "-" in row and not row.strip("|-: \t"):
            widest = max(widest, width := _cells_in(row) if "|" in row else width)
        elif not row:
            width = widest = 0
        elif width and _cells_in(row) > width:
            return False
        cells += widest
    return cells <= MAX_TABLE_CELLS


def _cells_in(row: str) -> int:
    return row.replace("\\|", "").removeprefix("|").removesuffix("|").count("|") + 1


def _highlighted(code: str, language: str) -> str:
    is_small = len(code) <= MAX_HIGHLIGHTED and max(map(len, code.split("\n"))) <= MAX_HIGHLIGHTED_LINE
    if language.lower() not in _LANGUAGES or not is_small:
        return ""
    return highlight(code, get_lexer_by_name(language.lower()), HtmlFormatter(nowrap=True, classprefix="t-"))
