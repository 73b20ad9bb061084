"""An admin connects a repository to a workspace, changes its settings or disconnects it."""

from typing import Any

from django.db import transaction
from django.db.models import F
from django.db.models.functions import Now
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import Actor, Role
from foundation.accounts.models import audit
from foundation.database.versions import VersionCheck, any_version
from foundation.encryption import decrypt, encrypt
from foundation.errors import Refused, checked_text
from foundation.ids import new_id
from foundation.observability.logs import conceal, redact
from foundation.signals import Topic, announce, wake
from foundation.text import one_line
from tasks.code.models import Repository
from tasks.code.remotes import Remote, guessed_host, is_on_the_web, origin_of, read_remote
from workspaces.models import Workspace, lock_workspace
from workspaces.needs.models import Need
from workspaces.services import update_workspace

TOKEN = 2_000
PROBLEM = 1_000
SETTINGS = ("host", "after_approval", "issue_label", "reviews_pull_requests")


def repository_of(workspace: Workspace) -> Repository | None:
    return Repository.objects.filter(workspace=workspace).first()


@transaction.atomic
def set_up_code(
    workspace: Workspace,
    test_command: str,
    *,
    by: Actor,
    check: VersionCheck = any_version,
    **connection: Any,
) -> None:
    """Save the test command, and connect a repository if an address or a token is given: both or neither."""
    by.require(Role.ADMIN, workspace.id)
    lock_workspace(workspace.id)
    check()
    update_workspace(workspace, by=by, test_command=test_command)
    if connection["url"] or connection["token"]:
        connect_repository(workspace, by=by, **connection)


@transaction.atomic
def connect_repository(
    workspace: Workspace,
    url: str = "",
    *,
    by: Actor,
    token: str = "",
    drops_token: bool = False,
    host: str | None = None,
    after_approval: str | None = None,
    issue_label: str | None = None,
    reviews_pull_requests: bool | None = None,
) -> Repository:
    """Connect a repository, or change the one that is connected. What is left out stays as it is.

    Another address makes another `Repository`, so that nothing known of the old one is taken for the new.
    """
    by.require(Role.ADMIN, workspace.id)
    lock_workspace(workspace.id)
    old = repository_of(workspace)
    remote = Remote(old.url) if old and url.strip() in ("", old.url) else read_remote(url)
    repository = old if old and old.url == remote.url else _replace(old, workspace, remote.url, by)
    _set_token(repository, remote, token, drops_token, by)
    given = zip(SETTINGS, (host, after_approval, issue_label, reviews_pull_requests), strict=True)
    vars(repository).update({name: value for name, value in given if value is not None})
    _check_settings(repository)
    repository.save()
    _try_again(repository)
    audit(
        by,
        "connect_repository" if repository is not old else "change_repository",
        workspace.id,
        url=repository.url,
        has_token=bool(repository.encrypted_token),
        **{name: getattr(repository, name) for name in SETTINGS},
    )
    return Repository.objects.get(pk=repository.pk)


@transaction.atomic
def fetch_again(workspace: Workspace, *, by: Actor) -> None:
    _try_again(_locked(workspace, by))
    audit(by, "fetch_repository", workspace.id)


@transaction.atomic
def disconnect_repository(workspace: Workspace, *, by: Actor) -> None:
    """Forget the repository and its token. Tasks keep their changes."""
    repository = _locked(workspace, by)
    audit(by, "disconnect_repository", workspace.id, url=repository.url)
    _delete(repository)


def copy_repository(source: Workspace, target: Workspace, *, by: Actor) -> None:
    """Give a workspace that takes over part of another's work the same repository.

    Issues and pull requests still go to the source alone, or each would become two tasks.
    """
    by.require_owner()
    if repository := repository_of(source):
        repository.id, repository.workspace, repository.connected_at = new_id(), target, timezone.now()
        repository.issue_label, repository.reviews_pull_requests = "", False
        repository.save(force_insert=True)
        _try_again(repository)
        audit(by, "connect_repository", target.id, url=repository.url)


def token_of(repository: Repository) -> str:
    """Return the token, or nothing if there is none. Raises `Unreadable`."""
    return login_of(repository)[1]


def login_of(repository: Repository) -> tuple[str, str]:
    user, _, token = decrypt(repository.encrypted_token, "token").rpartition("\n")
    conceal(token)
    # GitHub's apps need this name, and other hosts take any.
    return user or "x-access-token", token


