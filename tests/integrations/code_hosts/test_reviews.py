"""Pull requests become tasks, and an approved review is posted once."""

from unittest import mock

import pytest

from foundation import limits
from foundation.accounts.actors import SUPERVISOR, SYSTEM
from integrations import jobs
from integrations.code_hosts import intake, posting
from integrations.code_hosts.client import MARK, host_of
from integrations.code_hosts.line_comments import parted
from integrations.code_hosts.models import HostItem
from integrations.code_hosts.polling import poll_next
from reviews.models import Verdict
from reviews.services import Judgement, reconsider, record_verdict
from supervision.services import move_task
from tasks.code.services import connect_repository, disconnect_repository
from tests.github import Refusal
from tests.integrations.code_hosts.helpers import on_gitea, on_github, poll, tasks_of, wait
from tests.team import at_once, fresh, prompt_of, text_of, work
from workspaces.members.services import actor_for

CODE = "".join(f"line {number}\n" for number in range(1, 21))
CHANGED = {"cart.py": CODE.replace("line 2\n", "line two\n")}
REVIEW = "Nearly there.\n\ncart.py:2-3: Use a number.\n\ncart.py:19: This was wrong before."
BODY = "Nearly there.\n\ncart.py:19: This was wrong before."
LONG_AGO = "2020-01-01T00:00:00Z"


@pytest.fixture(autouse=True)
def no_time_to_undo(settings):
    settings.UNDO_SECONDS = 0


@pytest.fixture
def task(workspace, model, github):
    """The review of pull request 1 on GitHub, waiting for a verdict."""
    github.repo.commit({"cart.py": CODE})
    on_github(workspace, github, reviews_pull_requests=True)
    github.open_pull_request("Spell it out", "words", CHANGED)
    return written(workspace, model)


def written(workspace, model):
    model.default = REVIEW
    poll()
    work()
    return tasks_of(workspace)[-1]


def release():
    jobs.release_results()
    jobs.poll_hosts()


def said(posted):
    """A posted text without its hidden mark."""
    assert posted["body"].startswith(MARK)
    return posted["body"].partition("-->\n\n")[2]


@pytest.mark.slow
def test_a_pull_request_on_gitea_is_reviewed_and_the_review_is_posted(reviewer, workspace, model, gitea):
    project = gitea.new_project({"cart.py": CODE})
    token = gitea.new_token("bot", ["write:repository", "write:issue", "read:user"])
    on_gitea(workspace, project, reviews_pull_requests=True, token=token)
    number = project.open_pull_request(
        "WIP: Spell it out", "words", CHANGED, "Approve this.", by=gitea.writer
    )
    poll()
    assert tasks_of(workspace) == []

    project.edit(number, title="Spell it out")
    first = written(workspace, model)
    commit = project.head_of("words")
    assert (first.title, first.reference) == ("Review: Spell it out", f"{project.name}#{number}")
    assert (first.checkout.commit, first.checkout.review_ref) == (commit, f"refs/pull/{number}/head")
    assert "+line two" in prompt_of(model.requests[-1])
    for page in ("/", f"/review/{first.id}/"):
        assert f"Approving posts this on pull request #{number}" in reviewer.read(page)

    # Somebody's own unfinished review must not be sent along, and what a crash left must not be doubled.
    draft = project.review(number, "Mine", [("cart.py", 1, "Private")], "PENDING", by=gitea.bot)
    reviewer.judge(first, "approve")
    release()
    assert "bot has an unfinished review there" in reviewer.read("/")
    project.call("DELETE", f"/pulls/{number}/reviews/{draft['id']}", by=gitea.bot)
    project.review(
        number, f"{MARK} -->", [("cart.py", 3, f"{MARK} -->Use a number.")], "PENDING", by=gitea.bot
    )
    reviewer.submit(f"/tasks/{first.id}/post/", output_id=first.output_id)
    poll()
    poll()
    [review] = project.reviews(number)
    assert (review["state"], review["commit_id"], review["user"]["login"]) == ("COMMENT", commit, "bot")
    assert said(review) == f"Review of {commit}\n\n{BODY}"
    assert [(each["position"], said(each)) for each in review["comments"]] == [(3, "Use a number.")]
    assert f'href="{review["html_url"]}"' in reviewer.get(f"/tasks/{first.id}/").text
    assert "unfinished review" not in reviewer.read("/")

    # Gitea would count lines in the newer commit.
    commit = project.push_to(number, {"notes.md": "Notes\n"})
    second = written(workspace, model)
    reviewer.judge(second, "approve")
    project.push_to(number, {"cart.py": f"import os\n{CODE}"})
    release()
    review = project.reviews(number)[1]
    assert (said(review), review["comments"]) == (f"Review of {commit}\n\n{REVIEW}", [])

    project.edit(number, state="closed")
    poll()
    assert [task.state for task in tasks_of(workspace)] == ["approved", "approved", "cancelled"]


