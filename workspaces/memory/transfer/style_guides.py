"""Splits a style guide into rules that each make sense alone."""

import csv
import io
import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

import nh3
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from foundation import limits
from foundation.errors import Refused
from foundation.files.kinds import BLANK_PAGE, EMAILS, WORKBOOKS, Kind, why_unread
from foundation.files.reader import read_document
from foundation.files.tables.text import likely_separator
from foundation.text import one_line

CONTEXT_CHARACTERS = 300
_PARSER = MarkdownIt("commonmark", {"maxNesting": 40}).enable("table")
_LISTS = ("bullet_list", "ordered_list")
_CODE = ("fence", "code_block")
_BOLD = re.compile(r"(\*\*|__)([^*_]+)\1:?")
_POINTS_AHEAD = re.compile(r"\b(following|these|below|follows)\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<!e\.g\.)(?<!i\.e\.)(?<=[.!?]) (?=[A-Z])")
_CHECKBOX = re.compile(r"^\[[ xX]\] ")
# Bullets as word processors write them, which Markdown would run together into one paragraph.
_PASTED_BULLET = re.compile(r"^( *)[•◦▪][ \t]", re.MULTILINE)
# What the readers of documents add.
_PLACE = re.compile(
    rf"^(\[(Page \d|Slide \d|Page header:|Page footer:|Attachment:).*\]|{re.escape(BLANK_PAGE)})$",
    re.MULTILINE,
)
_PDF_PARAGRAPH_END = re.compile(r"(?<=[.!?:。])[ \t]*\n")
_WEB_PAGE = re.compile(r"\s*<(!doctype html|html)\b", re.IGNORECASE)
_A_TABLE = (
    "This is a table, not a style guide. Write its rules as a Markdown list, "
    "or import past work under Memory → Examples."
)
_ROWS_JUDGED = 50

Context = tuple[str, ...]


def guide_in(name: str, data: bytes) -> str:
    """Return a file's text, as Markdown if it is a document."""
    document = read_document(name or "The file", data, exact=True)
    if document.kind in WORKBOOKS or name.lower().endswith((".csv", ".tsv")):
        raise Refused(_A_TABLE)
    if document.kind in (Kind.IMAGE, Kind.OTHER):
        raise Refused(
            document.note or "This is not a text file that can be read. Save it as Markdown or DOCX."
        )
    if document.kind == Kind.TEXT:
        if not _WEB_PAGE.match(document.text):
            return document.text
        from foundation.files.formats.html import text_of_html

        return text_of_html(document.text, "")
    text = _PLACE.sub("", document.text)
    if not text.strip():
        raise Refused(document.note or "The file has no text.")
    if document.kind in EMAILS:
        return text.partition("\n\n")[2]
    # A PDF has lines, but no paragraphs.
    return _PDF_PARAGRAPH_END.sub("\n\n", text) if document.kind == Kind.PDF else text


def refuse_unless_prose(text: str) -> None:
    """Refuse a table or a binary file that comes without a file's name, or under a wrong one."""
    if advice := why_unread("", text[:100].encode()):
        raise Refused(advice)
    separator = likely_separator(text)
    rows = list(islice(filter(any, csv.reader(io.StringIO(text), delimiter=separator)), _ROWS_JUDGED))
    if len(rows) < 2 or separator == "|" or {len(row) for row in rows} != {len(rows[0])} or len(rows[0]) < 2:
        return
    # Sentences have a space after a comma, and a list has marks.
    if all(re.fullmatch(r"[^\W\d].{0,40}(?<![.!?])", name) for name in rows[0]):
        raise Refused(_A_TABLE)


def rules_in(markdown: str) -> Iterator[str]:
    """Yield a guide's rules, each under the headings above it: “Python > Tests: Use pytest.”"""
    lines = unicodedata.normalize("NFC", markdown).replace("\xa0", " ").split("\n")
    plain = "\n".join(line.rstrip() for line in lines)
    try:
        rules = list(_sections(Node(_PARSER.parse(_PASTED_BULLET.sub(r"\1- ", plain))).children))
    except RecursionError:
        raise Refused("This Markdown is nested too deeply.") from None
    for context, rule in rules:
        path = " > ".join(one_line(part, CONTEXT_CHARACTERS).rstrip(":. ") for part in context if part)
        separator = "\n" if rule.startswith(("```", "~~~")) else " "
        yield f"{path}:{separator}{rule}" if path else rule


def _sections(blocks: Sequence[Node]) -> Iterator[tuple[Context, str]]:
    starts = [place for place, block in enumerate(blocks) if block.type == "heading"]
    yield from _rules(blocks[: starts[0]] if starts else blocks, ())
    headings: dict[str, str] = {}
    for start, end in pairwise([*starts, len(blocks)]):
        level, body = blocks[start].tag, blocks[start + 1 : end]
        headings = {tag: words for tag, words in headings.items() if tag < level}
        title = _text(blocks[start])
        has_subsections = end < len(blocks) and blocks[end].tag > level
        if title and not body and not has_subsections:
            # Some guides state each rule as a heading.
            yield tuple(headings.values()), title
        headings[level] = title
        yield from _rules(body, tuple(headings.values()))


