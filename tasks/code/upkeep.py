"""Fetches a repository in the background, and removes the mirrors that are no longer needed."""

import shutil
from contextlib import suppress

from django.db.models.functions import Now
from filelock import Timeout

from foundation.database.leases import claim_next, from_now, leased
from foundation.git import GitError
from tasks.code.mirror import RETRY_SECONDS, Mirror, lock_of, mirrors_folder
from tasks.code.models import Repository
from tasks.code.search import exported
from tasks.code.trees import Tree


def fetch_next() -> bool:
    due = Repository.objects.filter(fetch_at__lte=Now()).order_by("fetch_at")
    if not (repository := claim_next(due, "fetch_at", count=["fetches"])):
        return False
    ours = Repository.objects.filter(pk=repository.pk, fetches=repository.fetches).exclude(fetch_at=None)
    mirror, again = Mirror(repository), None
    with leased(ours, "fetch_at"):
        try:
            commit = mirror.fetch()
            # So that the first search need not wait for it.
            with exported(Tree(mirror.git, mirror.git.tree_of(commit))):
                pass
        except GitError:
            again = None if repository.workspace.archived_at else from_now(RETRY_SECONDS)
    if not ours.update(fetch_at=again):
        remove_mirrors()  # It may have been disconnected meanwhile.
    return True


def remove_mirrors() -> bool:
    """Remove this host's mirrors from before a disconnection or an erasure, unless one is in use."""
    here = {path.stem for path in mirrors_folder().glob("*")}
    for gone in here and here - {each.mirror_name for each in Repository.objects.all()}:
        with suppress(Timeout), lock_of(gone).acquire(timeout=0):
            shutil.rmtree(mirrors_folder() / gone, ignore_errors=True)
            (mirrors_folder() / f"{gone}.lock").unlink(missing_ok=True)
    return False
