"""Finds the worker, task or request that somebody names, among those that they may see."""

import re
from typing import Annotated

from pydantic import Field

from foundation.accounts.actors import Actor
from foundation.errors import NotFound, Refused
from foundation.ids import ID_PATTERN
from foundation.text import did_you_mean, slug_of, storable
from supervision.requests.models import Request, RequestQuerySet
from supervision.talk.facts.wording import LISTED, quoted
from supervision.talk.tools import Asker
from supervision.threads.queries import thread_of
from tasks.models import Task
from workspaces.models import Workspace

WorkerName = Annotated[str, Field(description="A worker's name.")]
AnyWorker = Annotated[str, Field(description="A worker's name. Leave it out for all.")]
WorkWords = Annotated[
    str, Field(description='Leave it out for "this" or "that". Else an id, or words to find the newest by.')
]
_EVERYBODY = set("the our all any every everyone everybody whole team worker workers workspaces".split())
_THAT = set(
    "this that it the my last latest previous earlier whole one task request work turn thread".split()
)
_AROUND_A_NAME = re.compile(r"^(?:the|our)-|-(?:worker|workspace|agent|team)$")


def worker_named(actor: Actor, name: str) -> Workspace:
    """Find a worker by its id, its name or a part of that. One that the actor cannot see does not exist."""
    if (workspace := worker_or_all(actor, name)) is None:
        raise Refused(f"Name one worker. {_workers_in_words(actor)}")
    return workspace


def worker_or_all(actor: Actor, name: str) -> Workspace | None:
    """As `worker_named`, but no name, or one such as "everyone", gives None."""
    name = name[:200].strip()
    visible = Workspace.objects.visible_to(actor)
    slugs = {each: slug_of(each.name) for each in visible.only("name", "archived_at").order_by("-created_at")}
    whole = slug_of(name)
    core = _AROUND_A_NAME.sub("", whole)
    found = [each for each in slugs if name == each.id or name.casefold() == each.name.casefold()]
    found = found or [each for each, slug in slugs.items() if whole and slug == whole]
    if not found and _has_only(whole, _EVERYBODY):
        return None
    found = found or [each for each, slug in slugs.items() if slug == core]
    found = found or [each for each, slug in slugs.items() if f"-{core}" in f"-{slug}"]
    found = [each for each in found if not each.archived_at] or found
    if not found:
        advice = did_you_mean(name, map(str, slugs))
        raise NotFound(f"There is no worker {quoted(name)}.{advice} {_workers_in_words(actor)}")
    if len(names := sorted({each.name for each in found})) > 1:
        raise Refused(f"Several workers fit {quoted(name)}, such as {', '.join(names[:LISTED])}.")
    return visible.get(pk=found[0].pk)


def _has_only(slug: str, words: set[str]) -> bool:
    return words.issuperset(filter(None, slug.split("-")))


def _workers_in_words(actor: Actor) -> str:
    most = 3 * LISTED
    names = list(Workspace.objects.visible_to(actor).lasting().values_list("name", flat=True)[: most + 1])
    return f"The workers are: {', '.join(names[:most]) or 'none yet'}{' and others' * (len(names) > most)}."


def requests_for_work(asker: Asker) -> RequestQuerySet:
    """List the requests that the asker sees, without talk about the team."""
    visible = Request.objects.visible_to(asker.actor).briefly().exclude(pk=asker.request.pk)
    talk = (Request.State.CONSULTING, Request.State.REPLIED)
    return visible.exclude(about=Request.About.TEAM).exclude(state__in=talk)


def work_named(asker: Asker, words: str) -> Task | Request:
    """Find a task or a request by its id, its address or its words. Without any, find what "that" is."""
    words = storable(words[:200]).strip()
    if _has_only(slug_of(words), _THAT):
        return _work_before(asker)
    requests = requests_for_work(asker)
    tasks = Task.objects.visible_to(asker.actor).briefly().select_related("workspace")
    ids = re.findall(rf"\b{ID_PATTERN}\b", words)
    if named := requests.filter(pk__in=ids).first() or tasks.filter(pk__in=ids).first():
        return named
    words = words.strip("\"'“”").removesuffix("…")
    found: list[Task | Request] = list(requests.mentioning(words)[: LISTED + 1])
    found = found or list(tasks.mentioning(words).order_by("-created_at")[: LISTED + 1])
    if not found:
        raise NotFound(f"No task or request has the words {quoted(words)}. Try fewer.")
    return next((each for each in found if words.casefold() in each.title.casefold()), found[0])


def _work_before(asker: Asker) -> Task | Request:
    """Find the work that a question follows. Where it follows none, that is the asker's latest."""
    actor = asker.actor
    if before := [
        each for each in thread_of(asker.request, actor).earlier if isinstance(each, Task) or not each.is_talk
    ]:
        return before[-1]
    tasks = Task.objects.visible_to(actor).briefly().select_related("workspace")
    own = {**actor.signature, "created_at__lt": asker.request.created_at}
    latest = [
        requests_for_work(asker).filter(**own).first(),
        tasks.filter(**own).order_by("-created_at").first(),
    ]
    if not any(latest):
        raise NotFound("This question follows no work. Name a task or a request.")
    return max(filter(None, latest), key=lambda each: each.created_at)
