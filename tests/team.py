"""People who use the product through Django's test client, and a worker that runs when a test says so."""

import html
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

from django.contrib.messages import ERROR, get_messages
from django.db import connection
from django.test import Client

from agentrq import jobs
from foundation.accounts.models import User
from foundation.llm.jobs import check_models
from reviews.jobs import distil_verdicts
from tasks.jobs import run_tasks
from tasks.models import Task
from tests.product import PASSWORD, unwrapped
from workspaces.models import Member, Workspace

WORKSPACE_FORM = {"shape_kind": "text", "runs_at_once": 1, "recall_tokens": 4000, "keeps_examples": "on"}


class PageClient(Client):
    def request(self, **request):
        response = super().request(**request)
        if response.get("Content-Type", "").startswith("text/html"):
            response.content = unwrapped(response.content.decode())
        return response


class Person:
    # For tests that need what opening a page does, such as reserving the next output.
    opens_every_page = False

    def __init__(self, username, role, *only):
        self.user = User.objects.create_user(
            username, password=PASSWORD, role=role, sees_all_workspaces=not only
        )
        for workspace in only:
            Member.objects.create(user=self.user, workspace=workspace)
        self.client = PageClient()
        self.client.force_login(self.user, "django.contrib.auth.backends.ModelBackend")

    def get(self, path, **headers):
        return self.client.get(path, headers=headers, follow=True)

    def read(self, path):
        response = self.get(path)
        assert response.status_code == 200
        return text_of(response)

    def post(self, path, follow=True, **data):
        """Post a form, and return the page that it leads to. Without `follow`, return the redirect."""
        response = self.client.post(path, data, follow=follow or self.opens_every_page)
        # The page that was not opened would have used them up.
        self.client.cookies.pop("messages", None)
        return response

    def submit(self, path, follow=False, **data):
        """Post a form that must be accepted."""
        response = self.post(path, follow, **data)
        assert response.status_code in (200, 302), text_of(response)
        assert b"toast error" not in response.content, text_of(response)
        assert [str(each) for each in get_messages(response.wsgi_request) if each.level == ERROR] == []
        return response

    def create(self, path, **data):
        """Post a form that makes something, and return the thing's id without opening its page."""
        response = self.client.post(path, data)
        assert response.status_code == 302, text_of(response)
        self.client.cookies.pop("messages", None)
        return response["Location"].split("/")[2]

    def create_workspace(self, name="Docs", mission="Write the docs.", **settings):
        made = self.create("/workspaces/new/", name=name, mission=mission, **WORKSPACE_FORM | settings)
        return Workspace.objects.get(pk=made)

    def configure(self, workspace, **settings):
        self.submit(
            f"/workspaces/{workspace.id}/settings/", **{"name": workspace.name} | WORKSPACE_FORM | settings
        )
        workspace.refresh_from_db()

    def add_task(self, workspace, brief="Write a greeting.", **fields):
        return Task.objects.get(pk=self.create("/tasks/new/", workspace=workspace.id, brief=brief, **fields))

    def finished_task(self, workspace, brief="Write a greeting.", **fields):
        task = self.add_task(workspace, brief, **fields)
        work()
        return fresh(task)

    def judge(self, task, kind, follow=False, **fields):
        fields.setdefault("output_id", fresh(task).output_id)
        return self.post(f"/review/{task.id}/", follow, kind=kind, **fields)

    def undo(self, task, follow=False):
        return self.post(f"/verdicts/{task.verdicts.filter(undone_at=None).latest('seq').id}/undo/", follow)

    def teach(self, workspace, lesson):
        self.submit(f"/workspaces/{workspace.id}/memory/", lesson=lesson)
        return workspace.memory.latest("created_at")


def work():
    """Run every task that can start."""
    jobs.sweep()
    check_models()
    run_tasks()


def learn():
    distil_verdicts()


def distilled(lesson, *, same_as=0, quote=""):
    """A model's answer to the request for a lesson."""
    return json.dumps({"lesson": lesson, "quote": quote, "same_as": same_as})


def fresh(row):
    row.refresh_from_db()
    return row


def lessons_of(workspace):
    return [item.current.text for item in workspace.memory.lessons().active().order_by("created_at")]


def prompt_of(request):
    return "\n".join(message.get("content") or "" for message in request["messages"])


def text_of(response):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", response.getvalue().decode())).split())


def in_background(action):
    def run():
        try:
            return action()
        finally:
            connection.close()

    pool = ThreadPoolExecutor(1)
    future = pool.submit(run)
    pool.shutdown(wait=False)
    return future


def at_once(*actions):
    start = threading.Barrier(len(actions))
    futures = [in_background(lambda action=action: (start.wait(), action())[1]) for action in actions]
    return [future.result(120) for future in futures]
