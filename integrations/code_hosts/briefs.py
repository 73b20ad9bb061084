"""Words an issue or a pull request as a task."""

from collections.abc import Sequence

from foundation import limits
from foundation.diffs import files_of
from foundation.prompts import render_prompt
from foundation.text import fence_for, one_line
from integrations.code_hosts.keywords import without_closings
from integrations.code_hosts.locations import Location
from integrations.code_hosts.types import Comment, Issue, PullRequest
from tasks.files.services import File
from tasks.models import Origin, Task
from tasks.services import NewTask

QUOTED = 20_000
TEXT_BYTES = 1_000_000


def issue_task(location: Location, issue: Issue, comments: Sequence[Comment]) -> NewTask:
    said = [f"Comment by {each.author or 'a deleted account'}:\n{each.text}" for each in comments]
    quote, files = _quoted(issue, said, f"issue-{issue.number}.md")
    return NewTask(
        render_prompt("code_hosts/issue", number=issue.number, name=location.name, quote=quote),
        # It becomes the message of a commit, and the title of a pull request.
        one_line(without_closings(issue.title), limits.TITLE),
        files=files,
        origin=_origin(location, issue, issue=issue.number),
    )


def review_task(location: Location, pull: PullRequest, diff: str) -> NewTask:
    name = f"pull-request-{pull.number}"
    quote, files = _quoted(pull, [], f"{name}.md")
    content, left_out = _fitted(diff, limits.FILE_BYTES_A_MESSAGE - sum(file.size for file in files))
    facts = {"number": pull.number, "name": location.name, "commit": pull.commit, "left_out": left_out}
    return NewTask(
        render_prompt("code_hosts/review", **facts, filename=f"{name}.diff", quote=quote),
        one_line(f"Review: {pull.title}", limits.TITLE),
        files=[File(f"{name}.diff", content, "text/x-diff"), *files],
        review=Task.Review.PERSON,
        origin=_origin(location, pull, pull_request=pull.number, commit=pull.commit),
    )


def _origin(location: Location, item: Issue, **metadata: object) -> Origin:
    return Origin(f"{location.name}#{item.number}", item.url, metadata)


def _quoted(item: Issue, comments: Sequence[str], filename: str) -> tuple[str, list[File]]:
    """Quote what was written, in a fence that nothing in it can close. A long text is also attached."""
    head = f"Title: {item.title}\nBy: {item.author or 'a deleted account'}"
    text = "\n\n".join(filter(None, [head, item.text, *comments]))
    files = [File(filename, _start_of(text, TEXT_BYTES))] if len(text) > QUOTED else []
    fence = fence_for(text[:QUOTED])
    return render_prompt("code_hosts/quoted", fence=fence, text=text[:QUOTED], files=files), files


def _fitted(diff: str, room: int) -> tuple[bytes, int]:
    """Leave only the names of a diff's largest files until it fits, and say of how many."""
    parts = {file.start: diff[file.start : file.end] for file in files_of(diff)}
    size, largest = len(diff.encode()), sorted(parts, key=lambda start: len(parts[start]))
    left_out = 0
    while size > room and largest:
        part = parts[start := largest.pop()]
        parts[start] = part.partition("\n")[0] + "\n"
        size, left_out = size - len(part.encode()) + len(parts[start].encode()), left_out + 1
    return _start_of("".join(parts.values()), room), left_out


def _start_of(text: str, size: int) -> bytes:
    return text.encode()[:size].decode(errors="ignore").encode()
