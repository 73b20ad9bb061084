import re
from datetime import timedelta

from django.apps import apps
from django.utils import timezone

from agentrq.cli import main
from tasks.models import Event, Task
from tests.tasks.tools.calls import use
from tests.team import fresh, learn, prompt_of, text_of, work

CHANGED = {"Event", "Task", "Workspace", "AuditLine", "Session"}


def everything_else():
    return {m.__name__: list(m.objects.values()) for m in apps.get_models() if m.__name__ not in CHANGED}


def scorecards(admin):
    """Without the times, since the last period ends now."""
    return re.sub(r"T[\d:]+", "", admin.read("/insights/workers.csv"))


def test_only_the_workings_of_old_finished_tasks_go(admin, workspace, model, capsys):
    def task_with_a_tool(brief):
        model.script(use("search_memory", query="secret recipe"), f"Done: {brief}")
        return admin.finished_task(workspace, brief)

    old, recent, waiting = map(task_with_a_tool, ("Old.", "Recent.", "Waiting."))
    admin.judge(old, "approve")
    admin.judge(recent, "approve")
    learn()
    Task.objects.exclude(pk=recent.pk).update(state_changed_at=timezone.now() - timedelta(days=31))
    others, insights = list(Event.objects.exclude(task=old).values()), scorecards(admin)
    before, lines = everything_else(), old.events.count()

    main(["prune", "--older-than", "30", "--dry-run"])
    assert old.events.count() == lines
    main(["prune", "--older-than", "30"])
    main(["prune", "--older-than", "30"])

    would, did, again = capsys.readouterr().out.splitlines()
    assert would.replace("Would prune", "Pruned") == did
    assert did.endswith("from 1 task.")
    assert again == "Pruned 0 lines with 0 characters from 0 tasks."
    assert [event.kind for event in old.events.all()] == ["created", "output", "verdict", "note"]
    assert list(Event.objects.exclude(task=old).values()) == others
    assert waiting.events.count() > 3
    assert everything_else() == before
    assert scorecards(admin) == insights
    page = text_of(admin.get(f"/tasks/{old.id}/"))
    assert "Done: Old." in page
    assert "were pruned" in page
    assert "secret recipe" not in page

    admin.undo(old)
    admin.judge(old, "revise", note="Shorter.")
    work()
    assert fresh(old).state == "in_review"
    assert any("Done: Old." in prompt_of(r) and "Shorter." in prompt_of(r) for r in model.requests)
