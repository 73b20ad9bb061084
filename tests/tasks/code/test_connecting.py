"""An admin connects a repository, and its token goes nowhere else."""

import base64
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from django.conf import settings

from foundation.accounts.actors import COMMAND_LINE
from foundation.accounts.models import AuditLine
from tasks.code.mirror import Mirror, mirrors_folder
from tasks.code.models import Repository
from tasks.code.services import clear_problem, connect_repository, report_problem, token_of
from tasks.jobs import fetch_repositories, remove_mirrors
from tests.agentrq.api.client import Caller
from tests.supervision.proposals.teams import decide, draft
from tests.tasks.code.coding import calls, change_of, code_tab, connect, replace
from tests.team import Person, fresh, prompt_of, text_of
from tests.workspaces.supervisor import call
from workspaces.needs.models import Need

TOKEN = "only-for-tests-0123456789"


class _Redirecting(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.logins.append(self.headers["Authorization"])
        self.send_response(302)
        self.send_header("Location", f"http://localhost:{self.server.server_port}/moved{self.path}")
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def redirecting():
    """A host that sends every call on to another name of its own, and notes the logins that it gets."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Redirecting) as server:
        server.logins, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_private_repository_is_connected_mended_used_and_disconnected(
    admin, reviewer, workspace, model, gitea, monkeypatch, caplog
):
    project, token, commands = gitea.new_project({"shop.py": "price = 1\n"}), gitea.bot.token, []
    project.call("PATCH", "", {"private": True})
    start = subprocess.Popen.__init__
    monkeypatch.setattr(
        subprocess.Popen,
        "__init__",
        lambda it, args, **more: commands.append(args) or start(it, args, **more),
    )

    admin.submit(code_tab(workspace), url=project.url)
    assert (commands, "Fetching" in admin.read(code_tab(workspace))) == ([], True)
    fetch_repositories()
    assert "asks for a login" in admin.read(code_tab(workspace))

    connect(admin, workspace, project.url, token=TOKEN)
    admin.submit(f"{code_tab(workspace)}fetch/")
    fetch_repositories()
    assert admin.read("/").count(f"{project.url} cannot be used The host refused ada's token") == 1
    assert project.url not in reviewer.read("/")
    assert [each["title"] for each in call("listNeeds")["needs"]] == [f"{project.url} cannot be used"]

    connect(admin, workspace, project.url.replace("://", f"://bot:{token}@"))
    page = admin.get(code_tab(workspace))
    assert f"main was at {project.head_of('main')[:10]}" in text_of(page)
    assert not Need.objects.exists()
    model.script(calls(replace("shop.py", "1", "2")), "Done.")
    change, repository = change_of(admin.finished_task(workspace)), Repository.objects.get()
    Mirror(repository).take(change)
    Mirror(repository).push(change.commit, change.branch)
    assert project.head_of(change.branch) == change.commit

    assert (repository.url, token_of(repository)) == (project.url, token)
    said = [
        page.text,
        caplog.text,
        commands,
        list(AuditLine.objects.values()),
        *map(prompt_of, model.requests),
    ]
    written = b"".join(path.read_bytes() for path in settings.DATA_DIR.rglob("*") if path.is_file())
    for secret in (token, base64.b64encode(f"bot:{token}".encode()).decode()):
        assert secret not in str(said)
        assert secret.encode() not in written

    admin.submit(f"{code_tab(workspace)}disconnect/")
    remove_mirrors()
    assert list(mirrors_folder().iterdir()) == []


def test_a_token_follows_neither_a_redirect_nor_a_new_address(admin, workspace, redirecting):
    connect(admin, workspace, f"{redirecting.url}/a.git", token=TOKEN)
    assert "redirects this address" in admin.read(code_tab(workspace))
    connect(admin, workspace, f"{redirecting.url}/b.git")
    connect(admin, workspace, f"http://localhost:{redirecting.server_port}/b.git")

    login = "Basic " + base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
    assert redirecting.logins == [login, login, None]
    assert Need.objects.get().subject_id == Repository.objects.get().id


def test_an_admin_of_one_workspace_borrows_no_rights_of_the_server_or_of_others(
    admin, workspace, origin, redirecting
):
    limited = Person("lim", "admin", workspace)
    for url in (origin.folder, f"file://{origin.folder}", "git@localhost:a.git", "ssh://localhost/a.git"):
        assert "needs an admin who has every workspace" in text_of(limited.post(code_tab(workspace), url=url))
    admin.submit(code_tab(workspace), url=f"{redirecting.url}/a.git", token=TOKEN)

    connect(limited, workspace, f"{redirecting.url}/other.git")

    assert "has a private address" in limited.read(code_tab(workspace))
    assert (redirecting.logins, token_of(Repository.objects.get())) == ([], "")


def test_a_bad_address_is_refused_and_its_password_is_not_sent_back(admin, workspace, tmp_path):
    (tmp_path / "link").symlink_to(settings.DATA_DIR)
    refusals = {
        "Write the address like": [
            "ext::true",
            "--version",
            "shop",
            "ssh://-v/a",
            f"ftp://a:{TOKEN}@localhost/a",
        ],
        "data folder": [
            settings.DATA_DIR / "repositories/x/git",
            tmp_path / "link/x",
            f"file://{settings.DATA_DIR}",
        ],
        "without a space": [f"https://a:{TOKEN}@localhost/a?b"],
    }
    for words, urls in refusals.items():
        for url in urls:
            page = admin.post(code_tab(workspace), url=url, test_command="make")
            assert (page.status_code, words in text_of(page), TOKEN in page.text) == (422, True, False), url
    assert (Repository.objects.exists(), fresh(workspace).test_command) == (False, "")

    admin.submit(code_tab(workspace), test_command="make test")
    assert (Repository.objects.exists(), fresh(workspace).test_command) == (False, "make test")


def test_a_fetch_that_works_leaves_the_hosts_problem(coder):
    report_problem(repository := coder.repository, "The token may not open pull requests.")
    Mirror(repository).fetch()
    assert Need.objects.filter(kind="repository").count() == 1

    clear_problem(repository)
    assert not Need.objects.exists()


def test_a_split_copies_the_repository_without_its_intake_and_a_merge_hands_none_on(admin, workspace):
    url = "http://localhost/acme/shop.git"
    connect_repository(workspace, url, token=TOKEN, host="gitea", issue_label="agent", by=COMMAND_LINE)
    split = draft(admin, "split", workspace, about="Letters")

    decide(admin, split, "accept")

    child = fresh(split).created
    assert (child.repository.url, token_of(child.repository), child.repository.issue_label) == (
        url,
        TOKEN,
        "",
    )
    assert Repository.objects.get(workspace=workspace).issue_label == "agent"
    other = admin.create_workspace("Other")
    merge = draft(admin, "merge", other, child)
    assert f"Other does not get {url}" in admin.read(merge.get_absolute_url())


def test_rest_and_mcp_do_the_same(workspace, origin):
    boss, path = Caller("boss"), "/workspaces/docs/repository"
    assert boss.get(path)["repository"] is None

    made = boss.post(path, url=f"https://{TOKEN}@github.com/acme/shop", issueLabel="agent")["repository"]
    assert (made["url"], made["host"], made["tokenFrom"]) == (
        "https://github.com/acme/shop",
        "github",
        "boss (supervisor)",
    )
    assert boss.refusal("POST", path, {"host": ""})[:2] == (422, "host")
    changed = boss.post(path, token="", afterApproval="pull_request")["repository"]
    assert changed == made | {"tokenFrom": None, "afterApproval": "pull_request"}
    assert boss.post(f"{path}/disconnect")["repository"] is None

    call("connectRepository", workspaceId=workspace.id, url=str(origin.folder), afterApproval="push")
    fetch_repositories()
    state = call("getRepository", workspaceId=workspace.id)["repository"]
    assert (state["fetchedCommit"], state["afterApproval"]) == (origin.git("rev-parse", "main"), "push")
    assert call("disconnectRepository", workspaceId=workspace.id) == {"workspaceId": workspace.id}
