"""The server's bare copy of a workspace's repository. It is only a cache, which any process can rebuild."""

import base64
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from filelock import FileLock, Timeout

from foundation import limits
from foundation.addresses import public_address
from foundation.database.leases import from_now, release_connection
from foundation.errors import Refused
from foundation.git import Git, GitError, as_variables, is_commit
from foundation.observability.logs import HIDDEN, conceal
from foundation.text import one_line, plain
from tasks.code import remotes
from tasks.code.branches import PREFIX
from tasks.code.models import Change, Repository
from tasks.code.services import clear_problem, login_of, report_problem
from workspaces.models import lock_workspace

# For `git merge-tree --write-tree`, and for connecting to the very address that was checked.
OLDEST_GIT = (2, 38)
TRANSFER_SECONDS = 1800
ASKING_SECONDS = 60
RETRY_SECONDS = 300
FETCH = "fetch"
_HEAD = re.compile(r"^ref: refs/heads/(\S+)\tHEAD\n([0-9a-f]+)\tHEAD$", re.MULTILINE)
_CONFIG = {
    "core.hooksPath": os.devnull,
    "core.attributesFile": os.devnull,
    "core.fsmonitor": "false",
    "core.quotePath": "false",
    "fetch.recurseSubmodules": "false",
    "protocol.allow": "never",
    # A redirect would take the token along, and its target was never checked.
    "http.followRedirects": "false",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": str(ASKING_SECONDS),
    "gc.autoDetach": "false",
    # A task may still read a commit that the remote has dropped.
    "gc.pruneExpire": "never",
    "user.name": "AgentRQ",
    "user.email": "agentrq@localhost",
}
# These outrank the repository's own, so that a file is written out as it is stored.
_ATTRIBUTES = "* -text -ident !eol !filter !diff !working-tree-encoding\n"
_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
_AUTHORITIES = {"SSL_CERT_FILE": "GIT_SSL_CAINFO", "SSL_CERT_DIR": "GIT_SSL_CAPATH"}
# The other end of a local push is our own child, and would run that repository's hooks.
_RECEIVE_PACK = f"git -c core.hooksPath={os.devnull} -c core.fsmonitor=false receive-pack"


class RemoteError(GitError):
    """The remote could not be reached, or did not let us in."""

    def __init__(self, message: str, *, is_refused_login: bool = False) -> None:
        super().__init__(message)
        self.is_refused_login = is_refused_login


class PushRefused(GitError):
    """We or the remote will not have this push, and trying again does not help."""


def mirrors_folder() -> Path:
    return Path(settings.DATA_DIR).absolute() / "repositories"


def lock_of(mirror_name: str) -> FileLock:
    return FileLock(mirrors_folder() / f"{mirror_name}.lock")


