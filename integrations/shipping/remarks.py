"""Reads one comment from a code host: whose words are in it, and whether they ask for anything."""

import re

from integrations.code_hosts.client import MARK
from integrations.code_hosts.types import LineComment

_BOT = re.compile(r".*(?:\[bot\]|[-_]bot)|gitea-actions|forgejo-actions|renovate|dependabot", re.IGNORECASE)
# Code is matched only so that a ">" or a "<!--" in it is passed over.
_BORROWED = re.compile(
    r"(?P<code>^[ ]{0,3}(?P<fence>`{3,}|~{3,})(?s:.*?)(?:^[ ]{0,3}(?P=fence)|\Z)|`[^`\n]+`)"
    r"|<!--(?s:.*?)(?:-->|\Z)|^(?:On .{1,300} wrote:\n+)?[ \t]*>.*\n?"
    # Outlook puts the mail that is answered below the answer, without any ">".
    r"|<blockquote(?s:.*?)(?:</blockquote>|\Z)|^(?:[-_]{5}.*\n+)?From: .*\n(?:Sent|Date): (?s:.*)",
    re.MULTILINE,
)
_PLEASANTRY = (
    r"lgtm|sgtm|ok(?:ay)?|1|approved?|ship ?it|merging(?: now)?|merged|cheers|thx|ty|well done|and|now"
    r"|(?:many )?thank(?:s| you)(?: a lot| (?:so|very) much| again| all)?"
    r"(?: for (?:this|that|the (?:quick )?(?:fix|change|update|work|pr|patch)))?"
    r"|(?:(?:this|that|it|all) )?(?:(?:looks?|sounds|seems|is) )?(?:(?:very|really|all) )?"
    r"(?:good|great|nice|fine|perfect|awesome|excellent|cool)(?: work| job| to me| to go| one)?"
)
_KIND_WORDS = re.compile(rf"@[\w.-]+|:[\w+-]+:|\b(?:{_PLEASANTRY})\b", re.IGNORECASE)
# Such as "/retest", which is meant for a bot.
_COMMAND = re.compile(r"/[a-z-]+(?: \S+)?")


def is_a_bot(name: str) -> bool:
    """GitHub marks its apps' names. Other machines' accounts can only be told by their custom."""
    return bool(_BOT.fullmatch(name))


def own_words(text: str) -> str:
    """Return what a comment asks for: nothing if it is ours or only kind, and never what it quotes or hides.

    A quotation may be of anybody's comment, which may have been deleted since.
    """
    words = re.sub(r"\n{3,}", "\n\n", _BORROWED.sub(lambda match: match["code"] or "", text)).strip()
    is_only_kind = not re.search(r"[\w`]", _KIND_WORDS.sub("", words))
    return "" if is_only_kind or MARK in text or _COMMAND.fullmatch(words) else words


def quoted_code(comment: LineComment) -> str:
    """Take a comment's lines from the end of its hunk, as they were when it was written."""
    if not (comment.first_line and comment.last_line):
        return ""
    signs = (" ", "-" if comment.side == "old" else "+")
    lines = [row[1:] for row in comment.hunk.split("\n") if row.startswith(signs)]
    return "\n".join(lines[-(max(comment.last_line - comment.first_line, 0) + 1) :])
