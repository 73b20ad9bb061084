"""Seeds an installation once, and later brings its tables up to date with the models."""

import pickle
import time
from datetime import timedelta

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.core.management.color import no_style
from django.core.management.sql import emit_post_migrate_signal
from django.db import connection, transaction
from django.db.migrations.autodetector import MigrationAutodetector
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from agentrq.jobs import _store_next
from benchmarks.speed.scaling import bulk, fates, history
from foundation.accounts.actors import COMMAND_LINE, Role
from foundation.accounts.models import User
from reviews.sampling.services import follow_setups
from reviews.scorecards.queries import update_scorecard
from workspaces.models import Mission, Workspace
from workspaces.services import create_workspace

WORKSPACES = 200
# The models as they were when the tables were last changed. It is written last, so it also says "seeded".
SCHEMA = settings.DATA_DIR / "schema.pickle"


def run(tasks: str) -> None:
    bulk.execute("PRAGMA synchronous = OFF" if bulk.IS_SQLITE else "SET synchronous_commit = off")
    loader = MigrationLoader(None)
    if SCHEMA.exists():
        _catch_up(loader)
    else:
        _seed(int(tasks))
    SCHEMA.write_bytes(pickle.dumps(loader.project_state()))
    follow_setups()
    _store_next()


def _seed(tasks: int) -> None:
    call_command("migrate", verbosity=0)
    User.objects.create(id=history.PERSON_ID, username="ada", role=Role.ADMIN)
    workspaces = [_workspace(rank) for rank in range(1, WORKSPACES + 1)]
    Workspace.objects.update(created_at=timezone.now() - timedelta(days=fates.DAYS + 1))
    # With their workspaces, since a query in the middle of a COPY would wait for ever.
    missions = list(Mission.objects.select_related("workspace").order_by("workspace__name"))
    with bulk.without_indexes(), transaction.atomic():
        bulk.load("fate", fates.COLUMNS, fates.fates(tasks, missions, time.time()))
        history.write_history()
    for statement in connection.ops.sequence_reset_sql(no_style(), apps.get_models()):
        bulk.execute(statement)
    if not bulk.IS_SQLITE:
        bulk.execute("VACUUM ANALYZE")
    for workspace in workspaces:
        update_scorecard(workspace.id)


def _workspace(rank: int) -> Workspace:
    """One in ten has the supervisor review first, and one in ten leaves all review to it."""
    policies = {3: Workspace.ReviewPolicy.SUPERVISOR_FIRST, 5: Workspace.ReviewPolicy.SUPERVISOR}
    workspace = create_workspace(f"Worker {rank:03}", mission=f"Do the work of kind {rank}.", by=COMMAND_LINE)
    workspace.review_policy = policies.get(rank % 10, Workspace.ReviewPolicy.PERSON)
    workspace.save(update_fields=["review_policy"])
    return workspace


def _catch_up(loader: MigrationLoader) -> None:
    """A migration that was rewritten keeps its name, so `migrate` would skip it."""
    state = pickle.loads(SCHEMA.read_bytes())
    state.real_apps = loader.unmigrated_apps
    changes = MigrationAutodetector(state, loader.project_state()).changes(loader.graph)
    for app in reversed(list(apps.app_configs)):
        for migration in changes.get(app, ()):
            with connection.schema_editor() as editor:
                state = migration.apply(state, editor)
    emit_post_migrate_signal(0, False, connection.alias)
