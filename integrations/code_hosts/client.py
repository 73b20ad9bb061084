"""One client for GitHub and for Gitea or Forgejo. Each call can raise a `HostError`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, ClassVar, TypeVar
from urllib.parse import quote

from foundation.errors import Refused
from integrations.code_hosts.connection import PAGE, Connection, Query
from integrations.code_hosts.errors import BadToken, Rejected
from integrations.code_hosts.locations import locate
from integrations.code_hosts.types import (
    Comment,
    Head,
    Issue,
    LineComment,
    NewLineComment,
    PullRequest,
    Review,
)
from tasks.code.branches import PREFIX
from tasks.code.models import Repository
from tasks.code.services import token_of

T = TypeVar("T")
# Starts each text of a review that we post. Hosts do not show it.
MARK = "<!-- agentrq-review:"
_WRITING = ("write", "admin", "owner")
_REVIEW_STATES = {
    "PENDING": "pending",
    "COMMENT": "commented",
    "COMMENTED": "commented",
    "APPROVED": "approved",
    "REQUEST_CHANGES": "changes_requested",
    "CHANGES_REQUESTED": "changes_requested",
    "DISMISSED": "dismissed",
}


def host_of(repository: Repository) -> "Host":
    """Make a client for one poll or job. It remembers who we are, and who may write."""
    try:
        return (GitHub if repository.host == Repository.Host.GITHUB else Gitea)(repository)
    except Refused as refusal:
        raise BadToken(str(refusal)) from None


class Host(ABC):
    """What both APIs have in common. Lists are oldest first."""

    _FIRST_PAGE: ClassVar[Query]
    _LATEST_FIRST: ClassVar[Query]

    def __init__(self, repository: Repository) -> None:
        self.location = locate(repository)
        self.connection = Connection(repository, self.location.api, token_of(repository))
        self._root = f"/repos/{self.location.name}"
        self._writers: dict[str, bool] = {}

    @cached_property
    def account(self) -> str:
        """The name of the account that the token belongs to."""
        return self.connection.get("/user", str, lambda user: user["login"])

    def open_issues(self, label: str) -> list[int]:
        def read(issue: Any) -> int | None:
            # Gitea ignores a label that it does not know, and GitHub lists pull requests too.
            labels = [each["name"].casefold() for each in issue["labels"] or []]
            return issue["number"] if label.casefold() in labels and not issue.get("pull_request") else None

        # Both would take a comma to part two labels.
        query = {"state": "open"} | ({} if "," in label else {"labels": label})
        return sorted(set(self._list("/issues", int, read, query, is_whole=False)))

    def issue(self, number: int) -> Issue:
        return self.connection.get(f"{self._root}/issues/{number}", Issue, lambda row: Issue(**_issue(row)))

    def open_pull_requests(self) -> list[Head]:
        query = {"state": "open", **self._LATEST_FIRST}
        heads = self._list("/pulls", Head, lambda row: Head(**_head(row)), query, is_whole=False)
        return sorted({head.number: head for head in heads}.values(), key=lambda head: head.number)

    def pull_request(self, number: int) -> PullRequest:
        return self.connection.get(f"{self._root}/pulls/{number}", PullRequest, _pull_request)

    def find_pull_request(self, branch: str) -> PullRequest | None:
        """Find the pull request from this repository's `branch`: the open one, or else the latest."""

        def read(row: Any) -> PullRequest | None:
            return _pull_request(row) if _is_local(row) and _branch(row) == branch else None

        found = self._list(
            "/pulls", PullRequest, read, {"state": "all", **self._from(branch)}, is_whole=False
        )
        return max(found, key=lambda pull: (pull.is_open, pull.number), default=None)

    def open_pull_request(self, branch: str, base_branch: str, title: str, text: str) -> PullRequest:
        body = {"head": branch, "base": base_branch, "title": title, "body": text}
        return self.connection.post(f"{self._root}/pulls", body, _pull_request)

    def comments(self, number: int) -> list[Comment]:
        """List the conversation of an issue or a pull request."""
        return self._list(f"/issues/{number}/comments", Comment, lambda row: Comment(**_comment(row)))

    def reviews(self, number: int) -> list[Review]:
        # Gitea also lists requests for a review.
        return self._list(
            f"/pulls/{number}/reviews",
            Review,
            lambda row: _review(row) if row["state"] in _REVIEW_STATES else None,
        )

    def post_review(self, number: int, commit: str, text: str, comments: Sequence[NewLineComment]) -> Review:
        """Post a review that only comments: it neither approves nor blocks."""
        lines = [{"path": each.path, "body": each.text, **self._place(each)} for each in comments]
        body = {"commit_id": commit, "event": "COMMENT", "body": text, "comments": lines}
        return self.connection.post(f"{self._root}/pulls/{number}/reviews", body, _review)

    def places_comments_at(self, number: int, commit: str) -> bool:
        """Tell whether line comments would now land on the lines as they are in this commit."""
        return True

    def can_write(self, user: str) -> bool:
        """Tell whether somebody may push to the repository."""
        if user not in self._writers:
            self._writers[user] = bool(user) and self._can_write(user)
        return self._writers[user]

    def _can_write(self, user: str) -> bool:
        path = f"{self._root}/collaborators/{quote(user, safe='')}/permission"
        try:
            return self.connection.get(path, bool, lambda row: row["permission"] in _WRITING)
        except Rejected as error:
            if error.is_missing:
                return False
            raise

    def _list(
        self,
        path: str,
        kind: type[T],
        read: Callable[[Any], T | None],
        query: Query | None = None,
        *,
        is_whole: bool = True,
    ) -> list[T]:
        query = {**(query or {}), **self._FIRST_PAGE}
        return self.connection.pages(self._root + path, kind, read, query, is_whole=is_whole)

    @abstractmethod
    def line_comments(self, number: int) -> list[LineComment]:
        """List the comments on a pull request's lines, without those of pending reviews."""

    @abstractmethod
    def _from(self, branch: str) -> Query:
        """Narrow a list of pull requests to a branch, as far as the host can."""

    @abstractmethod
    def _place(self, comment: NewLineComment) -> Query: ...


