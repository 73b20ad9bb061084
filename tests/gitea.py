"""A real Gitea on loopback, started once for each test process, with a fresh repository for each test."""

import base64
import itertools
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
import pytest
from filelock import FileLock
from platformdirs import user_cache_path

from tests.services import Server, eventually, is_listening, reserved_port

VERSION = "1.25"
# Short, so that a few items take several pages.
PAGE = 5
_PASSWORD = "only-for-tests"
_SETTINGS = """
RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://localhost:{port}/
LOCAL_ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$16
SECRET_KEY = {secret}
INTERNAL_TOKEN = {secret}
[api]
MAX_RESPONSE_ITEMS = {page}
[oauth2]
ENABLED = false
[actions]
ENABLED = false
[packages]
ENABLED = false
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[log]
LEVEL = Warn
"""


@dataclass(frozen=True)
class User:
    name: str
    token: str


class Gitea:
    """`owner` owns every repository, `bot` and `writer` may write to them, and `stranger` may only read."""

    def __init__(self, url):
        self.url = url
        self._http = httpx2.Client(base_url=f"{url}/api/v1", trust_env=False, verify=False, timeout=60)
        self._numbers = itertools.count(1)
        self.owner = User("owner", self.new_token("owner"))
        self.bot, self.writer, self.stranger = map(self.new_user, ["bot", "writer", "stranger"])

    def call(self, method, path, body=None, *, by=None):
        headers = {"Authorization": f"token {(by or self.owner).token}"}
        response = self._http.request(method, path, json=body, headers=headers)
        assert response.is_success, f"{response.status_code} {response.text}"
        return response.json() if response.content else None

    def new_user(self, name):
        account = {"username": name, "email": f"{name}@example.com", "password": _PASSWORD}
        self.call("POST", "/admin/users", account | {"must_change_password": False})
        return User(name, self.new_token(name))

    def new_token(self, name, scopes=("all",)):
        body = {"name": secrets.token_hex(8), "scopes": scopes}
        response = self._http.post(f"/users/{name}/tokens", json=body, auth=(name, _PASSWORD))
        return response.raise_for_status().json()["sha1"]

    def new_project(self, files=None):
        """Make a public repository with `files` on main."""
        name = f"shop-{next(self._numbers)}"
        self.call("POST", "/user/repos", {"name": name, "default_branch": "main"})
        project = Project(self, f"owner/{name}")
        for user in (self.bot, self.writer):
            project.call("PUT", f"/collaborators/{user.name}", {"permission": "write"})
        project.commit(files or {"README.md": "# Shop\n"})
        return project


