"""Finds rows that have every word of a query, in any letter case."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from django.db import DatabaseError, connection, transaction
from django.db.models import Count, Q, QuerySet
from django.db.models.expressions import RawSQL

from foundation.database.leases import let_others_write
from foundation.ids import ID_PATTERN
from foundation.text import one_line, storable

Rows = TypeVar("Rows", bound=QuerySet[Any])
MOST_WORDS = 10
# A word is common if so many rows of a sample have it. Reading the newest rows then finds a page of them
# sooner than the index can list them all.
_SAMPLE, _COMMON = 300, 3
_WORD_OR_PHRASE = re.compile(r'["“]([^"“”]+)["”]|(\S+)')
logger = logging.getLogger(__name__)
_TRIGRAM = re.compile(r"[^\W_]{3}")
# A few are enough to narrow a search, and each costs a lookup.
_MOST_TRIGRAMS = 30
# Of an SQLite index: the pages that one transaction merges, and up to how many it is filled afresh.
_PAGES_A_STEP, _FEW_PAGES = 300, 20
# Older SQLite, such as 3.40, adds two levels with each whole merge, and calls an index with 2,000 malformed.
# Its record of them, row 10, then has 4,000 bytes. Filling the index afresh starts the count again.
_MOST_LEVEL_BYTES = 3500


def search_words(query: str) -> list[str]:
    """Split a query into at most ten words, since each is a pass over the rows. Quoted words count as one."""
    found = _WORD_OR_PHRASE.findall(storable(query[:1000]))
    return [word for phrase, single in found if (word := phrase.strip() or single)][:MOST_WORDS]


def mentions(query: str, *fields: str) -> Q:
    """Select the rows for which each word is in one of the fields, or is the id."""
    return Q(*(_has(word, fields) for word in search_words(query)))


@dataclass(frozen=True)
class WordIndex:
    """A trigram index for search: pg_trgm on PostgreSQL, and FTS5 on SQLite.

    The database keeps it up itself, so it follows every way of writing a row, a restore included. A model
    cannot describe it, so it is made after migrating, and when a server starts without it.
    """

    table: str
    columns: tuple[str, ...]
    # The column with the id of what a search finds.
    owner: str = "id"

    def candidates(self, word: str) -> tuple[str, str]:
        """Write a query and its parameter for the owner of every row that has the word, and perhaps more."""
        if connection.vendor != "sqlite":
            pattern = f"%{connection.ops.prep_for_like_query(word)}%"
            return (
                f"SELECT {self.owner} FROM {self.table} WHERE UPPER({self._text()}) LIKE UPPER(%s)",
                pattern,
            )
        trigrams = [word[start : start + 3] for start in range(min(len(word) - 2, _MOST_TRIGRAMS))]
        found = f"SELECT rowid FROM {self._name} WHERE {self._name} MATCH %s"
        quoted = " ".join('"{}"'.format(each.replace('"', '""')) for each in trigrams)
        return f"SELECT owner FROM {self._name}_rows WHERE number IN ({found})", quoted

    def create(self) -> None:
        """Create the index. If it is there already, this takes no lock."""
        if self._exists():
            return
        if connection.vendor == "sqlite":
            self._create_on_sqlite()
            return
        try:
            # Every search reads the whole pending list, and one unlucky write has to empty it.
            _execute(
                "CREATE EXTENSION IF NOT EXISTS pg_trgm",
                f"CREATE INDEX {self._name} ON {self.table} "
                f"USING gin (UPPER({self._text()}) gin_trgm_ops) WITH (gin_pending_list_limit = 512)",
            )
        except DatabaseError as error:
            logger.warning("Search in %s has no index, since pg_trgm is unusable: %s", self.table, error)

    def drop_deleted(self) -> None:
        """Remove the trigrams of deleted texts, which both databases keep. Others can write meanwhile."""
        if not self._exists():
            return
        name = self._name
        with connection.cursor() as cursor:
            if connection.vendor != "sqlite":
                # What a rebuild that was cut short has left.
                for suffix in ("ccnew", "ccold"):
                    cursor.execute(f"DROP INDEX CONCURRENTLY IF EXISTS {name}_{suffix}")
                cursor.execute(f"REINDEX INDEX CONCURRENTLY {name}")
                return
            _execute(f"INSERT INTO {name} ({name}, rank) VALUES ('usermerge', 2)")
            self._merge(_PAGES_A_STEP)
            levels = f"SELECT length(block) FROM {name}_data WHERE id = 10"
            pages, level_bytes = cursor.execute(f"SELECT count(*), ({levels}) FROM {name}_data").fetchone()
            if pages <= _FEW_PAGES or level_bytes > _MOST_LEVEL_BYTES:
                _execute(f"INSERT INTO {name} ({name}) VALUES ('delete-all')", self._filling)
                return
        # FTS5 drops its marks of deletion, which spell the trigrams, only when it merges segments from
        # several levels. Each level now has one at most, and this adds a small one on the lowest.
        _execute(
            f"INSERT INTO {name} (rowid, text) VALUES (0, '---')",
            f"INSERT INTO {name} ({name}, rowid, text) VALUES ('delete', 0, '---')",
        )
        self._merge(-_PAGES_A_STEP)

    def _merge(self, pages: int) -> None:
        """Merge an SQLite index in short steps. A negative count starts by making one segment of all."""
        while True:
            before = connection.connection.total_changes
            _execute(f"INSERT INTO {self._name} ({self._name}, rank) VALUES ('merge', {pages})")
            pages = abs(pages)
            if connection.connection.total_changes - before < pages:
                return
            let_others_write()

    @property
    def _filling(self) -> str:
        return (
            f"INSERT INTO {self._name} (rowid, text) SELECT number, {self._text()} "
            f"FROM {self._name}_rows JOIN {self.table} USING (id) ORDER BY number"
        )

    @property
    def _name(self) -> str:
        return f"{self.table}_words"

    def _exists(self) -> bool:
        with connection.cursor() as cursor:
            if connection.vendor == "sqlite":
                # A migration that rebuilds the table drops its triggers.
                cursor.execute("SELECT count(*) FROM sqlite_master WHERE name = %s", [f"{self._name}_update"])
            else:
                cursor.execute("SELECT to_regclass(%s)", [self._name])
            return bool(cursor.fetchone()[0])

    def _text(self, row: str = "") -> str:
        return " || ' ' || ".join(f'{row}"{column}"' for column in self.columns)

    def _create_on_sqlite(self) -> None:
        """Create an index that holds no text. It numbers the rows itself, since VACUUM may change rowids."""
        name, table, rows = self._name, self.table, f"{self._name}_rows"
        # An id is a text or a number. The plus keeps its type from ruling out the index on `rows`.
        new, old = self._text("new."), self._text("old.")
        add = f"INSERT INTO {name} (rowid, text) SELECT number, {new} FROM {rows} WHERE id = +new.id;"
        remove = f"INSERT INTO {name} ({name}, rowid, text) SELECT 'delete', number, {old} FROM {rows} "
        remove += "WHERE id = +old.id;"
        _execute(
            f"DROP TABLE IF EXISTS {name}",
            f"DROP TABLE IF EXISTS {rows}",
            f"CREATE TABLE {rows} (number INTEGER PRIMARY KEY, id NOT NULL UNIQUE, owner TEXT)",
            f"CREATE VIRTUAL TABLE {name} USING fts5(text, content='', tokenize='trigram', detail=none)",
            f"INSERT INTO {rows} (id, owner) SELECT id, {self.owner} FROM {table}",
            self._filling,
            f"CREATE TRIGGER {name}_insert AFTER INSERT ON {table} BEGIN "
            f"INSERT INTO {rows} (id, owner) VALUES (new.id, new.{self.owner}); {add} END",
            f"CREATE TRIGGER {name}_delete AFTER DELETE ON {table} BEGIN "
            f"{remove} DELETE FROM {rows} WHERE id = +old.id; END",
            f"CREATE TRIGGER {name}_update AFTER UPDATE OF {', '.join(self.columns)} ON {table} "
            f"WHEN {old} <> {new} BEGIN {remove} {add} END",
        )


class LessonTerms:
    """Stands in for an index of lessons' situations and checks. Lessons are few enough to be read."""

    def candidates(self, word: str) -> tuple[str, str]:
        return (
            "SELECT i.id FROM workspaces_memoryitem i JOIN workspaces_memoryversion v ON v.id = i.current_id "
            """WHERE i.kind = 'lesson' AND v."when" || v.check_json <> %s""",
            "",
        )


