"""The client, against a real Gitea and against GitHub's schemas."""

import time

import pytest

from foundation import limits
from foundation.accounts.actors import SYSTEM
from integrations.code_hosts.client import host_of
from integrations.code_hosts.errors import BadToken, RateLimited, Rejected, Unavailable
from integrations.code_hosts.keywords import text_for_host
from integrations.code_hosts.locations import locate
from tasks.code.models import Repository
from tasks.code.services import connect_repository
from tasks.models import Output
from tests.gitea import PAGE, Project
from tests.github import NAME, Refusal


def client(workspace, url, host, token):
    return host_of(connect_repository(workspace, url, by=SYSTEM, host=host, token=token))


@pytest.mark.parametrize(
    ("host", "url", "api"),
    [
        ("github", "https://github.com/Acme/shop.js.git", "https://api.github.com"),
        ("github", "https://www.github.com/Acme/shop.js/", "https://api.github.com"),
        ("github", "https://acme.ghe.com/Acme/shop.js", "https://api.acme.ghe.com"),
        ("github", "https://git.example.com:8443/Acme/shop.js", "https://git.example.com:8443/api/v3"),
        ("gitea", "http://example.com:3000/code/Acme/shop.js.git", "http://example.com:3000/code/api/v1"),
    ],
)
def test_the_api_is_found_from_the_clone_address(host, url, api):
    location = locate(Repository(host=host, url=url))
    assert (location.api, location.name) == (api, "Acme/shop.js")


@pytest.mark.slow
def test_a_pull_request_is_opened_found_and_read_on_gitea(workspace, gitea):
    project = gitea.new_project({"a.py": "one\ntwo\n"})
    host = client(workspace, project.url, "gitea", gitea.bot.token)
    commit = project.commit({"a.py": "one\n2\n"}, "agentrq/fix", start="main")
    assert host.find_pull_request("agentrq/fix") is None
    opened = host.open_pull_request("agentrq/fix", "main", "Fix", "Closes #9")
    assert (opened.commit, opened.is_ours, opened.author, host.account) == (commit, True, "bot", "bot")

    project.review(opened.number, "", [("a.py", 2, "Why?"), ("a.py", -2, "Keep.")], by=gitea.writer)
    project.review(opened.number, "Unsent", [("a.py", 1, "Unsent")], "PENDING", by=gitea.bot)
    for number in range(PAGE + 1):
        project.review(opened.number, f"Review {number}", by=gitea.stranger)
        project.comment(opened.number, f"Comment {number}")
    assert len(host.reviews(opened.number)) == PAGE + 3
    assert [each.text for each in host.comments(opened.number)] == [f"Comment {n}" for n in range(PAGE + 1)]
    lines = [
        (each.author, each.side, each.last_line, each.text) for each in host.line_comments(opened.number)
    ]
    assert lines == [("writer", "new", 2, "Why?"), ("writer", "old", 2, "Keep.")]
    assert list(map(host.can_write, ["owner", "writer", "stranger", "nobody"])) == [True, True, False, False]

    project.merge(opened.number)
    project.call("DELETE", "/branches/agentrq/fix")
    assert host.find_pull_request("agentrq/fix").is_merged
    assert host.pull_request(opened.number).merged_by == "owner"


@pytest.mark.slow
def test_a_team_that_only_reads_may_not_write_on_gitea(workspace, gitea):
    gitea.call("POST", "/orgs", {"username": "acme"})
    gitea.call("POST", "/orgs/acme/repos", {"name": "shop"})
    for name, right, members in [("readers", "read", ["stranger"]), ("coders", "write", ["bot", "writer"])]:
        units = {"repo.code": right, "repo.pulls": right}
        team = {"name": name, "permission": right, "units_map": units, "includes_all_repositories": True}
        team_id = gitea.call("POST", "/orgs/acme/teams", team)["id"]
        for member in members:
            gitea.call("PUT", f"/teams/{team_id}/members/{member}")
    project = Project(gitea, "acme/shop")
    host = client(workspace, project.url, "gitea", gitea.bot.token)
    assert host.can_write("writer")
    with pytest.raises(Rejected, match="Make the token's account an admin"):
        host.can_write("stranger")
    project.call("PUT", "/collaborators/bot", {"permission": "admin"})
    assert list(map(host.can_write, ["owner", "stranger"])) == [True, False]


