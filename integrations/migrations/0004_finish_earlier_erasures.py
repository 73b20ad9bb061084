from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps


def finish(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Version 0.1.0 could write an erased brief back as a sample, and left text in a large file's indexes."""
    tasks = apps.get_model("tasks", "Task").objects.filter(erased_at__isnull=False)
    requests = apps.get_model("supervision", "Request").objects.filter(text="[erased]")
    apps.get_model("supervision", "Sample").objects.filter(task__in=tasks).delete()
    vectors = apps.get_model("supervision", "TextVector").objects
    for erased in (tasks, requests):
        vectors.filter(pk__in=erased.values("pk")).delete()
    if tasks.exists() or requests.exists():
        apps.get_model("integrations", "Cleanup").objects.get_or_create(pk=1)


class Migration(migrations.Migration):
    dependencies = [("integrations", "0003_erasure")]

    operations = [migrations.RunPython(finish, migrations.RunPython.noop, elidable=True)]
