"""The background jobs of reviews, and the sweep that wakes them."""

from celery import shared_task

from foundation.database.prepared import is_any_due
from foundation.jobs import ThreadLimit, job
from foundation.signals import wake
from reviews.judge.queries import is_any_output_due
from reviews.judge.services import judge_next_output, release_next_output
from reviews.learning.distiller import distil_next_verdict
from reviews.models import Verdict
from reviews.replay import runner
from reviews.sampling.services import follow_setups

distil_verdicts = job("distil_verdicts", distil_next_verdict, threads=2)
run_trials = job("run_trials", runner.run_next_trial, threads=2)
# One is kept for outputs that need no model.
_releasing, _judging = ThreadLimit(1), ThreadLimit(4)


@shared_task(name="judge_outputs")
def judge_outputs() -> None:
    _releasing.work_through(release_next_output)
    _judging.work_through(judge_next_output)


def sweep() -> None:
    runner.sweep()
    follow_setups()
    if is_any_due(Verdict, "distil_at"):
        wake("distil_verdicts")
    if is_any_output_due():
        wake("judge_outputs")