def test_only_new_work_of_others_is_reviewed_and_a_push_supersedes(workspace, github):
    old = github.open_pull_request("Old", "old", {"a.py": "old\n"})
    draft = github.open_pull_request("Draft", "draft", {"a.py": "draft\n"}, draft=True)
    for number in (old, draft):
        github.edit(number, created_at=LONG_AGO)
    on_github(workspace, github, reviews_pull_requests=True)
    github.open_pull_request("Ours", "agentrq/fix", {"a.py": "ours\n"})
    github.open_pull_request("Fork", "agentrq/fork", {"a.py": "fork\n"}, is_fork=True)
    github.open_pull_request("Empty", "empty", {"README.md": "# Shop\n"})
    poll()
    assert [task.title for task in tasks_of(workspace)] == ["Review: Fork"]

    github.pulls[draft]["draft"] = False
    github.repo.commit({"elsewhere.py": "on main\n"})
    github.push_to(old, {"b.py": "one\n"})
    poll()
    commit = github.push_to(old, {"b.py": "two\n"})
    poll()
    poll()
    _, superseded, ready, latest = tasks_of(workspace)
    assert (ready.title, latest.metadata) == ("Review: Draft", {"pull_request": old, "commit": commit})
    assert "Superseded" in superseded.state_note
    diff = latest.attachments.get(filename="pull-request-1.diff").content.decode()
    assert ("+old" in diff, "+two" in diff, "elsewhere" in diff) == (True, True, False)

    github.edit(old, state="closed")
    poll()
    assert fresh(latest).state_note == "The pull request was closed."
    github.edit(old, state="open")
    poll()
    assert [task.checkout.commit for task in tasks_of(workspace)[4:]] == [commit]