def _rules(blocks: Sequence[Node], context: Context) -> Iterator[tuple[Context, str]]:
    groups = _with_their_code([block for block in blocks if _says_something(block)])
    lead = ""
    for place, group in enumerate(groups):
        inner, lead = (*context, lead), ""
        first, following = group[0], groups[place + 1][0].type if place + 1 < len(groups) else ""
        if first.type in _LISTS:
            items = [item.children for item in first.children if _says_something(item)]
            for number, item in enumerate(items, 1):
                yield from _item([*item, *group[1:]] if number == len(items) else item, inner)
        elif first.type == "table":
            yield from ((inner, row) for row in _rows(first))
            yield from _rules(group[1:], inner)
        elif first.type == "paragraph" and len(group) == 1 and following in (*_LISTS, "table"):
            rule, lead = _split_lead(_text(first))
            if rule:
                yield inner, rule
        else:
            yield inner, _joined(group)


def _with_their_code(blocks: Sequence[Node]) -> list[list[Node]]:
    """Group blocks so that a sample, and its label such as “Bad:”, stay with the rule that they show."""
    groups: list[list[Node]] = []
    for place, block in enumerate(blocks):
        is_label = (
            block.type == "paragraph"
            and place + 1 < len(blocks)
            and blocks[place + 1].type in (*_CODE, "blockquote")
            and len(words := _text(block).split()) <= 3
            and not words[-1].endswith(".")
        )
        is_quoted = (
            block.type == "blockquote" and place > 0 and _text(blocks[place - 1]).rstrip("*_").endswith(":")
        )
        if groups and (block.type in _CODE or is_label or is_quoted):
            groups[-1].append(block)
        else:
            groups.append([block])
    return groups


def _split_lead(paragraph: str) -> tuple[str, str]:
    """Split off the lead that a list depends on: without “Never use:”, its items say the opposite."""
    if bold := _BOLD.fullmatch(paragraph):
        return "", bold[2]
    *earlier, last = _SENTENCE_END.split(paragraph)
    if last.rstrip("*_").endswith((".", "!", "。")) and not _POINTS_AHEAD.search(last):
        return paragraph, ""
    return (paragraph if len(last) > CONTEXT_CHARACTERS else " ".join(earlier)), last


def _item(blocks: Sequence[Node], context: Context) -> Iterator[tuple[Context, str]]:
    """Yield a list item with what is nested in it, or in parts if that is too much for one lesson."""
    whole = _joined(blocks)
    if len(whole) + sum(len(part) + 3 for part in context) <= limits.NOTE or len(blocks) == 1:
        yield context, _CHECKBOX.sub("", whole)
    else:
        yield from _rules(blocks[1:], (*context, _text(blocks[0])))


def _rows(table: Node) -> Iterator[str]:
    header, *rows = (
        [_text(cell) for cell in row.children] for part in table.children for row in part.children
    )
    for row in rows:
        cells = [f"{name}: {cell}" if name else cell for name, cell in zip(header, row, strict=False) if cell]
        if cells:
            yield "; ".join(cells)


def _joined(blocks: Sequence[Node]) -> str:
    return "\n".join(filter(None, map(_text, blocks)))


def _text(node: Node) -> str:
    """Return a node's Markdown, the same however the author wrapped lines or marked lists."""
    match node.type:
        case "inline":
            return " ".join(line.strip() for line in node.content.split("\n"))
        case "fence" | "code_block":
            fence = node.markup or "```"
            return f"{fence}{node.info.strip()}\n{node.content.rstrip()}\n{fence}"
        case "bullet_list" | "ordered_list":
            marks = (
                f"{n}. " if node.type == "ordered_list" else "- " for n in range(1, len(node.children) + 1)
            )
            return "\n".join(
                mark + textwrap.indent(_text(item), " " * len(mark)).lstrip()
                for mark, item in zip(marks, node.children, strict=True)
            )
        case "table":
            return "\n".join(_rows(node))
        case "html_block":
            return " ".join(nh3.clean(node.content, tags=set()).split())
    return _joined(node.children)


def _says_something(node: Node) -> bool:
    """Tell content from rulers, comments, badges and the entries of a table of contents."""
    if node.type in (*_CODE, "html_block"):
        return bool(_text(node) and node.content.strip())
    if (node.type == "link" and str(node.attrs["href"]).startswith("#")) or node.type == "image":
        return False
    if node.type in ("text", "code_inline"):
        return node.type == "code_inline" or bool(node.content.strip(" .|·-"))
    return any(map(_says_something, node.children))
