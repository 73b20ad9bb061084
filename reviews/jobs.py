from celery import shared_task

from foundation.leases import Seats
from foundation.news import wake
from foundation.prepared import is_any_due, prepared
from reviews import judging
from reviews.autonomy import follow_setups
from reviews.distilling import distil_next_verdict
from reviews.models import Verdict
from reviews.replay import queue as replay_queue
from reviews.replay.runner import run_next_trial

DISTIL_THREADS = 2
# One of them is kept for outputs that need no model.
JUDGE_THREADS = 5
REPLAY_THREADS = 2
_distilling_seats = Seats(DISTIL_THREADS)
_judging_seats = Seats(JUDGE_THREADS - 1)
_releasing_seat = Seats(1)
_replay_seats = Seats(REPLAY_THREADS)


@shared_task(name="distil_verdicts")
def distil_verdicts() -> None:
    _distilling_seats.work_through(distil_next_verdict)


@shared_task(name="judge_outputs")
def judge_outputs() -> None:
    _releasing_seat.work_through(judging.release_next_output)
    _judging_seats.work_through(judging.judge_next_output)


@shared_task(name="run_trials")
def run_trials() -> None:
    _replay_seats.work_through(run_next_trial)


def sweep() -> None:
    replay_queue.sweep()
    follow_setups()
    if is_any_due(Verdict, "distil_at"):
        wake("distil_verdicts")
    if prepared(judging.due_for_judge)().exists() or prepared(judging.due_without_judge)().exists():
        wake("judge_outputs")
