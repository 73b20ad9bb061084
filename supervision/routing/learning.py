"""Turns what people did with a task into the router's samples, and into the outcomes of its decisions."""

from dataclasses import dataclass

from django.db import transaction

from foundation.accounts.actors import SUPERVISOR
from reviews.models import Verdict
from supervision.models import Decision, Piece, Redirect, Sample
from tasks.models import Task

SAMPLE_CHARACTERS = 4_000


@dataclass(frozen=True)
class Finding:
    belongs: bool
    source: Sample.Source


@transaction.atomic
def learn_from_task(task: Task) -> None:
    """Works from the rows alone, so it can be repeated, and takes back what an undone verdict taught."""
    finding = _finding(task)
    piece = Piece.objects.filter(task=task).select_related("step").first()
    _keep_sample(task, piece, None if task.workspace.is_temporary else finding)


def _finding(task: Task) -> Finding | None:
    if Redirect.objects.filter(source=task).exists():
        return Finding(False, Sample.Source.REDIRECT)
    verdicts = Verdict.objects.standing().filter(task=task).exclude(by_id=SUPERVISOR.id)
    for verdict in verdicts.order_by("-seq"):
        if verdict.cause == Verdict.Cause.WRONG_WORKER:
            return Finding(False, Sample.Source.VERDICT)
        if verdict.approves:
            return Finding(True, Sample.Source.VERDICT)
    if Decision.objects.filter(task=task, decider=Decision.Decider.PERSON).exists():
        return Finding(True, Sample.Source.CHOICE)
    return None


def _keep_sample(task: Task, piece: Piece | None, finding: Finding | None) -> None:
    kept = Sample.objects.filter(task=task)
    if finding is None:
        kept.delete()
        return
    text = ((piece and piece.step.goal) or task.brief)[:SAMPLE_CHARACTERS]
    kept.exclude(text=text, belongs=finding.belongs).delete()
    new = Sample(
        workspace_id=task.workspace_id, task=task, text=text, belongs=finding.belongs, source=finding.source
    )
    Sample.objects.bulk_create([new], ignore_conflicts=True)
