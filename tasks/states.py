"""A task's states and the moves between them."""

from enum import Enum
from typing import Literal

from django.db import models

from foundation.errors import Refused

SUPERSEDED = "Superseded by a newer submission with the same reference."


class State(models.TextChoices):
    QUEUED = "queued", "Queued"
    RUNNING = "running", "Running"
    WAITING = "waiting", "Waiting"
    IN_REVIEW = "in_review", "In review"
    ESCALATED = "escalated", "Escalated"
    APPROVED = "approved", "Approved"
    REJECTED = "rejected", "Rejected"
    FAILED = "failed", "Failed"
    CANCELLED = "cancelled", "Cancelled"
    REDIRECTED = "redirected", "Moved"


UNFINISHED = (State.QUEUED, State.RUNNING, State.WAITING, State.FAILED)
AWAITING_VERDICT = (State.IN_REVIEW, State.ESCALATED)
JUDGED = (State.APPROVED, State.REJECTED)
AWAITING_DRAW = "Sampled review is deciding whether this output goes to a person."
# What a task or a request can wait for, as clients are told.
WaitReason = Literal[
    "review",
    "escalation",
    "answer",
    "permission",
    "assignee",
    "budget",
    "model",
    "workspace",
    "worker",
    "question",
    "plan",
    "decision",
    "acceptance",
]


class Move(Enum):
    """Each move is the states that it starts from and the state that it leads to."""

    START = (State.QUEUED,), State.RUNNING
    WAIT = (State.RUNNING,), State.WAITING
    REQUEUE = (State.RUNNING,), State.QUEUED
    RESUME = (State.WAITING,), State.QUEUED
    FAIL = (State.QUEUED, State.RUNNING), State.FAILED
    SUBMIT = (State.RUNNING,), State.IN_REVIEW
    HOLD = UNFINISHED, State.WAITING
    FINISH_BY_HAND = (State.WAITING,), State.APPROVED
    # What a person had approved was merged while its worker was revising it.
    SETTLE = UNFINISHED, State.APPROVED
    REDIRECT = (*UNFINISHED, *AWAITING_VERDICT), State.REDIRECTED
    STOP = UNFINISHED, State.CANCELLED
    WITHDRAW = (*UNFINISHED, *AWAITING_VERDICT, State.CANCELLED), State.CANCELLED
    RETRY = (State.WAITING, State.FAILED, State.CANCELLED), State.QUEUED
    APPROVE = AWAITING_VERDICT, State.APPROVED
    PASS = (State.IN_REVIEW,), State.APPROVED
    REJECT = AWAITING_VERDICT, State.REJECTED
    REVISE = AWAITING_VERDICT, State.QUEUED
    ESCALATE = (State.IN_REVIEW,), State.ESCALATED
    UNDO = (*JUDGED, *UNFINISHED, State.ESCALATED, State.CANCELLED), State.IN_REVIEW
    REOPEN = (*JUDGED, *UNFINISHED, *AWAITING_VERDICT), State.IN_REVIEW

    def __init__(self, sources: tuple[State, ...], target: State) -> None:
        self.sources = sources
        self.target = target

    def check(self, state: str) -> None:
        if state not in self.sources:
            raise IllegalMove(State(state), self.target)


class IllegalMove(Refused):
    def __init__(self, source: State, target: State) -> None:
        super().__init__(f"This task cannot go from “{source.label}” to “{target.label}”.")
