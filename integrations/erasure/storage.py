"""Clears deleted text out of the database's files, as far as the application can."""

from django.db import OperationalError, connection

from foundation.word_indexes import WORD_INDEXES

# Writers wait while the file is rewritten, and give up after 20 seconds.
MOST_BYTES_REWRITTEN = 100_000_000

ON_POSTGRES = "PostgreSQL keeps the old rows in its files until it vacuums them, and in its write-ahead log."
TOO_LARGE = (
    "The freed space in the database file was overwritten, but the file is too large to rewrite while in "
    "use. To be sure that no fragment is left, stop AgentRQ and run VACUUM on it."
)
BUSY = "The database was busy, so its files may still hold the text. Erase this again to clear them."


def clear_files() -> str:
    """Outside any transaction. Returns what is left for the admin to know, if anything is."""
    if connection.vendor != "sqlite":
        return ON_POSTGRES
    with connection.cursor() as cursor:
        cursor.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        is_small = cursor.fetchone()[0] <= MOST_BYTES_REWRITTEN
        try:
            # `secure_delete` misses what is left behind when SQLite moves rows between pages.
            if is_small:
                for index in WORD_INDEXES:
                    index.drop_deleted()
                cursor.execute("VACUUM")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        except OperationalError:
            return BUSY
        if cursor.fetchone()[0]:
            return BUSY
    return "" if is_small else TOO_LARGE
