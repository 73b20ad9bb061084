"""`agentrq user`, `token`, `backup`, `restore`, `prune` and `doctor`, which need no admin who can log in."""

import os
import sys
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db import Error as DatabaseError
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils import timezone

from agentrq import environment
from agentrq.cli import startup
from agentrq.cli.startup import prepare_database, reach_database, startup_lock
from agentrq.ops import restore as op_restore
from agentrq.ops.backup import write_backup
from agentrq.ops.checks import (
    Finding,
    Level,
    check_database,
    check_disk,
    check_embeddings,
    check_git,
    check_models,
    check_people,
    check_secrets,
    check_settings,
    check_workers,
    ok,
    problem,
)
from foundation.accounts.actors import COMMAND_LINE, Role
from foundation.accounts.models import User, audit
from foundation.accounts.services import issue_password_link, set_password
from foundation.errors import Refused
from foundation.text import one_line, plain, slug_of, storable
from integrations.presence import web_address
from tasks.services import prune_transcripts
from workspaces.members.services import invite
from workspaces.models import Workspace
from workspaces.services import workspace_named
from workspaces.tokens.models import Token
from workspaces.tokens.services import create_token, revoke_token

NAMES_SHOWN = 20
Check = Callable[[], Iterator[Finding]]
_ON_THE_DATA: dict[str, Check] = {
    "Workers": check_workers,
    "People": check_people,
    "Secrets": check_secrets,
    "Git": check_git,
    "Models": check_models,
}


def list_people() -> None:
    prepare_database()
    for user in User.objects.order_by("username"):
        print(user.username, user.role, "active" if user.is_active else "deactivated", sep="\t")


def invite_person(username: str, role: str, workspace_names: list[str]) -> None:
    prepare_database()
    workspaces = list(set(map(workspace_with, workspace_names))) or None
    _print_link(invite(username, by=COMMAND_LINE, role=Role(role), workspaces=workspaces))


def reset_password(username: str, stdin: bool) -> None:
    prepare_database()
    try:
        user = User.objects.get_by_natural_key(username)
    except User.DoesNotExist:
        raise Refused(f"There is nobody called {username}. `agentrq user list` shows who there is.") from None
    if stdin:
        set_password(user, sys.stdin.readline().rstrip("\r\n"), by=COMMAND_LINE)
    else:
        _print_link(issue_password_link(user, by=COMMAND_LINE))


def _print_link(secret: str) -> None:
    origin = settings.PUBLIC_URL or web_address()
    print((origin or "http://127.0.0.1:8000") + reverse("join", args=[secret]))
    if not origin:
        print("If the server is at another address, change the link or set AGENTRQ_URL.", file=sys.stderr)


def make_token(
    workspace_name: str | None, supervisor: bool, name: str, read_only: bool, submit_only: bool
) -> None:
    if supervisor == (submit_only or workspace_name is not None):
        raise Refused("Choose --supervisor, --workspace NAME, or --submit-only with or without --workspace.")
    prepare_database()
    workspace = None if workspace_name is None else workspace_with(workspace_name)
    print(create_token(name, workspace, by=COMMAND_LINE, is_read_only=read_only, is_submit_only=submit_only))
    if workspace and not (workspace.is_external or submit_only):
        print(f"The built-in agent runs {workspace}. Switch that on its Connect tab.", file=sys.stderr)


def list_tokens() -> None:
    prepare_database()
    for token in Token.objects.filter(revoked_at=None):
        opens = token.workspace_id or ("supervisor, read-only" if token.is_read_only else "supervisor")
        if token.is_submit_only:
            opens = f"{token.workspace_id or 'any workspace'}, submit-only"
        print(token.id, opens, token.name, sep="\t")


def end_token(token_id: str) -> None:
    prepare_database()
    token = Token.objects.filter(pk=storable(token_id)).first()
    if token is None:
        # Not quoted, since it may be the token itself.
        raise Refused("There is no token with that id. `agentrq token list` shows the ids.")
    revoke_token(token, by=COMMAND_LINE)


