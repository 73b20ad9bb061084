"""How a change is made known after it commits. Both ways are hints: the sweep needs neither."""

import logging
from enum import StrEnum
from functools import partial

from celery import current_app
from django.db import transaction
from django.dispatch import Signal

logger = logging.getLogger(__name__)

# Carries news up the layers, with the arguments `topic` and `subject_id`.
news = Signal()


class Topic(StrEnum):
    MODEL = "model"
    WORKSPACE = "workspace"
    NEW_TASK = "new_task"
    TASK = "task"


def announce(topic: Topic, subject_id: str) -> None:
    transaction.on_commit(lambda: news.send_robust(None, topic=topic, subject_id=subject_id))


def wake(job: str) -> None:
    """Ask a Celery worker to run a job, which finds its own work in the database."""
    transaction.on_commit(partial(_send, job))


def _send(job: str) -> None:
    try:
        current_app.send_task(job, expires=60, ignore_result=True, retry=False)
    except Exception as error:  # Each broker has errors of its own, and the change is already safe.
        logger.warning("Could not reach the broker to start %s: %s", job, error)
