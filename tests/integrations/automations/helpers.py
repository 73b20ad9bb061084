"""Sets up schedules and triggers through their pages, and runs their job."""

import re

from django.utils import timezone

from agentrq.mcp.toolboxes import worker_tools
from foundation.accounts.actors import COMMAND_LINE
from foundation.api.tools import ByClient
from integrations.automations.models import Schedule, Trigger
from integrations.jobs import release_results, start_automations
from tasks.models import Task
from workspaces.tokens.services import create_token, token_with
from workspaces.tokens.sessions import Agent

TRIGGERS = "/integrations/triggers/"


def schedule(person, workspace=None, text="Write the report.", cron="0 9 * * *", plan=None, **fields):
    query = f"?kind=plan&plan={plan.id}" if plan else "?kind=task" if workspace else ""
    fields |= {"workspace": workspace.id} if workspace else {}
    return Schedule.objects.get(pk=person.create(f"/schedules/new/{query}", text=text, cron=cron, **fields))


def trigger(admin, name="bug_found", watched=(), publishers=(), **fields):
    chosen = {"watched": [each.id for each in watched], "publishers": [each.id for each in publishers]}
    admin.create(f"{TRIGGERS}new/", name=name, **chosen, **fields)
    return Trigger.objects.get(name=name)


def subscribe(admin, trigger, workspace=None, text="Fix it.", **fields):
    query, fields = ("?kind=task", fields | {"workspace": workspace.id}) if workspace else ("", fields)
    admin.create(f"{TRIGGERS}{trigger.id}/subscribe/{query}", text=text, **fields)
    return trigger.subscriptions.latest("created_at")


def change(admin, trigger, action, **fields):
    return admin.submit(f"{TRIGGERS}{trigger.id}/change/", do=action, **fields)


def address_of(admin, trigger):
    return re.search(r"/hooks/[\w-]+", change(admin, trigger, "open", follow=True).text)[0]


def release():
    """As if the time to undo had passed."""
    Task.objects.exclude(release_at=None).update(release_at=timezone.now().replace(year=2020))
    release_results()
    start_automations()


def worker_of(workspace, secret=""):
    """Calls a worker's tools as its endpoint does, without a server."""
    agent = Agent(token_with(secret or create_token("bot", workspace, by=COMMAND_LINE)))

    def call(tool, /, **arguments):
        answer = worker_tools.tools[tool].call(agent, arguments)
        answer = answer.for_program() if isinstance(answer, ByClient) else answer
        return getattr(answer, "text", answer)

    return call
