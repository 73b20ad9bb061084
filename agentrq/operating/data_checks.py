"""Checks of the database, and of what it says about workers, people, secrets and models."""

from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version

from django.apps import apps
from django.conf import settings
from django.db import connection
from django.template.defaultfilters import pluralize
from django.urls import reverse

from agentrq.operating import heartbeats
from agentrq.operating.findings import Finding, ok, problem, warning
from agentrq.operating.restoring import unfinished_restore
from agentrq.operating.schema import Schema
from foundation.accounts.models import User
from foundation.encryption import is_readable
from foundation.errors import Refused
from foundation.llm.calls import Meter, endpoint_of
from foundation.llm.models import ChatModel, ModelCall
from foundation.llm.probe import probe
from foundation.llm.types import ModelError
from foundation.text import one_line
from workspaces.models import Workspace


def check_database() -> Iterator[Finding]:
    if unfinished := unfinished_restore():
        yield unfinished
        return
    schema = Schema()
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
    living = list(heartbeats.living().order_by("process"))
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
