"""The checks of `agentrq doctor`."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from enum import StrEnum
from importlib.metadata import version
from urllib.parse import urlsplit

from django.apps import apps
from django.conf import settings
from django.db import connection
from django.template.defaultfilters import filesizeformat, pluralize
from django.urls import reverse

from agentrq import environment
from agentrq.models import Heartbeat
from agentrq.ops.backup import KEY
from agentrq.ops.restore import MARK, has_been_used
from agentrq.ops.schema import DatabaseSchema
from foundation.accounts.models import User
from foundation.encryption import is_readable
from foundation.errors import Refused
from foundation.git import Git, GitError
from foundation.llm.calls import Meter, endpoint_of
from foundation.llm.checks import probe
from foundation.llm.models import ChatModel, ModelCall
from foundation.llm.similarity import embeddings
from foundation.llm.types import ModelError
from foundation.text import one_line
from tasks.code.mirror import OLDEST_GIT
from tasks.code.models import Repository
from workspaces.models import Workspace

LITTLE_ROOM, NO_ROOM = 1_000_000_000, 50_000_000
# The commands that are clients load no settings. They read the first, and `agentrq work` sets the others.
_OF_CLIENTS = {"AGENTRQ_TOKEN", "AGENTRQ_TASK_ID", "AGENTRQ_ATTACHMENTS_DIR", "AGENTRQ_OUTPUT_DIR"}


class Level(StrEnum):
    OK = "ok"
    WARNING = "warning"
    PROBLEM = "PROBLEM"


@dataclass(frozen=True)
class Finding:
    """What `agentrq doctor` says about one thing."""

    level: Level
    text: str
    fix: str = ""


def ok(text: str) -> Finding:
    return Finding(Level.OK, text)


def warning(text: str, fix: str) -> Finding:
    return Finding(Level.WARNING, text, fix)


def problem(text: str, fix: str) -> Finding:
    return Finding(Level.PROBLEM, text, fix)


def check_settings() -> Iterator[Finding]:
    known = environment.names_read | _OF_CLIENTS
    for name in sorted(name for name in os.environ if name.startswith("AGENTRQ_") and name not in known):
        nearest = get_close_matches(name, known, n=1, cutoff=0.8)
        yield warning(f"{name} is not a setting.", f"Did you mean {nearest[0]}?" if nearest else "Remove it.")
    if settings.DEBUG:
        yield warning("Visitors are shown debug pages.", "Unset AGENTRQ_DEBUG.")
    if (settings.MODEL_API_KEY or settings.MODEL_BASE_URL) and not settings.MODEL_NAME:
        yield warning("OPENAI_BASE_URL and OPENAI_API_KEY are not used.", "Name the model in AGENTRQ_MODEL.")
    public = urlsplit(settings.PUBLIC_URL)
    if public.scheme == "http" and public.hostname not in ("localhost", "127.0.0.1", "::1"):
        yield warning(
            "Passwords and tokens cross the network unencrypted.",
            "Put a proxy with TLS in front, and start AGENTRQ_URL with https://.",
        )
    key = settings.DATA_DIR / KEY
    if os.name == "posix" and key.exists() and key.stat().st_mode & 0o077:
        yield warning("Other users may read the secret key.", f"Run: chmod 600 {key}")
    yield ok("Every variable has a valid value.")


def check_disk() -> Iterator[Finding]:
    free = shutil.disk_usage(settings.DATA_DIR).free
    text = f"{settings.DATA_DIR} has {filesizeformat(free)} free."
    fix = f"Make room: see `agentrq prune --help`, and look in {settings.BACKUP_DIR}."
    yield problem(text, fix) if free < NO_ROOM else warning(text, fix) if free < LITTLE_ROOM else ok(text)


def check_embeddings() -> Iterator[Finding]:
    if reason := embeddings.unavailable_reason():
        yield ok(f"{reason} Memory and routing go by words alone.")
        return
    try:
        embeddings.load(settings.EMBEDDING_MODEL)
    except Exception as error:
        yield warning(
            f"{one_line(str(error), 300)} Memory and routing go by words alone.",
            "Set AGENTRQ_EMBEDDING_MODEL to a folder with the model, or to off.",
        )
    else:
        yield ok(f"{settings.EMBEDDING_MODEL} loads.")


def check_database() -> Iterator[Finding]:
    if unfinished := unfinished_restore():
        yield unfinished
        return
    schema = DatabaseSchema()
    try:
        schema.refuse_newer(schema.applied, "The database")
    except Refused:
        yield problem(
            "It is from a newer version.", "Install that version, or restore a backup from this one."
        )
        return
    if schema.is_behind:
        state = "is from an earlier version" if schema.applied else "is empty"
        yield problem(f"It {state}.", "Start AgentRQ, which brings it up to date.")
        return
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA quick_check(1)" if connection.vendor == "sqlite" else "SHOW server_encoding")
        answer = cursor.fetchone()[0]
    if answer in ("ok", "UTF8"):
        yield ok(f"{connection.display_name} answers, and its tables are up to date.")
    elif connection.vendor == "sqlite":
        yield problem(
            f"The file is damaged ({one_line(answer, 200)}).",
            "Stop AgentRQ, move the file away with its -wal file, and `agentrq restore` your latest backup.",
        )
    else:
        yield problem(f"Its encoding is {answer}.", "Back it up, and restore it into a database in UTF8.")


def check_workers() -> Iterator[Finding]:
    living = list(Heartbeat.objects.living().order_by("process"))
    if not living:
        yield problem("None is alive, so no task starts.", _how_to_start_one())
        return
    yield ok(f"Alive: {', '.join(each.process for each in living)}.")
    if others := [each for each in living if each.version != version("agentrq")]:
        yield warning(
            f"{others[0].process} runs version {others[0].version}, not {version('agentrq')}.",
            "Restart every process on one version.",
        )


def _how_to_start_one() -> str:
    if not settings.REDIS_URL:
        return "Start `agentrq`. If it is running, give this command the same environment."
    import redis

    try:
        with redis.Redis.from_url(settings.REDIS_URL, socket_connect_timeout=5, socket_timeout=5) as client:
            waiting = client.llen(settings.CELERY_TASK_DEFAULT_QUEUE)
    except (redis.RedisError, ValueError):
        return "Fix the broker first."
    if waiting:
        return "Start `agentrq worker`: messages are waiting in Redis."
    return "Start `agentrq beat`, which sends no messages now, and `agentrq worker` unless it is running."


def check_people() -> Iterator[Finding]:
    admins = list(User.objects.account_admins())
    if count := sum(each.has_usable_password() for each in admins):
        yield ok(f"{count} admin{pluralize(count)}.")
    elif admins:
        yield warning(
            "No admin has set a password yet.",
            f"Open the invitation link, or get another: agentrq user reset-password {admins[0].username}",
        )
    else:
        yield warning("There is no admin.", "Run: agentrq user invite NAME --role admin")


def check_secrets() -> Iterator[Finding]:
    unreadable, count = [], 0
    for model in apps.get_models():
        fields = [field.name for field in model._meta.concrete_fields if field.name.startswith("encrypted_")]
        for row in model._base_manager.all() if fields else ():
            stored = [value for field in fields if (value := getattr(row, field))]
            count += len(stored)
            if not all(map(is_readable, stored)):
                unreadable.append(f"the {model._meta.verbose_name} “{one_line(str(row), 60)}”")
    if unreadable:
        yield problem(
            f"The secret key cannot read what is stored for {', '.join(unreadable)}.",
            "Put the earlier key in AGENTRQ_OLD_SECRET_KEYS, or enter these secrets again.",
        )
    else:
        yield ok(f"{count} stored, none unreadable.")


def check_git() -> Iterator[Finding]:
    repositories = list(Repository.objects.select_related("workspace"))
    report, wanted = problem if repositories else warning, ".".join(map(str, OLDEST_GIT))
    try:
        installed = Git(settings.DATA_DIR).text("version").removeprefix("git version ")
    except GitError as error:
        yield report(f"{error} No workspace can use a repository.", f"Install git {wanted} or later.")
        return
    if tuple(map(int, re.findall(r"\d+", installed)[:2])) < OLDEST_GIT:
        yield report(f"Version {installed} is too old for repositories.", f"Install git {wanted} or later.")
    else:
        yield ok(f"Version {installed}.")
    for each in repositories:
        if each.problem and not each.workspace.archived_at:
            yield warning(f"{each}: {each.problem}", f"See {each.get_absolute_url()}.")


def check_models() -> Iterator[Finding]:
    models = list(ChatModel.objects.all())
    if not models:
        needs_one = {each.is_external for each in Workspace.objects.all()} != {True}
        fix = f"Add one at {reverse('models')}, or set AGENTRQ_MODEL."
        yield (
            warning("There is none.", fix) if needs_one else ok("There is none; outside agents do the work.")
        )
    yield from map(_check_model, models)


def _check_model(model: ChatModel) -> Finding:
    page = reverse("model", args=[model.id])
    if model.is_local:
        # A call would load a second copy of it into this process.
        if model.state == ChatModel.State.FAULTY:
            return problem(f"{model}: {model.state_note}", f"Test it again at {page}.")
        return ok(f"{model} is {model.state}; a local model is not called from here.")
    is_from_environment = model.source == ChatModel.Source.ENVIRONMENT
    try:
        probe(replace(endpoint_of(model), may_think=False), Meter(model, ModelCall.Purpose.CHECK))
    except (ModelError, Refused) as error:
        where = (
            "AGENTRQ_MODEL, OPENAI_BASE_URL and OPENAI_API_KEY" if is_from_environment else f"it at {page}"
        )
        return problem(f"{model}: {error}", f"Check {where}.")
    if model.state == ChatModel.State.FAULTY:
        return warning(f"{model} answers, but is still marked as faulty.", f"Test the connection at {page}.")
    return ok(f"{model} answers.")


def unfinished_restore() -> Finding | None:
    """Report an empty database whose restore was cut short. It must not pass for a new installation."""
    if not (mark := settings.DATA_DIR / MARK).exists() or has_been_used():
        return None
    return problem(
        f"The restore of {mark.read_text()} was cut short, so there is no data.",
        f"Run `agentrq restore` again, or delete {mark} to start afresh.",
    )
