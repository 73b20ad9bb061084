"""Which migrations a database has, and its tables as they were at those migrations."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from django.apps import apps
from django.core.management import call_command
from django.db import connection, models, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.operations import RunPython, RunSQL, SeparateDatabaseAndState

from foundation.errors import Refused

Migration = tuple[str, str]
# Their data migrations only mend old rows, though they do not say so.
_LIBRARIES = ("auth", "axes", "contenttypes")


@contextmanager
def schema_transaction() -> Iterator[None]:
    """Open one transaction in which tables can be changed.

    Django gives each migration its own, and may record it only afterwards, so a crash could leave one that is
    applied and not known to be.
    """
    # SQLite cannot switch its keys off inside a transaction, and needs them off to change a table.
    with connection.constraint_checks_disabled(), transaction.atomic():
        if connection.vendor != "sqlite":
            lift_time_limits(connection.cursor())
        yield
        connection.check_constraints()


def lift_time_limits(cursor: Any) -> None:
    """Remove PostgreSQL's time limits for the rest of a transaction that may rightly be long."""
    cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL lock_timeout = 0")


def migrate(targets: list[Migration] | None = None) -> None:
    """Apply the migrations up to those, or else all, inside `schema_transaction`."""

    def settle(*progress: object) -> None:
        # PostgreSQL changes no table whose rows still wait for their keys to be checked.
        if connection.vendor != "sqlite":
            connection.check_constraints()

    executor = MigrationExecutor(connection, settle)
    executor.migrate(executor.loader.graph.leaf_nodes() if targets is None else targets)
    if targets is None:
        settle()
        # For what follows every migration, such as the indexes for search.
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


class DatabaseSchema:
    """The migrations that the database has when this is made."""

    def __init__(self) -> None:
        self.executor = MigrationExecutor(connection)
        self.applied: set[Migration] = set(self.executor.loader.applied_migrations)

    @property
    def is_behind(self) -> bool:
        return bool(self.executor.migration_plan(self.executor.loader.graph.leaf_nodes()))

    @property
    def follows_from_models(self) -> bool:
        """Whether it is empty, and no migration would leave more in it than the models describe."""
        ours = [each for (app, _), each in self.executor.loader.graph.nodes.items() if app not in _LIBRARIES]
        return not self.applied and all(
            step.elidable or not isinstance(step, RunPython | RunSQL | SeparateDatabaseAndState)
            for migration in ours
            for step in migration.operations
        )

    def create(self) -> None:
        """Make the tables from the models, and record every migration. Running them takes far longer."""
        record: type[Any] = self.executor.recorder.Migration
        with connection.schema_editor() as editor:
            for model in [*apps.get_models(), record]:
                if model._meta.can_migrate(connection):
                    editor.create_model(model)
        every = self.executor.loader.graph.nodes
        record.objects.bulk_create(record(app=app, name=name) for app, name in every)

    def refuse_newer(self, migrations: Collection[Migration], what: str) -> None:
        loader = self.executor.loader
        replaced = {tuple(old) for new in loader.disk_migrations.values() for old in new.replaces}
        known = set(loader.disk_migrations) | replaced
        # So a version that drops an app must keep its migrations, which also rebuild it from a backup.
        if unknown := sorted(set(migrations) - known):
            raise Refused(
                f"{what} is from a newer version of AgentRQ (it has the migration {'.'.join(unknown[0])}). "
                "Nothing was changed. Install that version, or restore a backup from this one."
            )

    def nodes(self, migrations: Collection[Migration]) -> list[Migration]:
        return sorted(each for each in migrations if each in self.executor.loader.graph.nodes)

    def tables(self, migrations: Collection[Migration]) -> dict[str, type[models.Model]]:
        state = self.executor.loader.project_state(self.nodes(migrations))
        found = state.apps.get_models(include_auto_created=True)
        return {model._meta.db_table: model for model in found if not model._meta.proxy}
