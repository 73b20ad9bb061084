"""Finds rows that have every word of a query, in any letter case."""

import re
from collections.abc import Sequence
from typing import Any, TypeVar

from django.db import connection
from django.db.models import Count, Q, QuerySet
from django.db.models.expressions import RawSQL

from foundation.ids import ID_PATTERN
from foundation.text import one_line, storable
from foundation.word_indexes import WordIndex, can_look_up

Rows = TypeVar("Rows", bound=QuerySet[Any])
MOST_WORDS = 10
# A word is common if so many rows of a sample have it. Reading the newest rows then finds a page of them
# sooner than the index can list them all.
_SAMPLE, _COMMON = 300, 3
_WORD_OR_PHRASE = re.compile(r'["“]([^"“”]+)["”]|(\S+)')


def search_words(query: str) -> list[str]:
    """Words in quotes count as one. Only the first ten, since each is a pass over the rows."""
    found = _WORD_OR_PHRASE.findall(storable(query[:1000]))
    return [word for phrase, single in found if (word := phrase.strip() or single)][:MOST_WORDS]


def mentions(query: str, *fields: str) -> Q:
    """Each word is in one of the fields, or is the row's id."""
    return Q(*(_has(word, fields) for word in search_words(query)))


def search(rows: Rows, query: str, fields: Sequence[str], indexes: Sequence[WordIndex]) -> Rows:
    """As `mentions`, helped by indexes that cover the fields."""
    words = [word for word in search_words(query) if can_look_up(word)]
    if words:
        everything = rows.model._default_manager
        # Ids are random, so the lowest are a fair sample.
        sample = everything.filter(pk__in=everything.order_by("pk").values("pk")[:_SAMPLE])
        hits = sample.aggregate(**{f"n{n}": Count("pk", filter=_has(w, fields)) for n, w in enumerate(words)})
        for word, count in zip(words, hits.values(), strict=True):
            rows = rows.filter(pk__in=_candidates(word, indexes)) if count < _COMMON else rows
    return rows.filter(mentions(query, *fields))


def _has(word: str, fields: Sequence[str]) -> Q:
    # SQLite's LIKE ignores the case of ASCII letters only.
    is_beyond_like = connection.vendor == "sqlite" and not word.isascii()
    lookup, value = ("iregex", re.escape(word)) if is_beyond_like else ("icontains", word)
    places = [Q(**{f"{field}__{lookup}": value}) for field in fields]
    return Q(*places, *[Q(pk=word)] * bool(re.fullmatch(ID_PATTERN, word)), _connector=Q.OR)


def _candidates(word: str, indexes: Sequence[WordIndex]) -> RawSQL:
    as_id = [("SELECT CAST(%s AS varchar)", word)] * bool(re.fullmatch(ID_PATTERN, word))
    queries, parameters = zip(*(index.candidates(word) for index in indexes), *as_id, strict=True)
    return RawSQL(" UNION ALL ".join(queries), parameters)


def excerpt(text: str, query: str, length: int = 180) -> list[tuple[str, bool]]:
    """The text around the first match, in pieces that each say whether they match. Empty without one."""
    words = sorted(search_words(query), key=len, reverse=True)
    pattern = re.compile(f"({'|'.join(map(re.escape, words))})", re.IGNORECASE)
    if not words or not (first := pattern.search(text)):
        return []
    start = max(0, first.start() - length // 4)
    shown = ("…" if start else "") + one_line(text[start:], length)
    return [(piece, bool(place % 2)) for place, piece in enumerate(pattern.split(shown)) if piece]