class Project:
    """One repository. `by` is a `User`, and the owner unless given."""

    def __init__(self, gitea, name):
        self.gitea, self.name, self.url = gitea, name, f"{gitea.url}/{name}.git"

    def call(self, method, path, body=None, *, by=None):
        return self.gitea.call(method, f"/repos/{self.name}{path}", body, by=by)

    def all(self, path):
        """Every page of a list that Gitea pages."""
        paged = f"{path}{'&' if '?' in path else '?'}page="
        pages = (self.call("GET", f"{paged}{number}") for number in itertools.count(1))
        return [item for page in itertools.takewhile(bool, pages) for item in page]

    def commit(self, files, branch="main", *, start=None, by=None):
        """Write texts by path to `branch`, which is made from `start` if that is given. Return the commit."""
        changes = [
            {"operation": "upload", "path": path, "content": base64.b64encode(text.encode()).decode()}
            for path, text in files.items()
        ]
        body = {"branch": start or branch, "new_branch": branch, "files": changes, "message": "Change"}
        return self.call("POST", "/contents", body, by=by)["commit"]["sha"]

    def head_of(self, branch):
        return self.call("GET", f"/git/refs/heads/{branch}")[0]["object"]["sha"]

    def branches(self):
        return [ref["ref"].removeprefix("refs/heads/") for ref in self.call("GET", "/git/refs/heads")]

    def label(self, name):
        """The id of a label, which is made if it is new."""
        known = [each for each in self.all("/labels") if each["name"] == name]
        return (known or [self.call("POST", "/labels", {"name": name, "color": "#336699"})])[0]["id"]

    def open_issue(self, title, body="", labels=(), *, by=None):
        issue = {"title": title, "body": body, "labels": list(map(self.label, labels))}
        return self.call("POST", "/issues", issue, by=by)["number"]

    def set_labels(self, number, *labels):
        self.call("PUT", f"/issues/{number}/labels", {"labels": list(map(self.label, labels))})

    def edit(self, number, **fields):
        """Change an issue or a pull request, as with `state="closed"`."""
        self.call("PATCH", f"/issues/{number}", fields)

    def comment(self, number, text, *, by=None):
        return self.call("POST", f"/issues/{number}/comments", {"body": text}, by=by)

    def open_pull_request(self, title, branch, files, body="", *, by=None):
        self.commit(files, branch, start="main", by=by)
        pull = {"title": title, "body": body, "head": branch, "base": "main"}
        return self.call("POST", "/pulls", pull, by=by)["number"]

    def push_to(self, number, files):
        """Add a commit to a pull request, and wait until Gitea has moved its head."""
        commit = self.commit(files, self.call("GET", f"/pulls/{number}")["head"]["ref"])
        eventually(lambda: self.call("GET", f"/git/refs/pull/{number}/head")[0]["object"]["sha"] == commit)
        return commit

    def pull_requests(self, state="all"):
        return sorted(self.all(f"/pulls?state={state}"), key=lambda pull: pull["number"])

    def review(self, number, text="", comments=(), event="COMMENT", *, by=None):
        """`comments` are (path, line, text), where a negative line is on the old side."""
        lines = [
            {"path": path, "body": said, "new_position" if line > 0 else "old_position": abs(line)}
            for path, line, said in comments
        ]
        review = {"body": text, "event": event, "comments": lines}
        return self.call("POST", f"/pulls/{number}/reviews", review, by=by)

    def reviews(self, number):
        """Its reviews, each with its `comments`."""
        path = f"/pulls/{number}/reviews"
        return [
            each | {"comments": self.call("GET", f"{path}/{each['id']}/comments")} for each in self.all(path)
        ]

    def merge(self, number, style="merge"):
        eventually(lambda: self.call("GET", f"/pulls/{number}")["mergeable"])
        self.call("POST", f"/pulls/{number}/merge", {"Do": style})


@contextmanager
def running_gitea():
    program = _program()
    with reserved_port() as port, tempfile.TemporaryDirectory(prefix="agentrq-gitea-") as folder:
        settings = Path(folder, "app.ini")
        settings.write_text(_SETTINGS.format(port=port, page=PAGE, secret=secrets.token_hex(32)))
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": folder,
            "GITEA_WORK_DIR": folder,
            "GITEA_I_AM_BEING_UNSAFE_RUNNING_AS_ROOT": "true",
        }
        options = {"env": environment, "cwd": folder}
        command, url = [program, "--config", settings], f"http://127.0.0.1:{port}"
        with Server(url, [*command, "web"], lambda: is_listening(port), signal.SIGKILL, **options):
            owner = ["--username", "owner", "--password", _PASSWORD, "--email", "owner@example.com"]
            _run(*command, "admin", "user", "create", "--admin", *owner, **options)
            yield Gitea(url)


def _program():
    if found := shutil.which("gitea"):
        return found
    root = user_cache_path("agentrq-tests", ensure_exists=True)
    folder = root / f"gitea-{VERSION}"
    with FileLock(root / "gitea.lock"):
        if not (folder / "installed").exists():
            if not shutil.which("micromamba"):
                pytest.skip("gitea is not installed, nor is micromamba, which could install it")
            shutil.rmtree(folder, ignore_errors=True)
            _run("micromamba", "create", "-y", "-p", folder, "-c", "conda-forge", f"gitea={VERSION}")
            (folder / "installed").touch()
    return folder / "bin" / "gitea"


def _run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
