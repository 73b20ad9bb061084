"""A refusal that asked for another API was stored as "no tools". A model that has none says so again."""

from django.db import migrations
from django.db.migrations.state import StateApps

TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"


def forget_no_tools(apps: StateApps, schema_editor: object) -> None:
    for model in apps.get_model("llm", "ChatModel").objects.exclude(source="local", name=TINY):
        if "no_tools" in model.quirks:
            model.quirks.remove("no_tools")
            model.save(update_fields=["quirks"])


class Migration(migrations.Migration):
    dependencies = [("llm", "0002_outages_and_cache")]

    operations = [migrations.RunPython(forget_no_tools, migrations.RunPython.noop, elidable=True)]
