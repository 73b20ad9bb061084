"""A stand-in for GitHub Enterprise on loopback, with one real git repository.

Each route names one of GitHub's operations, as githubkit has them from GitHub's own description. Its address,
its parameters and the schemas of its request and its answer come from there. A call that breaks them
fails the test.
"""

import hashlib
import importlib.util
import itertools
import json
import os
import re
import subprocess
import threading
import types
import typing
from collections import deque
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from pydantic import BaseModel

from foundation.diffs import files_of, lines_of
from tests.repositories import Repo

NAME = "acme/shop"
TOKEN = "ghp_OnlyForTests0123456789"
# Short, so that a few items take several pages.
PAGE = 5
_VERSION = "v2026_03_10"
_ROUTES = {}


class Refusal(Exception):
    """Raise it in a route, or put it in `GitHub.next_answers`."""

    def __init__(self, status, message="", **headers):
        self.status, self.body = status, {"message": message, "status": str(status)}
        self.headers = {name.replace("_", "-"): str(value) for name, value in headers.items()}


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    status: int
    authorization: str


def route(operation):
    """Answer an operation such as "pulls.get", given the path's numbers and names, the query and the body.

    An answer needs only the fields that matter: whatever else its schema requires is filled in.
    """
    return lambda answer: _ROUTES.setdefault(operation, answer)


class GitHub(ThreadingHTTPServer):
    """We are "bot". "owner" and "writer" may write too, and anybody else may only read."""

    def __init__(self, folder, files):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = self.link_origin = f"http://127.0.0.1:{self.server_port}"
        self.url, self.token = f"{self.origin}/{NAME}.git", TOKEN
        self.root, self.repo = folder, Repo(folder / f"{NAME}.git", files)
        self.repo.git("config", "http.receivepack", "true")
        self.issues, self.pulls, self.comments, self.reviews, self.line_comments = {}, {}, [], [], []
        self.calls, self.faults = [], []
        # Refusals for the next calls, where None lets one through; and operations whose next answer is lost.
        self.next_answers, self.loses = deque(), set()
        self.permissions = {"owner": "admin", "writer": "write", "bot": "write"}
        self._ids = itertools.count(1000)

    def open_issue(self, title, body="", labels=(), *, by="owner"):
        number = len(self.issues) + 1
        self.issues[number] = {
            **self._written(by, body, f"issues/{number}"),
            "number": number,
            "title": title,
            "state": "open",
            "labels": [{"name": name} for name in labels],
        }
        return number

    def open_pull_request(self, title, branch, files, body="", *, by="writer", draft=False, is_fork=False):
        """Without `files`, the branch is there already."""
        number = self.open_issue(title, body, by=by)
        self.issues[number] |= {"html_url": f"{self.origin}/{NAME}/pull/{number}", "pull_request": {}}
        self.pulls[number] = {"branch": branch, "draft": draft, "is_fork": is_fork, "merged_at": None}
        if files:
            self.repo.git("branch", branch, "main")
            self.push_to(number, files)
        return number

    def push_to(self, number, files):
        self.repo.git("checkout", self.pulls[number]["branch"])
        commit = self.repo.commit(files)
        self.repo.git("checkout", "main")
        self.repo.git("update-ref", f"refs/pull/{number}/head", commit)
        return commit

    def edit(self, number, **fields):
        self.issues[number] |= fields

    def merge(self, number, *, by="owner"):
        self.repo.git("merge", "--no-ff", "--message", "Merge", self.pulls[number]["branch"])
        self.pulls[number] |= {"merged_at": _now(), "merged_by": {"login": by}}
        self.edit(number, state="closed")

    def comment(self, number, text, *, by="owner"):
        self.comments.append((number, comment := self._written(by, text, f"issues/{number}")))
        return comment

    def review(self, number, text="", comments=(), state="COMMENTED", *, by="owner", commit=None):
        """`comments` are as in GitHub's request, with path, body, line and perhaps side and start_line."""
        commit = commit or self._head_of(number)
        review = self._written(by, text, f"pull/{number}") | {"state": state, "commit_id": commit}
        review["submitted_at"] = review.pop("created_at")
        lines = [
            self._written(by, each["body"], f"pull/{number}")
            | {"side": "RIGHT", "pull_request_review_id": review["id"], "commit_id": commit}
            | {"original_line": each["line"], "original_start_line": each.get("start_line")}
            | {"diff_hunk": self._hunk_to(commit, each), **each}
            for each in comments
        ]
        self.reviews.append((number, review))
        self.line_comments += [(number, each) for each in lines]
        return review

    def pull(self, number):
        pull, issue = self.pulls[number], self.issues[number]
        return {name: value for name, value in issue.items() if name != "pull_request"} | {
            "draft": pull["draft"],
            "merged_at": pull["merged_at"],
            "head": {
                "ref": pull["branch"],
                "sha": self._head_of(number),
                "repo": {"id": 1 + pull["is_fork"]},
            },
            "base": {"ref": "main", "repo": {"id": 1}},
            "updated_at": max(
                [issue["created_at"]]
                + [each["created_at"] for on, each in self.comments if on == number]
                + [each["submitted_at"] for on, each in self.reviews if on == number]
            ),
        }

    def _head_of(self, number):
        return (self.repo.folder / ".git/refs/heads" / self.pulls[number]["branch"]).read_text().strip()

    def _written(self, by, body, page):
        number = next(self._ids)
        url = f"{self.origin}/{NAME}/{page}" + f"#{number}" * (int(page.split("/")[1]) in self.issues)
        return {"id": number, "user": {"login": by}, "body": body, "html_url": url, "created_at": _now()}

    def _hunk_to(self, commit, comment):
        diff = self.repo.diff(self.repo.git("merge-base", "main", commit), commit)
        lines = [
            line for file in files_of(diff) if file.path == comment["path"] for line in lines_of(diff, file)
        ]
        numbers = [line.old if comment.get("side") == "LEFT" else line.new for line in lines]
        if not set(range(comment.get("start_line", comment["line"]), comment["line"] + 1)) <= set(numbers):
            raise Refusal(422, "Line could not be resolved")
        shown = lines[: numbers.index(comment["line"]) + 1]
        return "\n".join(
            [f"@@ -{lines[0].old or 0} +{lines[0].new or 0} @@", *(x.sign + x.text for x in shown)]
        )


