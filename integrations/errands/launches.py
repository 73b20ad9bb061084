"""A launch's life: it starts its errand once, or says in "Needs you" why it has not."""

import logging

from django.db import InterfaceError, OperationalError, transaction
from django.db.models import F

from foundation import limits
from foundation.accounts.actors import Actor, ActorKind, Role
from foundation.accounts.audit import audit
from foundation.errors import Refused
from integrations.errands.rights import require_in_charge
from integrations.errands.starting import Answers, InputsMissing, start
from integrations.models import Chain, Launch
from integrations.models.errands import STUCK
from supervision.requests.lifecycle import CRASHED
from tasks.models import Task
from workspaces.models import Need

logger = logging.getLogger(__name__)
State = Launch.State


class ChainEnds(Refused):
    pass


def start_next_launch() -> bool:
    launch = Launch.objects.filter(state=State.PENDING).order_by("created_at").first()
    if launch:
        attempt(launch)
    return launch is not None


@transaction.atomic
def attempt(launch: Launch) -> None:
    """The work and the record of it are written together, so a crash neither loses nor repeats it."""
    if not _claim(launch, State.PENDING):
        return
    try:
        with transaction.atomic():
            _count_in_chain(launch)
            _start(launch, Answers())
    except InputsMissing as refusal:
        _stick(launch, State.WAITING, str(refusal))
    except ChainEnds as refusal:
        _stick(launch, State.HELD, str(refusal))
    except Refused as refusal:
        _stick(launch, State.FAILED, str(refusal))
    except (InterfaceError, OperationalError):
        raise
    except Exception:  # Left pending, it would hold up every launch behind it.
        logger.exception("Could not start launch %s", launch.id)
        _stick(launch, State.FAILED, CRASHED)


@transaction.atomic
def start_stuck(launch: Launch, answers: Answers, *, by: Actor) -> None:
    """Answers it, or tries it again. One that was held back begins a new chain, since somebody has looked."""
    _take_stuck(launch, by, "start_launch")
    if launch.state == State.HELD:
        by.require_person()
        launch.chain, launch.depth = Chain.objects.create(), 1
    Chain.objects.filter(pk=launch.chain_id or 0).update(started=F("started") + 1)
    _start(launch, answers)


@transaction.atomic
def skip_stuck(launch: Launch, *, by: Actor) -> None:
    _take_stuck(launch, by, "skip_launch")
    launch.state, launch.note = State.SKIPPED, f"Skipped by {by.name}. {launch.note}"
    launch.save()


def _claim(launch: Launch, *states: State) -> bool:
    if is_ours := Launch.objects.filter(pk=launch.pk, state__in=states).update(state=F("state")):
        launch.refresh_from_db()
    return bool(is_ours)


def _take_stuck(launch: Launch, by: Actor, action: str) -> None:
    require_in_charge(launch.errand, by)
    if not _claim(launch, *STUCK):
        raise Refused("This has been dealt with already.")
    Need.objects.filter(subject_id=launch.id).delete()
    audit(by, action, launch.id)


def _count_in_chain(launch: Launch) -> None:
    if launch.chain_id is None:
        return
    if launch.depth > limits.CHAIN_DEPTH:
        raise ChainEnds(
            f"Triggers have led to one another {limits.CHAIN_DEPTH} times in a row, which is the limit. "
            "They may be going round in a circle."
        )
    with_room = Chain.objects.filter(pk=launch.chain_id, started__lt=limits.STARTS_A_CHAIN)
    if not with_room.update(started=F("started") + 1):
        raise ChainEnds(
            f"One chain of triggers has started {limits.STARTS_A_CHAIN} pieces of work, which is the limit."
        )


def _start(launch: Launch, answers: Answers) -> None:
    started = start(launch, answers)
    if isinstance(started, Task):
        launch.task = started
    else:
        launch.request = started
    launch.state, launch.note = State.STARTED, ""
    launch.save()
    if launch.firing_id is None:
        _withdraw_needs(launch, State.FAILED)


def _stick(launch: Launch, state: State, note: str) -> None:
    """One row in "Needs you" stands for all that are stuck alike, but each payload has its own question."""
    errand, is_scheduled = launch.errand, launch.firing_id is None
    if is_scheduled:
        _withdraw_needs(launch, *STUCK)
    elif state != State.WAITING:
        _withdraw_needs(launch, state)
    launch.state, launch.note, launch.task, launch.request = state, note, None, None
    launch.save()
    # Of no workspace, because the needs of an archived one are hidden.
    Need.objects.create(
        kind=Need.Kind.SCHEDULE if is_scheduled else Need.Kind.TRIGGER,
        subject_id=launch.id,
        role=Role.ADMIN,
        owner_id=errand.by_id if is_scheduled and errand.by_kind == ActorKind.PERSON else "",
    )


def _withdraw_needs(launch: Launch, *states: State) -> None:
    """The earlier launches can still be started from the history."""
    earlier = Launch.objects.filter(errand=launch.errand_id, state__in=states)
    Need.objects.filter(subject_id__in=earlier.values("id")).delete()
