"""Queues COUNT tasks in each WORKSPACE_ID of the installation that the environment names."""

import os
import sys

import django
from django.db import transaction


def queue_tasks(count: int, workspace_id: str) -> None:
    from foundation.accounts.actors import COMMAND_LINE
    from tasks.models import Event, Task

    briefs = [f"Write greeting number {number}." for number in range(count)]
    signed = COMMAND_LINE.signature
    tasks = [
        Task(workspace_id=workspace_id, title=brief, brief=brief, last_seq=1, **signed) for brief in briefs
    ]
    Task.objects.bulk_create(tasks, batch_size=500)
    events = [Event(task=task, seq=1, kind=Event.Kind.CREATED, **signed) for task in tasks]
    Event.objects.bulk_create(events, batch_size=500)


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "agentrq.settings"
    django.setup()
    with transaction.atomic():
        for workspace_id in sys.argv[2:]:
            queue_tasks(int(sys.argv[1]), workspace_id)