@route("users.get_authenticated")
def _account(github):
    return {"login": "bot"}


@route("repos.get_collaborator_permission_level")
def _permission(github, username):
    return {"permission": github.permissions.get(username, "read")}


@route("issues.list_for_repo")
def _issues(github, state="open", labels=None):
    return [
        issue
        for issue in reversed(github.issues.values())
        if state in ("all", issue["state"]) and (not labels or {"name": labels} in issue["labels"])
    ]


@route("issues.get")
def _issue(github, issue_number):
    return github.issues[issue_number]


@route("issues.list_comments")
def _comments(github, issue_number):
    return [each for number, each in github.comments if number == issue_number]


@route("pulls.list")
def _pulls(github, state="open", head=None, sort=None, direction=None):
    return [
        pull
        for pull in map(github.pull, reversed(github.pulls))
        if state in ("all", pull["state"]) and head in (None, f"acme:{pull['head']['ref']}")
    ]


@route("pulls.get")
def _pull(github, pull_number):
    return github.pull(pull_number) | {"merged_by": github.pulls[pull_number].get("merged_by")}


@route("pulls.create")
def _open_pull(github, title, head, base, body=""):
    if head not in github.repo.git("branch", "--format=%(refname:short)").split():
        raise Refusal(422, "Validation Failed")
    if _pulls(github, head=f"acme:{head}"):
        raise Refusal(422, f"A pull request already exists for acme:{head}.")
    return github.pull(github.open_pull_request(title, head, None, body, by="bot"))


@route("pulls.list_reviews")
def _reviews(github, pull_number):
    return [each for number, each in github.reviews if number == pull_number]


@route("pulls.create_review")
def _add_review(github, pull_number, commit_id, body, event, comments=()):
    if len(body) > 65_536:
        raise Refusal(422, "Body is too long (maximum is 65536 characters)")
    if any(
        each["state"] == "PENDING" and each["user"]["login"] == "bot"
        for each in _reviews(github, pull_number)
    ):
        raise Refusal(422, "User can only have one pending review per pull request")
    state = {"COMMENT": "COMMENTED", "APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED"}[event]
    return github.review(pull_number, body, comments, state, by="bot", commit=commit_id)


