"""Finds rows that have every word of a query, in any letter case."""

import re

from django.db import connection
from django.db.models import Q

from foundation.ids import ID_PATTERN
from foundation.text import one_line, storable

MOST_WORDS = 10
_WORD_OR_PHRASE = re.compile(r'["“]([^"“”]+)["”]|(\S+)')


def search_words(query: str) -> list[str]:
    """Words in quotes count as one. Only the first ten, since each is a pass over the rows."""
    found = _WORD_OR_PHRASE.findall(storable(query[:1000]))
    return [word for phrase, single in found if (word := phrase.strip() or single)][:MOST_WORDS]


def mentions(query: str, *fields: str) -> Q:
    """Each word is in one of the fields, or is the row's id."""
    condition = Q()
    for word in search_words(query):
        # SQLite's LIKE ignores the case of ASCII letters only.
        is_beyond_like = connection.vendor == "sqlite" and not word.isascii()
        lookup, value = ("iregex", re.escape(word)) if is_beyond_like else ("icontains", word)
        places = [Q(**{f"{field}__{lookup}": value}) for field in fields]
        condition &= Q(*places, *[Q(pk=word)] * bool(re.fullmatch(ID_PATTERN, word)), _connector=Q.OR)
    return condition


def excerpt(text: str, query: str, length: int = 180) -> list[tuple[str, bool]]:
    """The text around the first match, in pieces that each say whether they match. Empty without one."""
    words = sorted(search_words(query), key=len, reverse=True)
    pattern = re.compile(f"({'|'.join(map(re.escape, words))})", re.IGNORECASE)
    if not words or not (first := pattern.search(text)):
        return []
    start = max(0, first.start() - length // 4)
    shown = ("…" if start else "") + one_line(text[start:], length)
    return [(piece, bool(place % 2)) for place, piece in enumerate(pattern.split(shown)) if piece]
