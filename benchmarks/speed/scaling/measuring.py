"""Measures every case in one installation, and writes the timings to its folder."""

import base64
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import asdict
from datetime import timedelta
from functools import partial
from typing import Any
from unittest.mock import patch

from celery import Celery
from django.conf import settings
from django.test import Client
from django.utils import timezone

from agentrq import jobs
from agentrq.api.gateway import api
from agentrq.cli import collect_garbage_seldom, freeze_loaded_objects
from agentrq.mcp.toolboxes import supervisor_tools
from benchmarks.speed.scaling import cases, furniture
from benchmarks.speed.scaling.timing import Stopwatch
from foundation.accounts.actors import COMMAND_LINE
from foundation.accounts.models import User
from integrations.destinations.webhooks import prune_log
from reviews.models import Verdict
from reviews.services import undo_verdict
from supervision.reports import read_reports
from tasks.queue import ready_workspaces
from tests.routes import every_route
from workspaces.tokens.services import create_token, token_with
from workspaces.tokens.sessions import Agent

Case = tuple[str, Callable[[], object]]
SAMPLES = 21
_ROUTES = {each.name: str(each.pattern) for each in every_route()}
# Where a route's argument is not the usual one of its name.
_OWN_IDS = {
    ("event_text", "seq"): "note_seq",
    ("review", "task_id"): "waiting_id",
    ("replay_task", "task_id"): "replayed_id",
    ("subscription", "subscription_id"): "subscribed",
}
_CURSOR = re.compile(r'data-cursor="([^"]*)"\s+data-place="([^"]*)"')


def run(only: str, mode: str = "") -> None:
    """No worker runs, so that each run finds the history as the last one left it."""
    settings.ALLOWED_HOSTS.append("testserver")
    collect_garbage_seldom()
    freeze_loaded_objects()
    with patch.object(Celery, "send_task"):
        visit, timings, faults = Visit(), {}, []
        watch = Stopwatch(explains=mode == "explain")
        for name, action in visit.cases(re.compile(only)):
            try:
                timings[name] = timing = watch.time(action, 1 if mode else SAMPLES)
            except Exception as error:  # The other cases are still worth their figures.
                faults.append(f"{name} failed: {error!r}")
                continue
            if mode:
                print(f"{1000 * timing.cpu:6.0f} ms of CPU, {timing.queries:3} queries: {name}", flush=True)
    faults += [] if only else [f"cases.py does not know {name}" for name in visit.unknown()]
    found = {"timings": {name: asdict(each) for name, each in timings.items()}, "faults": faults}
    (settings.DATA_DIR / "timings.json").write_text(json.dumps(found))