@route("pulls.list_review_comments")
def _line_comments(github, pull_number):
    return [each for number, each in github.line_comments if number == pull_number]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        github, url = self.server, urlsplit(self.path)
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not url.path.startswith("/api/v3/"):
            return self._serve_git(url, content)
        path, authorization = url.path.removeprefix("/api/v3"), self.headers.get("Authorization", "")
        try:
            if github.next_answers and (refusal := github.next_answers.popleft()):
                raise refusal
            if authorization != f"Bearer {github.token}":
                raise Refusal(401, "Bad credentials")
            status, headers, body = self._answer(path, dict(parse_qsl(url.query)), content)
        except Refusal as refusal:
            status, headers, body = (
                refusal.status,
                refusal.headers,
                _filled(_model("BasicError"), refusal.body),
            )
        except Exception as fault:
            github.faults.append(fault)
            status, headers, body = 500, {}, {}
        content = json.dumps(body).encode()
        if status == 200 and self.command == "GET":
            headers["ETag"] = f'W/"{hashlib.sha256(content).hexdigest()}"'
            if headers["ETag"] == self.headers["If-None-Match"]:
                status, headers, content = 304, {}, b""
        github.calls.append(Call(self.command, path, status, authorization))
        return self._send(status, {"Content-Type": "application/json", **headers}, content)

    do_POST = do_DELETE = do_PATCH = do_PUT = do_GET  # noqa: N815

    def _answer(self, path, query, content):
        assert self.headers["User-Agent"]
        known = [(name, each) for name in _ROUTES if (each := _operation(name)).method == self.command]
        [(name, operation, match)] = [(*each, m) for each in known if (m := re.fullmatch(each[1].path, path))]
        for key, value in query.items():
            assert "Literal" not in operation.query[key] or f'"{value}"' in operation.query[key], (key, value)
        given = {key: int(value) if value.isdecimal() else value for key, value in match.groupdict().items()}
        if operation.request:
            given |= (body := json.loads(content))
            parsed = _model(operation.request).model_validate(body, strict=True)
            assert parsed.model_dump(by_alias=True, exclude_unset=True) == body
        given |= {key: value for key, value in query.items() if key not in ("page", "per_page")}
        try:
            answer, headers = _ROUTES[name](self.server, **given), {}
        except KeyError:
            raise Refusal(404, "Not Found") from None
        if name in self.server.loses:
            self.server.loses.remove(name)
            raise Refusal(502, "Bad Gateway")
        model = _model(operation.answer)
        if not isinstance(answer, list):
            return 201 if "create" in name else 200, headers, _checked(model, answer)
        page = int(query.get("page", 1))
        if len(answer) > page * PAGE:
            link = f"{self.server.link_origin}/api/v3{path}?{urlencode(query | {'page': page + 1})}"
            headers["Link"] = f'<{link}>; rel="next"'
        return 200, headers, [_checked(model, each) for each in answer[(page - 1) * PAGE : page * PAGE]]

    def _serve_git(self, url, content):
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        done = subprocess.run(["git", "http-backend"], input=content, env=variables, capture_output=True)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self._send(int(headers.pop("Status", "200")[:3]), headers, body)

    def _send(self, status, headers, content):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@contextmanager
def running_github(folder, files=None):
    with GitHub(folder, files or {"README.md": "# Shop\n"}) as github:
        threading.Thread(target=github.serve_forever, args=[0.01], daemon=True).start()
        yield github
        github.shutdown()
    assert not github.faults


@cache
def _operation(name):
    """Read an operation from githubkit's source, which is generated, and is slow to import."""
    group, function = name.split(".")
    package = Path(importlib.util.find_spec("githubkit_schemas").submodule_search_locations[0])
    methods = re.split(r"\n    (?:async )?def ", (package / _VERSION / "rest" / f"{group}.py").read_text())
    source = next(each for each in methods if each.startswith(f"{function}(") and " url = " in each)
    path = re.search(r' url = \(?\s*f?"(.*)"', source)[1].replace("{owner}/{repo}", NAME)
    request = re.search(r"type_validate_python\(\s*(\w+)", source)
    return types.SimpleNamespace(
        method=re.search(r'\.request\(\s*"(\w+)"', source)[1],
        path=re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", path),
        query=dict(re.findall(r"(\w+): Missing\[(.*?)\] = UNSET", source, re.DOTALL)),
        request=request and request[1],
        answer=re.search(r"response_model=(?:\w+\[)?(\w+)", source)[1],
    )


def _model(name):
    return getattr(importlib.import_module(f"githubkit_schemas.{_VERSION}.models"), name)


def _checked(model, given):
    model.model_validate_json(json.dumps(answer := _filled(model, given)).replace("\\ud", "ud"), strict=True)
    return answer


def _filled(kind, given=...):
    """Complete a value of a schema's type. A field that the schema lacks is an error."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        if given is ... and type(None) in parts:
            return None
        return _filled(
            next((each for each in parts if _is_object(each)), parts[-1]) if given is not ... else parts[0],
            given,
        )
    if origin is typing.Annotated:
        return _filled(parts[0], given)
    if given is ... and not _is_object(kind):
        plain = {str: "x", int: 1, float: 1.0, bool: False, datetime: "2025-01-01T00:00:00Z", list: []}
        return parts[0] if origin is typing.Literal else plain[origin or kind]
    if isinstance(given, list) and origin is list:
        return [_filled(parts[0], each) for each in given]
    if not (_is_object(kind) and (given is ... or isinstance(given, dict))):
        return given
    fields = {field.alias or name: field for name, field in kind.model_fields.items()}
    given = {name: ... for name, field in fields.items() if field.is_required()} | (
        {} if given is ... else given
    )
    return {name: _filled(fields[name].annotation, value) for name, value in given.items()}


def _is_object(kind):
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def _now():
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
