"""Reads the Insights pages and their export."""

import csv
import html
import io
import re
from datetime import timedelta

from django.db.models import F
from django.utils import timezone

from foundation.llm.models import ModelCall
from reviews.models import Verdict
from tasks.models import Output, Run, Task

DAY = timedelta(days=1)


def exported(person, query=""):
    """The rows by worker."""
    content = person.get(f"/insights/workers.csv?{query}").content
    return {
        row["worker"]: row for row in csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline=""))
    }


def counted_links(person, path):
    found = re.findall(r'href="([^"]+)" data-count="(\d+)"', person.get(path).content.decode())
    return {html.unescape(link): int(count) for link, count in found}


def assert_lists_match(person, *paths):
    """Opens each list that should have rows, and returns their lengths."""
    links = {}
    for path in paths:
        links |= counted_links(person, path)
    unique = {re.sub(r"(at|by)=[^&]*&", "", link): (link, count) for link, count in links.items() if count}
    for link, count in unique.values():
        assert person.get(link).content.count(b" data-item>") == count, link
    return [count for _, count in unique.values()]


def workers_on(person, query=""):
    return re.findall(
        r'href="/insights/workers/\w+/[^"]*">([^<]+)', person.get(f"/insights/?{query}").content.decode()
    )


def backdate(task, by):
    for model, fields, rows in (
        (Task, ("created_at", "state_changed_at"), {"pk": task.pk}),
        (Run, ("started_at", "ended_at"), {"task": task}),
        (Output, ("created_at",), {"task": task}),
        (Verdict, ("created_at",), {"task": task}),
        (ModelCall, ("created_at",), {"task_id": task.pk}),
    ):
        model.objects.filter(**rows).update(**{field: F(field) - by for field in fields})


def seed(workspace, kind, count, *, ago=DAY, note="", quoting=""):
    """Judged tasks, written as rows where a test needs more than it can afford to run."""
    moment = timezone.now() - ago
    common = {"by_kind": "person", "by_name": "ada", "created_at": moment}
    state = {"approve": "approved", "reject": "rejected", "revise": "queued"}[kind]
    tasks = Task.objects.bulk_create(
        Task(workspace=workspace, title="Seeded", state=state, state_changed_at=moment, **common)
        for _ in range(count)
    )
    outputs = Output.objects.bulk_create(Output(task=task, version=1, **common) for task in tasks)
    Verdict.objects.bulk_create(
        Verdict(
            workspace=workspace,
            task=each.task,
            output=each,
            kind=kind,
            note=f"> {quoting}\n\n{note}" if quoting else note,
            own_words=note,
            seq=1,
            is_first=True,
            **common,
        )
        for each in outputs
    )