@transaction.atomic
def report_problem(repository: Repository, text: str, *, source: str = "host") -> None:
    """Tell the admins why the repository cannot be used, in its one notice. The first source keeps it."""
    text = one_line(redact(text), PROBLEM)
    # What an earlier token ran into says nothing of this one.
    ours = Repository.objects.filter(
        pk=repository.pk, encrypted_token=repository.encrypted_token, problem_source__in=("", source)
    ).exclude(problem=text)
    if not ours.exists():
        return
    lock_workspace(repository.workspace_id)
    if ours.update(problem=text, problem_source=source):
        repository.problem, repository.problem_source = text, source
        Need.objects.get_or_create(
            kind=Need.Kind.REPOSITORY,
            subject_id=repository.id,
            defaults={"workspace_id": repository.workspace_id, "role": Role.ADMIN},
        )
        announce(Topic.WORKSPACE, repository.workspace_id)


@transaction.atomic
def clear_problem(repository: Repository, *, source: str = "host") -> None:
    """Take the notice away, if this source had reported it."""
    ours = Repository.objects.filter(pk=repository.pk, problem_source__in=("", source)).exclude(problem="")
    if not ours.exists():
        return
    lock_workspace(repository.workspace_id)
    if ours.update(problem="", problem_source=""):
        repository.problem = repository.problem_source = ""
        _drop_notice(repository)


def _locked(workspace: Workspace, by: Actor) -> Repository:
    by.require(Role.ADMIN, workspace.id)
    lock_workspace(workspace.id)
    if repository := repository_of(workspace):
        return repository
    raise Refused(f"{workspace} has no repository.")


def _replace(old: Repository | None, workspace: Workspace, url: str, by: Actor) -> Repository:
    if not (is_on_the_web(url) or by.is_account_admin):
        raise Refused(
            "A path or an SSH address uses the server's own rights, so it needs an admin who has every "
            "workspace. Use an https:// address.",
            field="url",
        )
    new = Repository(workspace_id=workspace.id, url=url, may_be_private=by.is_account_admin)
    new.host = guessed_host(url)
    if old and origin_of(url) and origin_of(url) == origin_of(old.url):
        vars(new).update({name: getattr(old, name) for name in SETTINGS})
        # Otherwise an admin could read whatever else somebody's token opens.
        if by.is_account_admin or by.id == old.token_by_id:
            new.encrypted_token = old.encrypted_token
            new.token_by_id, new.token_by_name = old.token_by_id, old.token_by_name
    if old:
        _delete(old)
    return new


def _set_token(repository: Repository, remote: Remote, token: str, drops_token: bool, by: Actor) -> None:
    if token := checked_text(token or remote.password, "token", TOKEN, required=False):
        if not is_on_the_web(repository.url):
            raise Refused("A token is only for an https:// address.", field="token")
        if not (token.isascii() and (token + remote.user).isprintable()):
            raise Refused("A token is one line of plain letters, digits and signs.", field="token")
        repository.encrypted_token = encrypt(f"{remote.user}\n{token}" if remote.user else token)
        repository.token_by_id, repository.token_by_name = by.id, by.name
    elif drops_token:
        repository.encrypted_token = repository.token_by_id = repository.token_by_name = ""


def _check_settings(repository: Repository) -> None:
    for name, choices in (("host", Repository.Host), ("after_approval", Repository.AfterApproval)):
        if getattr(repository, name) not in choices.values:
            raise Refused(f"Choose one of: {', '.join(map(repr, choices.values))}.", field=name)
    try:
        repository.issue_label = checked_text(repository.issue_label, "label", limits.NAME, required=False)
    except Refused as refusal:
        raise Refused(str(refusal), field="issue_label") from None
    if repository.host and not is_on_the_web(repository.url):
        raise Refused("Pull requests and issues need the repository's https:// address.", field="host")
    wants_host = (
        repository.after_approval == Repository.AfterApproval.PULL_REQUEST
        or repository.issue_label
        or repository.reviews_pull_requests
    )
    if wants_host and not repository.host:
        raise Refused("Pull requests and issues need a host: GitHub, Gitea or Forgejo.", field="host")


def _try_again(repository: Repository) -> None:
    Repository.objects.filter(pk=repository.pk).update(
        problem="", problem_source="", fetch_at=Now(), fetches=F("fetches") + 1, saved_at=timezone.now()
    )
    _drop_notice(repository)
    wake("fetch_repositories")


def _delete(repository: Repository) -> None:
    _drop_notice(repository)
    Repository.objects.filter(pk=repository.pk).delete()
    wake("remove_mirrors")


def _drop_notice(repository: Repository) -> None:
    Need.objects.filter(kind=Need.Kind.REPOSITORY, subject_id=repository.id).delete()
    announce(Topic.WORKSPACE, repository.workspace_id)
