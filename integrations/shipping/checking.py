"""Makes sure that a push publishes what a person saw, and nothing else. A worker could send any diff."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

from foundation.git import Git
from foundation.text import one_line
from integrations.code_hosts.keywords import closed_by
from reviews.models import Verdict
from tasks.code.models import Change

# The rest of this line is git's guess at the enclosing function, which depends on its version and settings.
_HUNK_HEADER = re.compile(r"^(@@ -[\d,]+ \+[\d,]+ @@).*", re.MULTILINE)
_LFS_POINTER = re.compile(r"^[ +]version https://git-lfs\S+\n(?:-.*\n)*\+oid sha256:", re.MULTILINE)


def why_not_push(git: Git, change: Change, base_branch: str, base_head: str) -> str:
    """Say what is wrong with a change whose commits are in the mirror."""
    if not git.is_ancestor(change.base, base_head):
        return (
            f"The change starts from commit {change.base[:10]}, which is not on {base_branch} at the remote, "
            "so pushing it would publish commits that nobody has reviewed here. Push that commit first."
        )
    if not (git.is_ancestor(change.base, change.commit) and _makes_its_diff(git, change)):
        return "The change's commits do not make the diff that was approved."
    # A merge applies what is new since the branches parted. A diff from further back can hide a reversal.
    partings = set(git.text("merge-base", "--all", change.commit, base_head).split())
    if unseen := partings - {change.base, change.commit} - _approved_before(change):
        return (
            f"The change's diff starts from commit {change.base[:10]}, but it leaves {base_branch} at "
            f"{min(unseen)[:10]}, so a merge could do more than was shown."
        )
    return ""


def unseen_history(git: Git, change: Change, may_close: set[str]) -> str:
    """Say what a push would publish that is in no version of the change, since a diff shows only the end."""
    versions = Change.objects.filter(task__workspace=change.task.workspace_id, branch=change.branch)
    trees = [f"^{each}^{{tree}}" for each in versions.exclude(commit="").values_list("commit", flat=True)]
    new = (change.commit, "--not", "--branches")
    blobs = ("--objects", "--filter=object:type=blob", "--no-merges", "--ignore-missing", "--stdin")
    listed = git.text("rev-list", *blobs, *new, given="\n".join(trees).encode())
    said = []
    if paths := {line.partition(" ")[2] for line in listed.split("\n")} - {""}:
        said.append(f"An earlier commit on the branch has a version of {_few(paths)} that no diff has shown.")
    messages = git.text("rev-list", "--format=%B", *new)
    if issues := closed_by(messages) - may_close - closed_by(change.task.title):
        said.append(f"Once it is merged, a commit's message would close {_few(issues)}.")
    return " ".join(said)


def has_large_files(change: Change) -> bool:
    """Whether it writes a pointer of Git LFS, which would lead nowhere without the file's contents."""
    return bool(_LFS_POINTER.search(change.diff))


def _few(names: set[str]) -> str:
    return one_line(", ".join(sorted(names)), 300)


def _approved_before(change: Change) -> set[str]:
    """List the branch's commits that people have approved, which may have been merged since."""
    approvals = Verdict.objects.approvals().by_people().filter(workspace=change.task.workspace_id)
    on_the_branch = approvals.filter(output__change__branch=change.branch)
    return set(on_the_branch.values_list("output__change__commit", flat=True))


def _makes_its_diff(git: Git, change: Change) -> bool:
    shown = _comparable(change.diff)
    if shown == _comparable(git.diff(change.base, change.commit)):
        return True
    # In the worker's checkout, the repository's attributes say which files are binary. Not so in the mirror.
    hashing, objects = git.text("rev-parse", "--show-object-format", "--git-path", "objects").split("\n", 1)
    with tempfile.TemporaryDirectory() as folder:
        checkout = {"GIT_WORK_TREE": folder, "GIT_DIR": f"{folder}/.git", "GIT_OBJECT_DIRECTORY": objects}
        with_attributes = replace(git, folder=Path(folder), environment={**git.environment, **checkout})
        with_attributes.run("init", "--quiet", "--template=", f"--object-format={hashing}")
        with_attributes.run("read-tree", change.commit)
        return shown == _comparable(with_attributes.diff(change.base, change.commit))


def _comparable(diff: str) -> str:
    return _HUNK_HEADER.sub(r"\1", diff).rstrip("\n")
