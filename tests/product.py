"""Runs the real `agentrq` command, and talks to it over HTTP as a browser without scripts would."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx2

from tests.forking import Fork
from tests.services import eventually

AGENTRQ = str(Path(sys.executable).with_name("agentrq"))
# Starts a new interpreter. `AGENTRQ` alone is forked with its libraries imported, which is far quicker.
FROM_COLD = (sys.executable, AGENTRQ)
PASSWORD = "correct-horse-battery"


class Process:
    def __init__(self, command, environment, folder):
        self.log = folder / f"{len(list(folder.glob('*.log')))}.log"
        with self.log.open("w") as log:
            if command[0] == AGENTRQ:
                self.popen = Fork(command, environment, folder, (os.devnull, self.log, self.log))
                return
            self.popen = subprocess.Popen(
                command, env=environment, cwd=folder, stdout=log, stderr=log, start_new_session=True
            )

    @property
    def printed(self):
        return self.log.read_text()

    def wait_for(self, pattern):
        def found():
            assert self.popen.poll() is None, self.printed
            return re.search(pattern, self.printed)

        return eventually(found)[0]

    def interrupt(self):
        """As Ctrl-C does."""
        os.killpg(self.popen.pid, signal.SIGINT)
        return self.popen.wait(60)

    def kill(self):
        if self.popen.poll() is None:
            os.killpg(self.popen.pid, signal.SIGKILL)
        self.popen.wait()


def _run_forked(command, environment, folder, stdin):
    with tempfile.TemporaryDirectory() as scratch:
        streams = [Path(scratch, name) for name in ("in", "out", "error")]
        for path, text in zip(streams, (stdin, "", ""), strict=True):
            path.write_text(text)
        process = Fork(command, environment, folder, streams)
        try:
            status = process.wait(120)
        finally:
            process.send_signal(signal.SIGKILL)
        return subprocess.CompletedProcess(command, status, *(path.read_text() for path in streams[1:]))


class Installation:
    """A data folder and an environment. With `REDIS_URL`, it runs as web, worker and beat."""

    def __init__(self, folder, command=(AGENTRQ,), **variables):
        self.folder, self.command, self.processes = folder, list(command), []
        own = ("AGENTRQ_", "DJANGO_", "PYTEST_")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(own)}
        defaults = {"AGENTRQ_DATA_DIR": str(folder / "data"), "AGENTRQ_EMBEDDING_MODEL": "off"}
        self.environment = inherited | defaults | variables
        self.url, self.admin = "", None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()
        print(*(process.printed for process in self.processes), sep="\n")

    def spawn(self, *arguments):
        self.processes.append(Process([*self.command, *arguments], self.environment, self.folder))
        return self.processes[-1]

    def run(self, *arguments, stdin=""):
        command = [*self.command, *arguments]
        if command[0] == AGENTRQ:
            return _run_forked(command, self.environment, self.folder, stdin)
        options = {"env": self.environment, "cwd": self.folder, "capture_output": True, "text": True}
        return subprocess.run(command, input=stdin, timeout=120, **options)

    def start(self):
        """A restart keeps the address."""
        port = self.url.rpartition(":")[2] or "0"
        if "REDIS_URL" in self.environment:
            self.web, self.worker, _ = (
                self.spawn("web", "--port", port),
                self.spawn("worker"),
                self.spawn("beat"),
            )
            self.worker.wait_for("worker is running")
        else:
            self.web = self.worker = self.spawn("--port", port)
        self.url = self.web.wait_for(r"http://127\.0\.0\.1:\d+")
        return self

    def kill(self):
        for process in self.processes:
            process.kill()

    @property
    def setup_link(self):
        return self.web.wait_for(r"http://\S+/setup/\S+/")

    def first_admin(self):
        self.admin = Visitor(self.url)
        self.admin.submit(self.setup_link, username="ada", password=PASSWORD, again=PASSWORD)
        return self.admin


def unwrapped(html):
    """The HTML with a space wherever its template wraps a line. A textarea's text stays as it is."""
    return re.sub(r"(>[^<>]*</textarea>)|\n\s* ", lambda found: found[1] or " ", html)


class Visitor:
    def __init__(self, url):
        # Without keep-alive, the same visitor can go on after a restart. Plain HTTP needs no certificates.
        limits = httpx2.Limits(max_keepalive_connections=0)
        self.http = httpx2.Client(
            base_url=url, follow_redirects=True, timeout=60, limits=limits, trust_env=False, verify=False
        )

    def read(self, path):
        response = self.http.get(path)
        assert response.status_code == 200, response.text
        is_page = response.headers["Content-Type"].startswith("text/html")
        return unwrapped(response.text) if is_page else response.text

    def post(self, path, **data):
        if "csrftoken" not in self.http.cookies:
            self.read("/login/")
        return self.http.post(path, data=data | {"csrfmiddlewaretoken": self.http.cookies["csrftoken"]})

    def submit(self, path, **data):
        response = self.post(path, **data)
        assert response.status_code == 200, response.text
        return response

    def create_workspace(self, name="Docs", mission="Write the docs.", **settings):
        defaults = {"shape_kind": "text", "runs_at_once": 1, "recall_tokens": 4000, "keeps_examples": "on"}
        created = self.submit("/workspaces/new/", name=name, mission=mission, **defaults | settings)
        return created.url.path.split("/")[2]

    def add_task(self, workspace_id, brief):
        return self.submit("/tasks/new/", workspace=workspace_id, brief=brief).url.path[-12:-1]

    def wait_for(self, path, text):
        return eventually(lambda: text in (page := self.read(path)) and page)

    def output_id(self, task_id):
        """Asks as a page's script does, since opening the review page would reserve the output."""
        path, field = f"/review/{task_id}/", re.compile(r'name="output_id" value="(\w+)"')
        return eventually(lambda: field.search(self.http.get(path, headers={"HX-Request": "true"}).text))[1]

    def judge(self, task_id, kind, **fields):
        return self.submit(f"/review/{task_id}/", output_id=self.output_id(task_id), kind=kind, **fields)