class GitHub(Host):
    _FIRST_PAGE = {"per_page": PAGE}
    _LATEST_FIRST = {"sort": "updated", "direction": "desc"}

    def line_comments(self, number: int) -> list[LineComment]:
        def read(row: Any) -> LineComment:
            last = None if row.get("subject_type") == "file" else row.get("original_line") or row.get("line")
            side = row.get("side") or "RIGHT"
            # A range can start on the other side, whose numbers are different.
            first = row.get("original_start_line") if row.get("start_side") == side else None
            return _line_comment(row, is_old=side == "LEFT", first=first or last, last=last)

        found = self._list(f"/pulls/{number}/comments", LineComment, read)
        pending = {each.id for each in self.reviews(number) if each.state == "pending"} if found else set()
        return [each for each in found if each.review_id not in pending]

    def _from(self, branch: str) -> Query:
        return {"head": f"{self.location.name.partition('/')[0]}:{branch}"}

    def _place(self, comment: NewLineComment) -> Query:
        start: Query = {"start_line": comment.first_line, "start_side": "RIGHT"}
        return {
            "line": comment.last_line,
            "side": "RIGHT",
            **(start if comment.first_line < comment.last_line else {}),
        }


class Gitea(Host):
    _FIRST_PAGE = {"limit": PAGE, "page": 1}
    _LATEST_FIRST = {"sort": "recentupdate"}

    def line_comments(self, number: int) -> list[LineComment]:
        def read(row: Any) -> LineComment:
            line = row["position"] or row["original_position"] or None
            return _line_comment(row, is_old=not row["position"], first=line, last=line)

        paths = [
            f"/pulls/{number}/reviews/{review.id}/comments"
            for review in self.reviews(number)
            if review.comment_count and review.state != "pending"
        ]
        found = [each for path in paths for each in self._list(path, LineComment, read)]
        return sorted(found, key=lambda comment: comment.id)

    def places_comments_at(self, number: int, commit: str) -> bool:
        # Gitea counts lines in the head, whichever commit a review names.
        return self.pull_request(number).commit == commit

    def post_review(self, number: int, commit: str, text: str, comments: Sequence[NewLineComment]) -> Review:
        """Gitea adds each comment to the account's pending review, and then submits all that this holds."""
        for review in self.reviews(number):
            if review.state == "pending" and review.author == self.account:
                path = f"/pulls/{number}/reviews/{review.id}"
                are_ours = self._list(f"{path}/comments", bool, lambda row: row["body"].startswith(MARK))
                if not (all(are_ours) and (review.text or MARK).startswith(MARK)):
                    said = f"The account {self.account} has an unfinished review there. Submit or delete it."
                    raise Rejected(said, 409)
                self.connection.delete(self._root + path)
        return super().post_review(number, commit, text, comments)

    def _can_write(self, user: str) -> bool:
        try:
            return super()._can_write(user)
        except Rejected as error:
            if error.status != 403:
                raise
        # Gitea tells only a repository's admins. But it lists who can be assigned, which is those who may
        # write and the members of teams that may only read.
        if user not in self._list("/assignees", str, lambda row: row["login"]):
            return False
        teams = [(may_write, self._is_member(user, team)) for team, may_write in self._teams()]
        if (True, True) in teams or all(
            is_member is False for may_write, is_member in teams if not may_write
        ):
            return True
        raise Rejected(
            f"Gitea does not say whether {user} may write. "
            "Make the token's account an admin of the repository.",
            403,
        )

    def _teams(self) -> list[tuple[int, bool]]:
        def read(team: Any) -> tuple[int, bool]:
            rights = (team["permission"], (team["units_map"] or {}).get("repo.code"))
            return team["id"], rights[0] in ("admin", "owner") or rights[1] in _WRITING

        try:
            return self._list("/teams", tuple[int, bool], read)
        except Rejected as error:
            if error.status == 405:  # It belongs to a person.
                return []
            raise

    def _is_member(self, user: str, team: int) -> bool | None:
        """None if we may not know."""
        path = f"/teams/{team}/members"
        try:
            return user in self.connection.pages(path, str, lambda row: row["login"], self._FIRST_PAGE)
        except Rejected:
            return None

    def _from(self, branch: str) -> Query:
        return self._LATEST_FIRST

    def _place(self, comment: NewLineComment) -> Query:
        return {"new_position": comment.last_line}