def workspace_with(name: str) -> Workspace:
    if workspace := workspace_named(storable(name), COMMAND_LINE):
        return workspace
    names = Workspace.objects.open().values_list("name", flat=True)[:NAMES_SHOWN]
    known = f"Try one of: {', '.join(map(slug_of, names))}." if names else "Create one in the browser first."
    raise Refused(f"There is no workspace with the id or name “{one_line(name, 80)}”. {known}")


def backup(file: str, with_key: bool) -> None:
    if (path := Path(file)).is_dir():
        path /= f"agentrq-{timezone.now():%Y%m%d-%H%M%S}.zip"
    elif file.endswith(("/", os.sep)):
        raise Refused(f"There is no folder {file}. Make it first.")
    reach_database()
    rows = write_backup(path, with_key=with_key)
    print(path)
    about_key = (
        "It holds the secret key, so whoever has it can read the stored API keys and other secrets."
        if with_key
        else "It does not hold the secret key, which the stored secrets need. Keep a copy of that apart."
    )
    if environment.text("AGENTRQ_OLD_SECRET_KEYS"):
        about_key += " Keep AGENTRQ_OLD_SECRET_KEYS too, which no backup holds."
    print(f"Backed up {rows:,} rows. {about_key}", file=sys.stderr)


def restore(file: Path, replace: bool) -> None:
    with startup_lock():
        restored = op_restore.restore(file, may_replace=replace)
    made_at = f"{restored.manifest['created_at'][:19].replace('T', ' ')} UTC"
    audit(COMMAND_LINE, "restore_backup", "", made_at=made_at)
    rows = sum(table["rows"] for table in restored.manifest["tables"].values())
    print(f"Restored {rows:,} rows, as they were at {made_at}.")
    if restored.replaced:
        print(f"The data from before is in {restored.replaced}")
    if restored.earlier_key:
        print(f"The backup's secret key is now in use. The one from before is in {restored.earlier_key}")
    if not restored.has_its_key:
        print(
            "The backup was made with another secret key. Put that key in AGENTRQ_OLD_SECRET_KEYS, "
            "or enter the stored secrets again; `agentrq doctor` lists them."
        )


def prune(days: int, dry_run: bool) -> None:
    prepare_database()
    pruned = prune_transcripts(timezone.now() - timedelta(days=days), by=COMMAND_LINE, is_dry_run=dry_run)
    print(
        f"{'Would prune' if dry_run else 'Pruned'} {pruned.lines:,} line{pluralize(pruned.lines)} "
        f"with {pruned.characters:,} characters from {pruned.tasks:,} task{pluralize(pruned.tasks)}."
    )


def doctor() -> None:
    """Say what is wrong and how to fix it. It repairs and migrates nothing."""
    passed = [
        _report("Settings", check_settings),
        _report("Disk", check_disk),
        _report("Embeddings", check_embeddings),
        _report("Broker", _check_broker),
    ]
    if has_database := _report("Database", _check_database):
        passed += [_report(subject, check) for subject, check in _ON_THE_DATA.items()]
    else:
        print(f"Not checked without the database: {', '.join(_ON_THE_DATA).lower()}.")
    sys.exit(0 if has_database and all(passed) else 1)


def _report(subject: str, check: Check) -> bool:
    has_passed = True
    for finding in _findings(check):
        has_passed &= finding.level != Level.PROBLEM
        print(plain(f"{finding.level:8} {subject:11} {finding.text}"), flush=True)
        if finding.fix:
            print(plain(f"{'':20} Fix: {finding.fix}"), flush=True)
    return has_passed


def _findings(check: Check) -> Iterator[Finding]:
    try:
        yield from check()
    except DatabaseError as error:
        yield problem(
            f"The database failed ({one_line(str(error), 200)}).",
            "Run this again. If it persists, restore your latest backup with `agentrq restore`.",
        )


def _check_broker() -> Iterator[Finding]:
    try:
        startup.check_broker("serve")
    except Refused as error:
        yield problem(str(error), "Start Redis, or correct the variable. No work is lost meanwhile.")
    else:
        yield ok(
            "Redis answers." if settings.REDIS_URL else "It is inside the process; REDIS_URL is not set."
        )


def _check_database() -> Iterator[Finding]:
    try:
        startup.reach_database()
    except Refused as error:
        yield problem(
            str(error), "Start its server or correct its address. If it is damaged, restore a backup."
        )
    else:
        yield from check_database()