class Visit:
    def __init__(self) -> None:
        long_ago = int((timezone.now() - timedelta(days=330)).timestamp())
        self.ids = furniture.ids() | {
            "note_seq": "5",
            "subscribed": "Subscribed0",
            "month_ago": str((timezone.now() - timedelta(days=30)).date()),
            "cursor": base64.urlsafe_b64encode(f"{long_ago}000000 z".encode()).decode().rstrip("="),
        }
        self.admin, self.reviewer = _logged_in("ada"), _logged_in("rae")
        secret = create_token("Benchmark", None, by=COMMAND_LINE)
        self.rest, self.agent = (
            Client(headers={"Authorization": f"Bearer {secret}"}),
            Agent(token_with(secret)),
        )

    def cases(self, only: re.Pattern[str]) -> Iterator[Case]:
        yield from self._pages(only)
        for name, action in (*self._lists(), *_jobs()):
            if only.search(name):
                yield name, action
        for kind, note in (("approve", ""), ("revise", "Say which plan the customer has.")):
            if only.search(name := f"verdict {kind}"):
                yield from self._verdicts(name, kind, note)

    def unknown(self) -> list[str]:
        posted = cases.POSTED_ONLY.split()
        routes = set(_ROUTES) - {*cases.PAGES, *posted, *cases.LEFT_OUT.split()}
        routes |= {name for name in posted if self.admin.get(self._path(name)).status_code != 405}
        paths = api.get_openapi_schema(path_prefix="")["paths"]
        is_list = lambda path: '"cursor"' in json.dumps(paths[path].get("get", {}).get("parameters"))  # noqa: E731
        known = {re.sub(r"{\w+}", "", path) for path in cases.REST_LISTS}
        lists = {path for path in filter(is_list, paths) if re.sub(r"{\w+}", "", path) not in known}
        return sorted(
            routes
            | lists
            | {name for name in supervisor_tools.tools if name[:4] == "list"} - set(cases.TOOLS)
        )

    def _path(self, route: str) -> str:
        def value(match: re.Match[str]) -> str:
            name = _OWN_IDS.get((route, match[2]), "seq" if match[1] == "seq" else match[2])
            return self.ids.get(name, furniture.ONE)

        return "/" + re.sub(r"<(\w+):(\w+)>", value, _ROUTES[route])

    def _pages(self, only: re.Pattern[str]) -> Iterator[Case]:
        for route, queries in cases.PAGES.items():
            for query in queries:
                if only.search(name := f"page {route} {query}".strip()):
                    path = f"{self._path(route)}?{query.format(**self.ids)}"
                    pages: list[Any] = []
                    yield name, lambda path=path, pages=pages: pages.append(_get(self.admin, path))
                    if pages and query == queries[0] and (live := _CURSOR.search(pages[-1].text)):
                        yield from self._polls(route, path, *live.groups())
        for path in cases.LIMITED_PAGES:
            if only.search(name := f"page {path} for a limited reviewer"):
                yield name, partial(_get, self.reviewer, path)

    def _polls(self, route: str, path: str, cursor: str, place: str) -> Iterator[Case]:
        # These lead on to another page, which is polled under its own name.
        if route in ("next_review", "spot_check", "task_budget"):
            return
        for news, seen, status in (("without", cursor, 204), ("with", "stale", 200)):
            headers = {"HX-Request": "true", "X-Live-Cursor": seen, "X-Live-Place": place}
            yield f"poll {route} {news} news", partial(_get, self.admin, path, status, headers)

    def _lists(self) -> Iterator[Case]:
        for path, queries in cases.REST_LISTS.items():
            for query in queries:
                address = f"/api/v1{path}?{query}".format(**self.ids)
                yield f"rest {path} {query}".strip(), partial(_get, self.rest, address)
        for tool, calls in cases.TOOLS.items():
            for call in calls:
                given = {k: v.format(**self.ids) if isinstance(v, str) else v for k, v in call.items()}
                shown = " ".join(f"{k}={v}" for k, v in call.items() if k != "workspaceId")
                yield f"tool {tool} {shown}".strip(), partial(self._call, tool, given)

    def _call(self, tool: str, arguments: dict[str, object]) -> str:
        return json.dumps(supervisor_tools.tools[tool].call(self.agent, arguments).as_json())

    def _verdicts(self, name: str, kind: str, note: str) -> Iterator[Case]:
        """In the largest workspace. They are undone afterwards."""
        started, queue = timezone.now(), f"?workspace={self.ids['workspace_id']}"
        page = _get(self.admin, f"/review/{queue}")

        def judge() -> None:
            nonlocal page
            path, output_id = (
                page.request["PATH_INFO"],
                re.search(r'name="output_id" value="(\w+)"', page.text)[1],
            )
            page = self.admin.post(
                path + queue, {"output_id": output_id, "kind": kind, "note": note}, follow=True
            )
            if page.status_code != 200 or page.request["PATH_INFO"] == path:
                raise RuntimeError(f"The verdict on {path} did not lead to another output.")

        yield name, judge
        for verdict in Verdict.objects.filter(created_at__gte=started):
            undo_verdict(verdict, by=COMMAND_LINE)
        while read_reports():
            pass


def _jobs() -> Iterator[Case]:
    yield "job sweep", jobs.sweep
    yield "job find the next task", lambda: list(ready_workspaces().values_list("id"))
    yield "job read reports", read_reports
    yield "job prune deliveries", prune_log


def _logged_in(username: str) -> Client:
    client = Client()
    client.force_login(User.objects.get(username=username), "django.contrib.auth.backends.ModelBackend")
    return client


def _get(client: Client, path: str, status: int = 200, headers: dict[str, str] | None = None) -> Any:
    response = client.get(path, headers=headers, follow=True)
    if response.status_code != status:
        raise RuntimeError(f"{path} answered {response.status_code}, not {status}.")
    return response
