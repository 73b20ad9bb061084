"""Which migrations a database has, and its tables as they were at those migrations."""

from collections.abc import Collection
from typing import Any

from django.apps import apps
from django.db import connection, models
from django.db.migrations.executor import MigrationExecutor

from foundation.errors import Refused

Migration = tuple[str, str]


class Schema:
    """As the database is when this is made."""

    def __init__(self) -> None:
        self.executor = MigrationExecutor(connection)
        self.applied: set[Migration] = set(self.executor.loader.applied_migrations)

    @property
    def is_behind(self) -> bool:
        return bool(self.executor.migration_plan(self.executor.loader.graph.leaf_nodes()))

    def create(self) -> None:
        """In an empty database, straight from the models. Replaying the migrations takes seconds longer.

        So a migration must leave nothing in an empty database that the models do not describe.
        """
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
