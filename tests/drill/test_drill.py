"""docs/faults.md describes the drill."""

import os

import pytest

from tests.drill import faults
from tests.drill.books import discrepancies
from tests.drill.drill import Drill, Form
from tests.drill.forgeries import overlooked_forgeries
from tests.drill.report import report

pytestmark = pytest.mark.standalone

SEED = int(os.environ.get("DRILL_SEED", "1"))
MODEL_FAULTS = [faults.fail_model, faults.stall_model, faults.stop_model]
TEAM_FAULTS = [
    faults.kill_worker,
    faults.kill_web,
    faults.kill_everything,
    faults.freeze_worker,
    faults.freeze_web,
    faults.flush_redis,
    faults.kill_redis,
    faults.restart_postgres,
    faults.crash_postgres,
    *MODEL_FAULTS,
]
EMBEDDED_FAULTS = [faults.kill_everything, faults.freeze_embedded, faults.fill_disk, *MODEL_FAULTS]

FULL = {
    "tasks": int(os.environ.get("DRILL_TASKS", "2000")),
    "plans_a_round": 3,
    "outage_seconds": (2, 30),
    "lease_seconds": 20,
    "model_timeout": 20,
}
SHORT = {
    "tasks": 20,
    "plans_a_round": 1,
    "outage_seconds": (0.3, 0.5),
    "lease_seconds": 3,
    "model_timeout": 2,
    "run_threads": 4,
    "may_give_up": True,
}
FULL_TEAM = Form([(fault,) for fault in TEAM_FAULTS], workers=3, **FULL)
FULL_EMBEDDED = Form([(fault,) for fault in 2 * EMBEDDED_FAULTS], **FULL)
SHORT_TEAM = Form(
    [
        (faults.freeze_worker, faults.flush_redis, faults.stall_model),
        (faults.kill_worker, faults.kill_web, faults.kill_redis, faults.crash_postgres),
    ],
    workers=2,
    **SHORT,
)
SHORT_EMBEDDED = Form([(faults.kill_everything,), (faults.fill_disk,)], **SHORT)


@pytest.mark.parametrize(
    "form", [pytest.param(SHORT_TEAM, id="short"), pytest.param(FULL_TEAM, id="full", marks=pytest.mark.slow)]
)
def test_a_teams_books_balance(form, tmp_path):
    with Drill(form, SEED).set_up(tmp_path) as drill:
        run_and_check(drill)


@pytest.mark.parametrize(
    "form",
    [
        pytest.param(SHORT_EMBEDDED, id="short", marks=pytest.mark.slow),
        pytest.param(FULL_EMBEDDED, id="full", marks=pytest.mark.slow),
    ],
)
def test_the_embedded_books_balance_and_would_show_a_forgery(form, tmp_path):
    with Drill(form, SEED).set_up(tmp_path) as drill:
        run_and_check(drill)

        assert overlooked_forgeries(drill) == []


def run_and_check(drill):
    drill.run()
    found = discrepancies(drill)
    print(report(drill), *found, sep="\n")
    assert found == []