def search(rows: Rows, query: str, fields: Sequence[str], indexes: Sequence[WordIndex | LessonTerms]) -> Rows:
    """Filter as `mentions` does, helped by indexes that cover the fields."""
    words = [word for word in search_words(query) if _TRIGRAM.search(word)]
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


def _candidates(word: str, indexes: Sequence[WordIndex | LessonTerms]) -> RawSQL:
    as_id = [("SELECT CAST(%s AS varchar)", word)] * bool(re.fullmatch(ID_PATTERN, word))
    queries, parameters = zip(*(index.candidates(word) for index in indexes), *as_id, strict=True)
    return RawSQL(" UNION ALL ".join(queries), parameters)


def excerpt(text: str, query: str, length: int = 180) -> list[tuple[str, bool]]:
    """Cut out the text around the first match, in pieces that each say whether they match."""
    words = sorted(search_words(query), key=len, reverse=True)
    pattern = re.compile(f"({'|'.join(map(re.escape, words))})", re.IGNORECASE)
    if not words or not (first := pattern.search(text)):
        return []
    start = max(0, first.start() - length // 4)
    shown = ("…" if start else "") + one_line(text[start:], length)
    return [(piece, bool(place % 2)) for place, piece in enumerate(pattern.split(shown)) if piece]


TASK_WORDS = WordIndex("tasks_task", ("title", "reference", "brief"))
OUTPUT_WORDS = WordIndex("tasks_output", ("text",), "task_id")
REQUEST_WORDS = WordIndex("supervision_request", ("title", "reference", "text"))
MEMORY_WORDS = WordIndex("workspaces_memoryversion", ("text", "output"), "item_id")
WORD_INDEXES = (TASK_WORDS, OUTPUT_WORDS, REQUEST_WORDS, MEMORY_WORDS)


def create_word_indexes(**kwargs: object) -> None:
    tables = connection.introspection.table_names()
    for index in WORD_INDEXES:
        if index.table in tables:
            index.create()


@transaction.atomic
def _execute(*statements: str) -> None:
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
