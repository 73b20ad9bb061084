"""Ready-made workspaces with a few tasks each, for a first look. Each is a TOML file in this folder."""

import tomllib
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from django.db import transaction

from foundation.accounts.actors import Actor
from foundation.errors import Refused
from tasks.services import NewTask, create_task
from workspaces.services import create_workspace
from workspaces.shapes import Shape, ShapeKind

# Triage is first because its short answers are ready soonest, even on a slow model.
_KEYS = ("support-triage", "backend-review", "content", "data-analysis")


@dataclass(frozen=True)
class Starter:
    key: str
    name: str
    summary: str
    mission: str
    tasks: list[dict[str, str]]
    choices: list[str] = field(default_factory=list)
    review_limit: int | None = None


@cache
def starters() -> list[Starter]:
    folder = Path(__file__).parent
    return [Starter(key, **tomllib.loads((folder / f"{key}.toml").read_text("utf-8"))) for key in _KEYS]


@transaction.atomic
def add_starters(keys: Collection[str], *, by: Actor) -> None:
    by.require_account_admin()
    chosen = [starter for starter in starters() if starter.key in keys]
    if not chosen:
        raise Refused("Tick at least one workspace to add.")
    for starter in chosen:
        shape = Shape(ShapeKind.CHOICE, "\n".join(starter.choices)) if starter.choices else Shape()
        workspace = create_workspace(
            starter.name, mission=starter.mission, by=by, shape=shape, review_limit=starter.review_limit
        )
        for task in starter.tasks:
            title, criteria = task.get("title", ""), task.get("criteria", "")
            create_task(workspace, NewTask(task["brief"], title, criteria), by=by)