class Mirror:
    """Has the remote's branches under their own names, as `refs/heads/main`. Every method raises `GitError`.

    None of them may be called in a transaction.
    """

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.folder = mirrors_folder() / repository.mirror_name
        self._lock = lock_of(repository.mirror_name)
        environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            # Without one, curl would find the server's own .netrc.
            "HOME": str(self.folder),
            "GIT_DIR": str(self.folder / "git"),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_ATTR_NOSYSTEM": "1",
            "GIT_NO_REPLACE_OBJECTS": "1",
            **as_variables(_CONFIG),
        }
        self._git = Git(self.folder, environment)

    @property
    def git(self) -> Git:
        """Git in the mirror, without the token or any way to a remote. It is empty until fetched."""
        if not (self.folder / "git" / "HEAD").exists():
            with self.locked():
                if not (self.folder / "git" / "HEAD").exists():
                    self._start_afresh()
        return self._git

    @contextmanager
    def locked(self) -> Iterator[None]:
        release_connection()
        try:
            mirrors_folder().mkdir(mode=0o700, exist_ok=True)
            with self._lock.acquire(timeout=TRANSFER_SECONDS):
                self.folder.mkdir(exist_ok=True)
                yield
        except Timeout:
            raise GitError("Another process has been using the repository for too long.") from None
        except OSError as error:
            raise GitError(f"The server's copy of the repository is unusable: {error.strerror}.") from None

    def fetch(self, *extra_refs: str) -> str:
        """Fetch every branch and these refs, such as `refs/pull/1/head`. Return the default branch's commit.

        A failure is reported to the admins, unless only one of `extra_refs` is at fault.
        """
        try:
            with self.locked():
                branch, commit = self._fetch_branches()
        except GitError as error:
            report_problem(self.repository, str(error), source=FETCH)
            self._row.filter(fetch_at=None).update(fetch_at=from_now(RETRY_SECONDS))
            raise
        self._record(branch, commit)
        if refs := [ref for ref in extra_refs if not ref.startswith("refs/heads/")]:
            with self.locked():
                self._fetch(*(f"+{ref}:{ref}" for ref in map(self._checked_ref, refs)))
        return commit

    def has(self, commit: str) -> bool:
        """Whether a commit is here. In a damaged mirror it is not."""
        asked = ("cat-file", "-e", f"{_checked_commit(commit)}^{{tree}}")
        return self.git.run(*asked, ok=(0, 1, 128)).returncode == 0

    def find(self, commit: str, *refs: str) -> bool:
        """Make a commit of the remote present, fetching only if it is not. False if the remote lacks it."""
        if not self.has(commit):
            self.fetch(*refs)
        if not self.has(commit):
            try:
                with self.locked():
                    # Many hosts still hand out a commit that no branch leads to.
                    self._fetch(f"{commit}:refs/kept/{commit}")
            except RemoteError:
                return False
        return True

    def take(self, change: Change) -> None:
        """Make a change's commits present."""
        try:
            self._take(change)
        except RemoteError:
            raise
        except GitError:
            if not self.repair():
                raise
            self._take(change)

    def push(self, commit: str, branch: str) -> None:
        """Move one of our branches forward on the remote, or make it."""
        ref = self._checked_ref(f"refs/heads/{branch}")
        if not branch.startswith(PREFIX):
            raise PushRefused(f"Only branches that start with {PREFIX} are pushed.")
        with self.locked():
            if branch == self._ask_for_head()[0]:
                raise PushRefused("Nothing is pushed to the default branch.")
            is_local = remotes.transport_of(self.repository.url) == "file"
            options = ["--porcelain", "--no-verify", *[f"--receive-pack={_RECEIVE_PACK}"] * is_local]
            self._call("push", options, f"{_checked_commit(commit)}:{ref}")

    def repair(self) -> bool:
        """Fetch everything anew if the mirror is damaged, and return whether it was."""
        with self.locked():
            if is_damaged := self._is_damaged():
                self._start_afresh()
                self.fetch()
        return is_damaged

    @property
    def _row(self) -> QuerySet[Repository]:
        return Repository.objects.filter(pk=self.repository.pk)

    def _fetch_branches(self) -> tuple[str, str]:
        branch, commit = self._ask_for_head()
        if not branch or len(branch) > limits.BRANCH:
            raise RemoteError("The repository has no default branch with a commit. Push one first.")
        branches, hashing = "+refs/heads/*:refs/heads/*", "sha1" if len(commit) == 40 else "sha256"
        try:
            self._fetch(branches)
        except GitError:
            if not self._is_damaged() and self.git.text("rev-parse", "--show-object-format") == hashing:
                raise
            self._start_afresh(hashing)
            self._fetch(branches)
        if not (commit := self.git.commit_of(f"refs/heads/{branch}")):
            raise RemoteError("The repository's default branch went away while it was fetched.")
        return branch, commit

    def _ask_for_head(self) -> tuple[str, str]:
        # Outside the mirror, so that a failure is the remote's.
        listed = self._call("ls-remote", ["--symref"], "HEAD", seconds=ASKING_SECONDS, GIT_DIR=os.devnull)
        head = _HEAD.search(listed)
        return (head[1], head[2]) if head else ("", "")

    def _fetch(self, *refspecs: str) -> None:
        self._call("fetch", ["--quiet", "--prune", "--no-tags", "--no-write-fetch-head"], *refspecs)

    def _record(self, branch: str, commit: str) -> None:
        found = {"default_branch": branch, "fetched_commit": commit, "fetched_at": timezone.now()}
        with transaction.atomic():
            lock_workspace(self.repository.workspace_id)
            self._row.update(**found)
            clear_problem(self.repository, source=FETCH)
        vars(self.repository).update(found)
        release_connection()

    def _take(self, change: Change) -> None:
        commit = _checked_commit(change.commit)
        if not self.find(change.base):
            raise GitError(
                f"The change starts from commit {change.base[:10]}, which the repository does not have. "
                "Push that commit first."
            )
        if self.git.commit_of(ref := f"refs/kept/{commit}") and self.has(commit):
            self.git.run("rev-list", "--quiet", "--objects", commit, "--not", change.base)
            return
        pack = bytes(change.bundle).partition(b"\n\n")[2]
        with self.locked():
            if pack:
                # Not `git bundle unbundle`, which does not check what an outside agent has sent.
                self.git.run("index-pack", "--stdin", "--fix-thin", "--strict", given=pack)
            if not self.has(commit):
                raise GitError(f"The change does not carry its commit {commit[:10]}.")
            self.git.run("update-ref", ref, commit)

    def _is_damaged(self) -> bool:
        try:
            self.git.run("fsck", "--no-dangling", "--no-progress", seconds=TRANSFER_SECONDS)
        except GitError:
            return True
        # A git that was killed leaves these, and they stop every later one.
        return any((self.folder / "git").rglob("*.lock"))

    def _start_afresh(self, hashing: str = "sha1") -> None:
        shutil.rmtree(self.folder)
        self.folder.mkdir()
        self._git.run("init", "--bare", "--quiet", "--template=", f"--object-format={hashing}")
        (self.folder / "git" / "info").mkdir()
        (self.folder / "git" / "info" / "attributes").write_text(_ATTRIBUTES)

    def _checked_ref(self, ref: str) -> str:
        is_plain = ref.startswith("refs/") and ref.isprintable()
        if not is_plain or self.git.run("check-ref-format", ref, ok=(0, 1)).returncode:
            raise GitError(f"“{one_line(ref, 100)}” is not the name of a ref.")
        return ref

    def _call(
        self, command: str, options: list[str], *refs: str, seconds: int = TRANSFER_SECONDS, **variables: str
    ) -> str:
        """Run a command that talks to the remote. Only these are given the token."""
        try:
            user, token = login_of(self.repository)
            login = base64.b64encode(f"{user}:{token}".encode()).decode() if token else ""
            conceal(login)
            variables |= self._way_to_remote(login)
        except Refused as refusal:
            raise RemoteError(str(refusal)) from None
        arguments = (command, *options, "--", self.repository.url, *refs)
        done = self.git.run(*arguments, given=b"", ok=range(256), seconds=seconds, **variables)
        printed, said = done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
        if not done.returncode:
            return printed
        rejection = re.search(r"^!\t.*\t(.*)", printed, re.MULTILINE)
        said = f"{rejection[1]} {said}" if rejection else said
        for secret in filter(None, (login, token)):
            said = said.replace(secret, HIDDEN)
        said = "Git says: " + one_line(plain(re.sub(r"(?m)^hint:.*", "", said)), 500)
        if rejection and re.search("fetch first|non-fast-forward", said):
            raise PushRefused("The branch has other commits on the remote, and nothing is pushed by force.")
        if rejection:
            raise PushRefused(said)
        raise RemoteError(
            remotes.explained(self.repository, said), is_refused_login=remotes.is_refused_login(said)
        )

    def _way_to_remote(self, login: str) -> dict[str, str]:
        url = self.repository.url
        transport = remotes.transport_of(url)
        config, variables = {**_CONFIG, f"protocol.{transport}.allow": "always"}, {}
        if transport == "file":
            remotes.checked_path(url.removeprefix("file://"))
        elif transport == "ssh":
            config["core.sshCommand"] = f"ssh -o BatchMode=yes -o ConnectTimeout={ASKING_SECONDS}"
            variables = _inherited("SSH_AUTH_SOCK")
        elif self.repository.may_be_private:
            unproxied = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
            variables = _inherited(*_PROXIES)
            variables["no_proxy"] = ",".join(filter(None, [unproxied, "localhost,127.0.0.1,::1"]))
        else:
            config["http.curloptResolve"] = _pinned(url)
        if login:
            config[f"http.{url}.extraHeader"] = f"Authorization: Basic {login}"
        variables |= {_AUTHORITIES[name]: value for name, value in _inherited(*_AUTHORITIES).items()}
        return variables | as_variables(config)


def _pinned(url: str) -> str:
    """Refuse a private host, and tell curl the address that was checked: a second look-up may differ."""
    parts = urlsplit(url)
    address = public_address(host := parts.hostname or "")
    port = parts.port or (443 if parts.scheme == "https" else 80)
    return "" if host == address else f"{host}:{port}:{f'[{address}]' if ':' in address else address}"


def _checked_commit(commit: str) -> str:
    if not is_commit(commit):
        raise GitError(f"“{one_line(commit, 70)}” is not the id of a commit.")
    return commit


def _inherited(*names: str) -> dict[str, str]:
    return {name: os.environ[name] for name in names if os.environ.get(name)}
