import re

from django.db import migrations, models
from django.db.migrations.state import StateApps


def fill(apps: StateApps, schema_editor: object) -> None:
    """Earlier notes are read as they were when they taught: each `>` line is a quotation."""
    verdicts = apps.get_model("reviews", "Verdict").objects
    verdicts.exclude(note="").update(own_words=models.F("note"))
    for pk, note in verdicts.filter(note__contains=">").values_list("pk", "note"):
        own = re.sub(r"(?m)^[ \t]*>.*$", "", note)
        verdicts.filter(pk=pk).update(own_words=re.sub(r"\n{3,}", "\n\n", own).strip())


class Migration(migrations.Migration):
    dependencies = [("reviews", "0003_first_pass_scorecards")]

    operations = [
        migrations.AddField("verdict", "own_words", models.TextField(blank=True, default="")),
        migrations.RunPython(fill, migrations.RunPython.noop, elidable=True),
    ]
