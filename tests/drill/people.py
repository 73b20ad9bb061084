"""The clients of a drill. They use the REST API and the pages, and note what was acknowledged."""

import html
import itertools
import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2

from tests.drill.stand_ins import INPUT_PRICE, OUTPUT_PRICE, TOOL
from tests.drill.workload import WORKSPACES, Plan
from tests.product import PASSWORD, Visitor, unwrapped
from tests.services import eventually

PAUSE = 0.2
PATIENCE_SECONDS = 10
SHUN_SECONDS = 30
RUNS_AT_ONCE = 4


class People:
    def __init__(self, deployment, workload, desk):
        self._deployment, self._workload, self._desk = deployment, workload, desk
        self._urls, self._silent_at = itertools.cycle(deployment.urls), dict.fromkeys(deployment.urls, 0)
        self._submitters, self._reviewers = ThreadPoolExecutor(3), ThreadPoolExecutor(3)
        self._watcher, self._idle_submitters = ThreadPoolExecutor(1), ThreadPoolExecutor(len(WORKSPACES))
        self._leaving, self._futures, self._seen = threading.Event(), [], set()
        # Ids by name; for verdicts, a list of (id, kind).
        self.tasks, self.requests, self.verdicts = {}, {}, {}
        # The jobs whose tool call the product asked about, since it had been cut off, and those left undone.
        self.asked_about, self.declined = Counter(), set()
        self.replanned, self.retried = 0, []
        # Each (status, text) that the API gave in place of an answer.
        self.refusals = Counter()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._leaving.set()
        for pool in (self._watcher, self._submitters, self._idle_submitters, self._reviewers):
            pool.shutdown(cancel_futures=True)

    def set_up(self, tools_url):
        printed = [self._deployment.running[role].printed for role in self._deployment.web_roles]
        self.admin = admin = Visitor(self._deployment.urls[0])
        # Each start replaces the link.
        links = re.findall(r"/setup/\S+/", "".join(printed))
        link = next(link for link in links if admin.http.get(link).status_code == 200)
        admin.submit(link, username="ada", password=PASSWORD, again=PASSWORD)
        token = self._deployment.installation.run("token", "create", "--supervisor").stdout.strip()
        self._api = Visitor("").http
        self._api.headers["Authorization"], self._api.timeout = f"Bearer {token}", PATIENCE_SECONDS
        model = re.search(r"/settings/models/\w{11}/", admin.read("/settings/models/"))[0]
        admin.submit(model, input_price=INPUT_PRICE, output_price=OUTPUT_PRICE)
        # Never reached, but every call then reserves its cost under one lock.
        admin.submit("/settings/budgets/", token_limit=10**12)
        tabs = [
            f"/workspaces/{admin.create_workspace(name, 'Do jobs.', runs_at_once=RUNS_AT_ONCE)}/tools/"
            for name in WORKSPACES
        ]
        for tab in tabs:
            admin.submit(f"{tab}servers/new/", name="desk", url=tools_url, timeout_seconds=600)
        for tab in tabs:
            admin.wait_for(tab, TOOL)
            admin.submit(f"{tab}modes/", tool=TOOL, mode="allow")
        admin.http.timeout = PATIENCE_SECONDS
        self._futures.append(self._watcher.submit(self._watch))

    def submit(self, work, at_once=False):
        pool = self._idle_submitters if at_once else self._submitters
        for each in work:
            send = self._submit_plan if isinstance(each, Plan) else self._submit_job
            self._futures.append(pool.submit(send, each))

    def read_page(self, path):
        return eventually(lambda: self._on_a_page(self.admin.http.get, path))

    def check_well(self):
        """Raises whatever has stopped one of them."""
        for future in [future for future in self._futures if future.done()]:
            self._futures.remove(future)
            future.result()

    def has_finished(self, job):
        return len(self.verdicts.get(job.name, ())) == len(job.verdicts)

    def _submit_job(self, job):
        body = {
            "workspace": job.workspace,
            "brief": job.brief,
            "priority": "urgent" if job.is_urgent else "normal",
        }
        self.tasks[job.name] = self._call("/tasks", body, key=job.name)["id"]

    def _submit_plan(self, plan):
        body = {"brief": plan.brief, "planning": "always"}
        self.requests[plan.name] = self._call("/requests", body, key=plan.name)["id"]

    def _watch(self):
        took = 0
        # On a slow machine, looking must not take the time that the work needs.
        while not self._leaving.wait(min(PAUSE + 3 * took, 3)):
            started = time.monotonic()
            for task in self._call("/tasks?state=in_review&limit=200")["items"]:
                self._once(self._review, task["id"], task["updatedAt"])
            for request in self._call("/requests?state=proposed,answered")["items"]:
                self._decide_on(self._call(f"/requests/{request['id']}"))
            stuck = self._call("/tasks?state=waiting,failed&limit=200")["items"]
            for task in stuck:
                if task["state"] == "failed":
                    self._retry(task)
            if any("permission" in (task["stateNote"] or "") for task in stuck):
                self._answer_permissions()
            took = time.monotonic() - started

    def _once(self, do, *subject):
        if subject not in self._seen:
            self._seen.add(subject)
            self._futures.append(self._reviewers.submit(do, subject[0]))

    def _review(self, task_id):
        task = self._call(f"/tasks/{task_id}")
        job = self._workload.jobs[re.search(r"Do job (J\d+)", task["brief"])[1]]
        given = self.verdicts.setdefault(job.name, [])
        version = task["output"]["version"]
        for kind in job.verdicts[version - 1 :]:
            body = {"outputId": task["output"]["id"], "kind": kind}
            if kind in ("revise", "reject"):
                body["note"] = f"{job.remark}."
            if kind == "edit":
                body["editedOutput"] = job.edited
            given.append((self._call("/verdicts", body, key=f"{task_id} {kind}")["id"], kind))
            if kind == "revise":
                return

    def _retry(self, task):
        assert "Gave up after" in task["stateNote"], task
        self._call(f"/tasks/{task['id']}/retry", {}, key=f"{task['id']} {task['updatedAt']}")
        self.retried.append(task["title"])

    def _decide_on(self, request):
        path, state = f"/requests/{request['id']}", request["state"]
        if state == "answered":
            self._call(
                f"{path}/accept", {"answerVersion": request["answer"]["version"]}, key=f"{path} accept"
            )
        elif state == "proposed" and request["steps"]:
            self._call(f"{path}/approve-plan", {"planVersion": request["planVersion"]}, key=f"{path} approve")
        elif state == "proposed" and self._on_a_page(self.admin.post, f"{path}/replan/"):
            self.replanned += 1

    def _answer_permissions(self):
        """As the card advises: look whether the call took effect. A frozen process might yet make it."""
        cards = re.findall(
            r'id="permission-(\w+)"(.*?)</article>', self._on_a_page(self.admin.http.get, "/"), re.S
        )
        for permission, card in cards:
            name = re.search(r'"(J\d+)"', html.unescape(card))[1]
            may_yet_run = self._desk.caller_of(name) in self._deployment.ever_frozen
            decision = "deny" if self._desk.effects[name] or may_yet_run else "allow"
            if decision == "deny" and not self._desk.effects[name]:
                self.declined.add(name)
            if permission not in self._seen:
                self._seen.add(permission)
                self.asked_about[name] += 1
            self._on_a_page(self.admin.post, f"/permissions/{permission}/", **{decision: ""})

    def _on_a_page(self, send, path, **fields):
        """Empty if it did not work. The next look finds what is still to do."""
        for url in sorted(self._deployment.urls, key=self._silent_at.get):
            with suppress(httpx2.TransportError):
                response = send(url + path, **fields)
                if response.is_success:
                    return unwrapped(response.text)
                assert response.status_code == 503, f"{path}: {response.text}"
        return ""

    def _call(self, path, body=None, key=None):
        """As a careful client does: sent again, to the next web process, until it is answered."""
        method, headers = ("POST", {"Idempotency-Key": key}) if key else ("GET", {})
        while not self._leaving.is_set():
            url = self._next_url()
            try:
                response = self._api.request(method, f"{url}/api/v1{path}", json=body, headers=headers)
            except httpx2.TransportError as error:
                self.refusals[None, type(error).__name__] += 1
                self._silent_at[url] = time.monotonic()
            else:
                if response.is_success:
                    return response.json()
                assert response.status_code == 503, f"{method} {path}: {response.text}"
                self.refusals[503, response.json()["error"]["message"]] += 1
            self._leaving.wait(PAUSE)
        raise InterruptedError

    def _next_url(self):
        """As a load balancer does: in turn, but not one that has just failed to answer."""
        url = next(self._urls)
        is_shunned = time.monotonic() < self._silent_at[url] + SHUN_SECONDS
        return min(self._silent_at, key=self._silent_at.get) if is_shunned else url