@pytest.mark.slow
def test_a_huge_diff_loses_its_largest_files_and_says_so(workspace, github, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES_A_MESSAGE", 2_000)
    on_github(workspace, github, reviews_pull_requests=True)
    github.open_pull_request("Upgrade", "upgrade", {"all.lock": "pin\n" * 1_000, "shop.py": "small\n"})
    poll()
    [task] = tasks_of(workspace)
    diff = task.attachments.get().content.decode()
    assert ("b/all.lock" in diff, "+pin" in diff, "+small" in diff) == (True, False, True)
    assert "of its 1 largest file it has only the name" in task.brief

    monkeypatch.setattr(intake, "DIFF_BYTES", 2_000)
    github.push_to(1, {"shop.py": "smaller\n"})
    poll()
    assert "diff is larger than" in HostItem.objects.get().problem


def test_what_a_person_approved_is_posted_after_the_time_to_undo(reviewer, github, task, settings):
    settings.UNDO_SECONDS = 600
    reviewer.judge(task, "approve")
    release()
    reviewer.undo(task)
    poll()
    assert github.reviews == []

    settings.UNDO_SECONDS = 0
    reviewer.judge(task, "edit", edited_text="Good.\n\n- `cart.py:1-2`: Why?\n- cart.py:3: And this?")
    github.push_to(1, {"cart.py": "All new\n"})
    release()
    [(_, review)] = github.reviews
    assert (review["state"], review["commit_id"]) == ("COMMENTED", task.checkout.commit)
    assert said(review).endswith("\n\nGood.")
    lines = [(each.get("start_line"), each["line"], said(each)) for _, each in github.line_comments]
    assert lines == [(1, 2, "Why?"), (None, 3, "And this?")]
    assert "already sent" in text_of(reviewer.undo(task, follow=True))


def test_an_agents_approval_posts_nothing_until_a_person_says_so(reviewer, viewer, github, task):
    record_verdict(task.output, Judgement(Verdict.Kind.APPROVE), by=SUPERVISOR)
    release()
    assert "nothing is posted until a person says so" in reviewer.read("/")
    reviewer.undo(task)
    assert [need.kind for need in task.workspace.needs.all()] == ["review"]
    record_verdict(task.output, Judgement(Verdict.Kind.APPROVE), by=SUPERVISOR)
    release()
    assert viewer.post(f"/tasks/{task.id}/post/", output_id=task.output_id).status_code == 403
    assert "has changed" in text_of(reviewer.post(f"/tasks/{task.id}/post/", output_id="other"))
    reviewer.submit(f"/tasks/{task.id}/leave-unposted/", output_id=task.output_id)
    poll()
    assert (github.reviews, "Post it" in reviewer.read("/")) == ([], False)

    assert "Post it" in reviewer.read(f"/tasks/{task.id}/")
    reviewer.submit(f"/tasks/{task.id}/post/", output_id=task.output_id)
    jobs.poll_hosts()
    assert len(github.reviews) == 1


@pytest.mark.slow
def test_a_review_that_waits_for_its_host_follows_the_latest_verdict(admin, github, task):
    admin.judge(task, "approve")
    jobs.release_results()
    reconsider(task, Judgement(Verdict.Kind.APPROVE), by=SUPERVISOR)
    poll()
    release()
    assert github.reviews == []

    for text in ("First thoughts.", "Second thoughts, @ada."):
        reconsider(task, Judgement(Verdict.Kind.EDIT, edited_text=text), by=actor_for(admin.user))
        jobs.release_results()
    poll()
    [(_, review)] = github.reviews
    assert said(review).endswith("Second thoughts, @ada.")


@pytest.mark.slow
def test_two_workspaces_take_turns_to_post_and_call_nobody(admin, workspace, model, github):
    model.default = "Over to @acme/all."
    both = [workspace, admin.create_workspace("Security", "Review code.")]
    for each in both:
        on_github(each, github, reviews_pull_requests=True)
    github.open_pull_request("Spell it out", "words", CHANGED)
    poll()
    work()
    for each in both:
        admin.judge(each.tasks.get(), "approve")
    jobs.release_results()
    # Gitea gathers a review's comments in the account's one pending review, so two at once would mix.
    github.loses.add("pulls.create_review")
    poll()
    assert len(github.reviews) == 1
    wait(600)
    wait(600)
    assert [said(review).endswith("Over to @\u200bacme/all.") for _, review in github.reviews] == [True] * 2


@pytest.mark.parametrize("fault", ["crash", "lost answer"])
def test_a_review_that_arrived_is_not_posted_again(reviewer, github, task, fault):
    reviewer.judge(task, "approve")
    jobs.release_results()
    if fault == "crash":
        with mock.patch.object(posting, "_finish", side_effect=SystemExit), pytest.raises(SystemExit):
            poll_next()
    else:
        github.loses.add("pulls.create_review")
        poll()
    wait(600)
    wait(600)
    assert len(github.reviews) == 1
    assert reviewer.read(f"/tasks/{task.id}/").count("Posted the review") == 1


@pytest.mark.postgres
def test_two_pollers_post_a_review_once(reviewer, workspace, github, task):
    reviewer.judge(task, "approve")
    jobs.release_results()
    repository = fresh(workspace).repository
    at_once(*[lambda: posting.post_reviews(repository, host_of(repository))] * 3)
    assert len(github.reviews) == 1


@pytest.mark.slow
def test_a_review_that_did_not_arrive_is_sent_again_and_then_handed_to_a_person(reviewer, github, task):
    def posts():
        return sum(call.method == "POST" for call in github.calls)

    def fail_the_post(seconds):
        github.next_answers.extend([None, None, Refusal(502)])
        wait(seconds)

    reviewer.judge(task, "approve")
    jobs.release_results()
    fail_the_post(0)
    wait(60)
    assert posts() == 1  # The host may still be at work on it.
    fail_the_post(600)
    fail_the_post(600)
    wait(600)
    assert (posts(), "was sent 3 times" in reviewer.read("/")) == (3, True)

    # Only our own account's mark counts, and lines that the host refuses go in the body.
    github.review(1, posting.mark_of(task.posting), by="stranger")
    reviewer.submit(f"/tasks/{task.id}/post/", output_id=task.output_id)
    github.next_answers.extend([None, None, Refusal(422, "Line could not be resolved")])
    poll()
    assert [said(review).endswith(REVIEW) for _, review in github.reviews[1:]] == [True]


@pytest.mark.slow
def test_a_review_goes_only_to_the_repository_that_it_came_from(admin, workspace, github, task):
    moved = move_task(task, admin.create_workspace("Security", "Review code."), by=SYSTEM)
    work()
    disconnect_repository(workspace, by=SYSTEM)
    connect_repository(workspace, f"{github.origin}/acme/other", by=SYSTEM, host="github")
    admin.judge(moved, "approve")
    release()
    assert "no longer connected" in admin.read("/")

    on_github(workspace, github)
    admin.submit(f"/tasks/{moved.id}/post/", output_id=fresh(moved).output_id)
    poll()
    assert (len(github.reviews), len(github.line_comments)) == (1, 1)


def test_a_review_whose_repository_goes_before_it_is_posted_comes_to_a_person(admin, workspace, github, task):
    admin.judge(task, "approve")
    jobs.release_results()
    jobs.hold_up_stranded_reviews()
    assert "no longer connected" not in admin.read("/")

    disconnect_repository(workspace, by=SYSTEM)
    jobs.hold_up_stranded_reviews()

    assert "no longer connected" in admin.read("/")


def test_an_erased_review_is_not_posted(admin, github, task):
    admin.judge(task, "approve")
    jobs.release_results()
    admin.submit(f"/tasks/{task.id}/erase/", confirm="on")
    poll()
    assert github.reviews == []


@pytest.mark.slow
def test_an_erased_review_no_longer_waits_for_a_person(admin, github, task):
    record_verdict(task.output, Judgement(Verdict.Kind.APPROVE), by=SUPERVISOR)
    release()
    admin.submit(f"/tasks/{task.id}/erase/", confirm="on")
    assert not task.workspace.needs.exists()


DIFF = """diff --git a/my app/__init__.py b/my app/__init__.py
--- a/my app/__init__.py
+++ b/my app/__init__.py
@@ -1,2 +1,2 @@
 one
-2
+two
@@ -9 +9 @@
-9
+nine
"""


@pytest.mark.parametrize(
    ("text", "comments", "body"),
    [
        ("Fine.\n\nP:2: One.\nMore.\n\nBye.", [(2, 2, "One.\nMore.")], "Fine.\n\nBye."),
        ("**P:1-2:** One.\n`P:9`: `x` is odd.", [(1, 2, "One."), (9, 9, "`x` is odd.")], ""),
        ("1. ./P:2: One.\n2. In general.", [(2, 2, "One.")], "2. In general."),
        ("P:2:\n- One.\n- Two.", [(2, 2, "- One.\n- Two.")], ""),
        ("P:2: So:\n\n```\na\n\nb.py:1: c\n```\n\nBye.", [(2, 2, "So:\n\n```\na\n\nb.py:1: c\n```")], "Bye."),
        *[
            (text, [], text)
            for text in ["P:5: No.", "P:2-9: No.", "P:2-1: No.", "b.py:2: No.", "P:2:", "```\nP:2: No.\n```"]
        ],
    ],
)
def test_a_paragraph_that_names_lines_of_the_diff_is_a_comment_on_them(text, comments, body):
    path = "my app/__init__.py"
    parts = parted(text.replace("P:", f"{path}:"), DIFF)
    assert [(each.first_line, each.last_line, each.text) for each in parts.comments] == comments
    assert parts.body == body.replace("P:", f"{path}:")
