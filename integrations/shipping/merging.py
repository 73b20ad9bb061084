"""Takes in what others have pushed to our branch."""

from foundation import limits
from foundation.errors import Refused
from foundation.git import Git
from foundation.text import one_line
from tasks.code.models import Change


def with_their_commits(git: Git, change: Change, theirs: str, base_head: str) -> Change:
    """Make the unsaved change that follows `change`, and has the commit `theirs` merged in."""
    tree, conflicts = git.merged(change.commit, theirs)
    if not tree:
        raise Refused("The remote's commits have no history in common with this change.")
    if conflicts:
        raise Refused(
            f"The remote's commits conflict with this change in {one_line(', '.join(conflicts), 300)}."
        )
    message = f"Merge what was pushed to {change.branch}\n".encode()
    commit = git.text("commit-tree", "-p", change.commit, "-p", theirs, tree, given=message)
    base = git.text("merge-base", commit, base_head)
    diff, bundle = git.diff(base, commit), git.bundle(base, commit, change.branch)
    diff_since = git.diff_since(change.commit, base, commit)
    if max(len(diff), len(diff_since)) > limits.DIFF or len(bundle) > limits.BUNDLE_BYTES:
        raise Refused("With the remote's commits, the change is too large to review.")
    return Change(
        task_id=change.task_id,
        branch=change.branch,
        base_branch=change.base_branch,
        base=base,
        commit=commit,
        diff=diff,
        generated=change.generated,
        since=change.commit,
        diff_since=diff_since,
        bundle=bundle,
        test_command=change.test_command,
        test_output="Not run since the remote's commits were merged in." if change.test_command else "",
    )
