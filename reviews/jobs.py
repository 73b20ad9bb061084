from celery import shared_task

from foundation.database.leases import Seats
from foundation.database.prepared import is_any_due, prepared
from foundation.signals import wake
from reviews.judge.services import due_for_judge, due_without_judge, judge_next_output, release_next_output
from reviews.learning.distiller import distil_next_verdict
from reviews.models import Verdict
from reviews.replay import runner
from reviews.replay.runner import run_next_trial
from reviews.sampling.services import follow_setups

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
    _releasing_seat.work_through(release_next_output)
    _judging_seats.work_through(judge_next_output)


@shared_task(name="run_trials")
def run_trials() -> None:
    _replay_seats.work_through(run_next_trial)


def sweep() -> None:
    runner.sweep()
    follow_setups()
    if is_any_due(Verdict, "distil_at"):
        wake("distil_verdicts")
    if prepared(due_for_judge)().exists() or prepared(due_without_judge)().exists():
        wake("judge_outputs")
