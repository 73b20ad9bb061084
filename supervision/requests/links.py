"""From a task up to its request, which only this tier knows."""

from collections.abc import Collection

from foundation.accounts.actors import Actor
from supervision.models import Piece, Request


def request_ids_of(task_ids: Collection[str], actor: Actor) -> dict[str, str]:
    pieces = Piece.objects.filter(task__in=task_ids)
    if actor.workspace_ids is not None:
        pieces = pieces.filter(step__request__in=Request.objects.visible_to(actor))
    return dict(pieces.values_list("task_id", "step__request_id"))
