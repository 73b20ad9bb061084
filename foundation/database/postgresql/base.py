"""Django's backend, changed so that neither a restart of PostgreSQL nor a frozen process holds work up."""

from functools import cached_property
from typing import Any

import psycopg
from django.db import OperationalError
from django.db.backends.postgresql import base
from django.db.utils import DatabaseErrorWrapper
from psycopg_pool import ConnectionPool

RECONNECT_SECONDS = 1


class _Errors(DatabaseErrorWrapper):
    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        # It would pass for a bug, which fails the work. It is a lost connection like any other.
        if isinstance(error, psycopg.errors.IdleInTransactionSessionTimeout):
            self.wrapper.errors_occurred = True  # type: ignore[attr-defined]
            raise OperationalError(*error.args) from error
        super().__exit__(kind, error, traceback)


class DatabaseWrapper(base.DatabaseWrapper):
    def __init__(self, settings_dict: dict[str, Any], *arguments: Any, **options: Any) -> None:
        if isinstance(pool := settings_dict["OPTIONS"].get("pool"), dict):
            # The pool doubles its pause after each try, so it would stay away as long again as the outage.
            pool |= {"reconnect_timeout": RECONNECT_SECONDS, "reconnect_failed": ConnectionPool.check}
        super().__init__(settings_dict, *arguments, **options)

    @cached_property
    def wrap_database_errors(self) -> DatabaseErrorWrapper:
        return _Errors(self)

    def chunked_cursor(self) -> Any:
        """Use a server's cursor only in a transaction: a pooler may pass a fetch to another session."""
        return super().chunked_cursor() if self.in_atomic_block else self.cursor()

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        """Skip dead connections. The pool's check pauses longer at each, and after a restart all are dead."""
        connection = super().get_new_connection(conn_params)
        for _ in range(self.pool.max_size if self.pool else 0):
            if _is_alive(connection):
                break
            self.pool.putconn(connection)
            connection = super().get_new_connection(conn_params)
        return connection

    def limit_sessions(self, **seconds: float) -> None:
        """Set PostgreSQL's time limits of these names, on every connection from now on."""
        self.settings_dict["TIME_LIMITS"] = seconds
        self.close()
        self.close_pool()

    def _configure_connection(self, connection: Any) -> bool:
        # Compiling a query of Insights can take many times longer than running it.
        connection.execute("SET jit = off")
        # Not as options of the connection, which PgBouncer refuses.
        for name, seconds in self.settings_dict.get("TIME_LIMITS", {}).items():
            connection.execute("SELECT set_config(%s, %s, false)", [name, f"{seconds}s"])
        return bool(super()._configure_connection(connection))  # type: ignore[misc]


def _is_alive(connection: Any) -> bool:
    try:
        ConnectionPool.check_connection(connection)
    except psycopg.Error:
        return False
    return True
