from typing import Any

from django.db import migrations
from django.db.models import F, Q


def report_again(apps: Any, schema_editor: Any) -> None:
    """The supervisor then retires withdrawn examples, and marks accepted answers that were overruled."""
    examples = apps.get_model("workspaces", "MemoryItem").objects.filter(kind="example", is_active=True)
    withdrawn = Q(replaced_at__isnull=False, task__in=examples.values("source_task_id"))
    overruled = Q(accepted__isnull=False) & ~Q(task__state="approved", task__output=F("accepted"))
    pieces = apps.get_model("supervision", "Piece").objects.filter(withdrawn | overruled)
    apps.get_model("tasks", "Task").objects.filter(pk__in=pieces.values("task")).update(is_unreported=True)


class Migration(migrations.Migration):
    dependencies = [("supervision", "0005_ages_of_steps")]

    operations = [migrations.RunPython(report_again, migrations.RunPython.noop, elidable=True)]
