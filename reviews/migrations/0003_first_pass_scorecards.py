from django.db import migrations
from django.db.migrations.state import StateApps


def count_again(apps: StateApps, schema_editor: object) -> None:
    """Scorecards now hold first-pass verdicts only, and Insights' subtotals have more figures."""
    Scorecard, Verdict = (apps.get_model("reviews", name) for name in ("Scorecard", "Verdict"))
    first_pass = Verdict.objects.filter(is_first=True, undone_at=None, cause="worker").exclude(by_id="supervisor")
    for card in Scorecard.objects.all():
        latest = first_pass.filter(workspace_id=card.workspace_id).order_by("-created_at")
        card.recent = list(latest.values_list("kind", flat=True)[:100])
        card.save()
    apps.get_model("workspaces", "Subtotal").objects.filter(ledger="work").delete()


class Migration(migrations.Migration):
    dependencies = [("reviews", "0002_earlier_records"), ("workspaces", "0001_initial")]

    operations = [migrations.RunPython(count_again, migrations.RunPython.noop, elidable=True)]