def test_a_pull_request_is_opened_found_and_read_on_github(workspace, github):
    host = client(workspace, github.url, "github", github.token)
    github.open_pull_request("Theirs", "agentrq/theirs", {"b.py": "x\n"}, is_fork=True)
    github.repo.git("branch", "agentrq/fix")
    number = host.open_pull_request("agentrq/fix", "main", "Fix", "").number
    github.push_to(number, {"a.py": "one\ntwo\n"})
    assert [head.is_ours for head in host.open_pull_requests()] == [False, True]
    assert host.find_pull_request("agentrq/theirs") is None

    lines = {"path": "a.py", "start_line": 1, "start_side": "RIGHT", "line": 2}
    github.review(number, "No.", [lines | {"body": "Why?"}], "CHANGES_REQUESTED", by="writer")
    github.review(number, "", [lines | {"body": "Unsent"}], "PENDING", by="bot")
    [line] = host.line_comments(number)
    assert (line.author, line.path, line.first_line, line.last_line) == ("writer", "a.py", 1, 2)
    assert [each.state for each in host.reviews(number)] == ["changes_requested", "pending"]
    assert list(map(host.can_write, ["owner", "writer", "stranger"])) == [True, True, False]

    github.merge(number)
    assert host.find_pull_request("agentrq/fix").is_merged
    assert host.pull_request(number).merged_by == "owner"


def test_each_page_is_asked_for_conditionally_and_the_pages_are_bounded(workspace, github, monkeypatch):
    numbers = [github.open_issue("Fix", labels=["agent"]) for _ in range(12)]
    for _ in range(2):
        assert client(workspace, github.url, "github", github.token).open_issues("agent") == numbers
    assert [call.status for call in github.calls] == [200] * 3 + [304] * 3

    monkeypatch.setattr(limits, "HOST_PAGES", 2)
    host = client(workspace, github.url, "github", github.token)
    assert host.open_issues("agent") == numbers[2:]
    for _ in numbers:
        github.comment(1, "Me too.")
    with pytest.raises(Rejected, match="more than 2 pages"):
        host.comments(1)
    monkeypatch.setattr(limits, "HOST_ANSWER_BYTES", 100)
    with pytest.raises(Unavailable, match="larger than"):
        host.issue(1)


def test_the_token_stays_with_its_host(workspace, github, receiver):
    host = client(workspace, github.url, "github", github.token)
    github.open_issue("Fix", labels=["agent"])
    github.next_answers.append(Refusal(301, location=f"/api/v3/repos/{NAME}/issues/1"))
    assert host.issue(7).title == "Fix"

    github.link_origin = receiver.url
    assert [github.comment(1, "Me too.")["id"] for _ in range(6)] == [each.id for each in host.comments(1)]

    github.next_answers.append(Refusal(307, location=receiver.url))
    with pytest.raises(Rejected, match="where the token is not sent"):
        host.open_pull_request("agentrq/fix", "main", "Fix", "")
    assert receiver.posts == []

    github.next_answers.append(Refusal(422, f"What is {github.token}?"))
    with pytest.raises(Rejected, match=r"answered 422: What is \[token\]\?"):
        host.issue(1)

    github.calls.clear()
    Repository.objects.update(may_be_private=False)
    with pytest.raises(Unavailable, match="private address"):
        host_of(Repository.objects.get()).issue(1)
    assert github.calls == []


@pytest.mark.parametrize(
    ("written", "posted"),
    [
        ("cc @ada, _@bob_ and (@acme/all)", "cc @~ada, _@~bob_ and (@~acme/all)"),
        ("Fixed: a/b#2, resolves GH-3, closes #1", "Fixed: issue a/b#2, resolves issue GH-3, closes #1"),
        ("**Closes** https://x.org/a/b/issues/4", "**Closes** issue https://x.org/a/b/issues/4"),
        ("- One\n    - @ada", "- One\n    - @~ada"),
        ("a@b.org, `@cache`, https://x.org/@ada, see #2, prefixes #3", None),
        ("So:\n\n```suggestion\n@cache\n```\n\n    @cache  # fixes #2", None),
    ],
)
def test_a_workers_text_calls_nobody_and_closes_nothing_unasked(written, posted):
    assert text_for_host(Output(text=written), ["#1"]).replace("\u200b", "~") == (posted or written)


def test_failures_are_told_apart(workspace, github):
    host = client(workspace, github.url, "github", github.token)
    spent = {"x_ratelimit_remaining": 0, "x_ratelimit_reset": int(time.time()) + 900}
    for refusal, seconds in [
        (Refusal(403, "API rate limit exceeded", **spent), 900),
        (Refusal(403, "You have exceeded a secondary rate limit", retry_after=300), 300),
        (Refusal(403, "You have exceeded a secondary rate limit"), 60),
        (Refusal(429, retry_after=10**9), 3600),
        (Refusal(429, retry_after="soon"), 60),
    ]:
        github.next_answers.append(refusal)
        with pytest.raises(RateLimited) as raised:
            host.issue(1)
        assert seconds - 50 < raised.value.seconds <= seconds + 1
    for status, kind in [(401, BadToken), (403, Rejected), (503, Unavailable), (200, Unavailable)]:
        github.next_answers.append(Refusal(status))
        with pytest.raises(kind):
            host.issue(1)
