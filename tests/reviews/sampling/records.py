"""A workspace's way to sampled review."""

from reviews.jobs import judge_outputs
from tests.team import fresh, work
from workspaces.needs.models import Need

# Four approvals in a row clear a threshold of 50%.
USUAL = [f"Greet the new customer in {city}." for city in ("Oslo", "Lima", "Pune", "Graz")]
FAMILIAR = "Greet the new customer in Riga."
STRANGE = "Calculate quarterly depreciation of forklifts."


def decide(admin, workspace, do, **fields):
    response = admin.client.post(f"/workspaces/{workspace.id}/sampled-review/", {"do": do} | fields)
    assert response["Location"].endswith("/scorecard/")


def handed_in(person, workspace, brief=FAMILIAR):
    task = person.finished_task(workspace, brief)
    judge_outputs()
    return fresh(task)


def give(person, task, kind="approve", **fields):
    """A verdict, without opening the page that follows it."""
    data = {"kind": kind, "output_id": fresh(task).output_id, "note": "No." * (kind in ("revise", "reject"))}
    assert person.client.post(f"/review/{task.id}/", data | fields).status_code == 302
    return fresh(task)


def earn(admin, workspace):
    decide(admin, workspace, "threshold", threshold=50)
    tasks = [admin.add_task(workspace, brief) for brief in USUAL]
    work()
    return [give(admin, task) for task in tasks]


def is_told(workspace):
    return Need.objects.filter(kind="autonomy", workspace=workspace).exists()
