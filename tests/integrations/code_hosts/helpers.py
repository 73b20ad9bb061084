"""Connects a host to a workspace, and polls it when a test says so."""

from datetime import timedelta

from django.db.models import F
from django.db.models.functions import Now

from foundation.accounts.actors import SYSTEM
from integrations import jobs
from integrations.code_hosts.models import HostItem, Poll, Posting
from tasks.code.services import connect_repository


def on_github(workspace, github, **settings):
    settings = {"token": github.token, **settings}
    return connect_repository(workspace, github.url, by=SYSTEM, host="github", **settings)


def on_gitea(workspace, project, **settings):
    settings = {"token": project.gitea.bot.token, **settings}
    return connect_repository(workspace, project.url, by=SYSTEM, host="gitea", **settings)


def poll():
    """Poll every repository now, even one that is waiting out a failure."""
    Poll.objects.update(due_at=Now())
    jobs.poll_hosts()


def wait(seconds):
    """Move what is stored into the past, and run whatever that makes due."""
    earlier = timedelta(seconds=seconds)
    Poll.objects.update(due_at=F("due_at") - earlier, busy_until=F("busy_until") - earlier)
    HostItem.objects.update(retry_at=F("retry_at") - earlier)
    Posting.objects.update(sent_at=F("sent_at") - earlier)
    jobs.poll_hosts()


def tasks_of(workspace):
    return list(workspace.tasks.order_by("created_at"))