def _login(user: Any) -> str:
    """A deleted account has no name."""
    return str(user["login"]) if user else ""


def _issue(row: Any) -> dict[str, Any]:
    return {
        "number": row["number"],
        "title": row["title"],
        "text": row.get("body"),
        "author": _login(row["user"]),
        "url": row["html_url"],
        "is_open": row["state"] == "open",
    }


def _is_local(row: Any) -> bool:
    return bool(row["head"]["repo"] and row["head"]["repo"]["id"] == row["base"]["repo"]["id"])


def _branch(row: Any) -> str:
    """Once the branch is deleted, Gitea has its name only as the label."""
    return str(row["head"]["label" if row["head"]["ref"].startswith("refs/pull/") else "ref"])


def _head(row: Any) -> dict[str, Any]:
    return {
        "number": row["number"],
        "commit": row["head"]["sha"],
        "is_draft": row.get("draft", False),
        "is_ours": _is_local(row) and _branch(row).startswith(PREFIX),
        "created_at": row["created_at"],
        "stamp": " ".join(str(row.get(name)) for name in ("updated_at", "comments", "review_comments")),
    }


def _pull_request(row: Any) -> PullRequest:
    return PullRequest(
        **_issue(row) | _head(row),
        branch=_branch(row),
        base_branch=row["base"]["ref"],
        merged_at=row["merged_at"],
        merged_by=_login(row.get("merged_by")),
    )


def _comment(row: Any) -> dict[str, Any]:
    return {
        "id": row["id"],
        "author": _login(row["user"]),
        "text": row.get("body"),
        "url": row["html_url"],
        "created_at": row["created_at"],
    }


def _line_comment(row: Any, *, is_old: bool, first: int | None, last: int | None) -> LineComment:
    return LineComment(
        **_comment(row),
        review_id=row["pull_request_review_id"],
        path=row["path"],
        side="old" if is_old else "new",
        first_line=first,
        last_line=last,
        hunk=row["diff_hunk"],
    )


def _review(row: Any) -> Review:
    return Review.model_validate(
        {
            "id": row["id"],
            "author": _login(row["user"]),
            "text": row["body"],
            "url": row["html_url"],
            "state": "dismissed" if row.get("dismissed") else _REVIEW_STATES[row["state"]],
            "commit": row["commit_id"],
            "submitted_at": row.get("submitted_at"),
            "comment_count": row.get("comments_count"),
        }
    )
