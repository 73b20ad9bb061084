"""A first start makes its tables from the models, which must give what the migrations would."""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests import services
from tests.agentrq.ops.rows import sqlite_rows
from tests.product import Installation

pytestmark = pytest.mark.standalone

SET_UP = """
import django
from django.conf import settings
settings.MIGRATION_MODULES = {modules}
django.setup()
from django.core.management import call_command
from agentrq.cli.startup import prepare_database
"""
# Without the order of columns and the names of constraints, which depend on the way there.
DESCRIBE = """
import json
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
look, cursor = connection.introspection, connection.cursor()
tables = {"applied": sorted(MigrationRecorder(connection).applied_migrations())}
for table in look.table_names():
    columns = [(c.name, c.type_code, c.null_ok, c.default) for c in look.get_table_description(cursor, table)]
    kinds = ("columns", "primary_key", "unique", "foreign_key", "check", "index", "orders")
    rules = [[rule.get(kind) for kind in kinds] for rule in look.get_constraints(cursor, table).values()]
    rows = cursor.execute(f'SELECT COUNT(*) FROM "{table}"').fetchone()[0]
    tables[table] = [sorted(map(str, columns)), sorted(map(str, rules)), rows]
# Nothing uses it, and Django's migration gives it a wider id than Django's model does.
del tables["auth_group_permissions"]
print(json.dumps(tables))
"""
SEEDING = """
from django.db import migrations

def seed(apps, editor):
    apps.get_model("accounts", "User").objects.create(username="seeded")

class Migration(migrations.Migration):
    dependencies = [("agentrq", "0001_initial"), ("accounts", "0001_initial")]
    operations = [migrations.RunPython(seed)]
"""


def run(folder, code, modules="{}", **variables):
    folder.mkdir(exist_ok=True)
    environment = Installation(folder, **variables).environment | {
        "DJANGO_SETTINGS_MODULE": "agentrq.settings"
    }
    command = [sys.executable, "-c", SET_UP.format(modules=modules) + code]
    return subprocess.run(command, env=environment, cwd=folder, check=True, stdout=subprocess.PIPE).stdout


@pytest.mark.parametrize("vendor", ["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def test_a_new_installation_equals_a_migrated_one(tmp_path, request, vendor):
    def described(name, code):
        with ExitStack() as stack:
            url = ""
            if vendor == "postgresql":
                url = stack.enter_context(services.new_database(request.getfixturevalue("postgres_url")))
            return json.loads(run(tmp_path / name, code + DESCRIBE, DATABASE_URL=url))

    new = described("new", "prepare_database()")

    assert "tasks_task" in new
    assert new == described("migrated", "call_command('migrate', verbosity=0)")


@pytest.mark.slow
def test_a_new_installation_runs_a_data_migration(tmp_path, pytestconfig):
    shutil.copytree(pytestconfig.rootpath / "agentrq/migrations", tmp_path / "later")
    (tmp_path / "later/9999_seed.py").write_text(SEEDING)

    run(tmp_path, "prepare_database()", modules="{'agentrq': 'later'}")

    assert [row["username"] for row in sqlite_rows(tmp_path / "data")["accounts_user"]] == ["seeded"]
