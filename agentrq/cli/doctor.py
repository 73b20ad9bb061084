"""`agentrq doctor`: says what is wrong and how to fix it. It repairs and migrates nothing."""

import sys
from collections.abc import Callable, Iterator

from django.conf import settings
from django.db import Error as DatabaseError

from agentrq.cli import startup
from agentrq.operating import data_checks, host_checks
from agentrq.operating.findings import Finding, Level, ok, problem
from foundation.errors import Refused
from foundation.terminal import plain
from foundation.text import one_line

Check = Callable[[], Iterator[Finding]]
_ON_THE_DATA: dict[str, Check] = {
    "Workers": data_checks.check_workers,
    "People": data_checks.check_people,
    "Secrets": data_checks.check_secrets,
    "Models": data_checks.check_models,
}


def doctor() -> None:
    passed = [
        _report("Settings", host_checks.check_settings),
        _report("Disk", host_checks.check_disk),
        _report("Embeddings", host_checks.check_embeddings),
        _report("Broker", _check_broker),
    ]
    if has_database := _report("Database", _check_database):
        passed += [_report(subject, check) for subject, check in _ON_THE_DATA.items()]
    else:
        print(f"Not checked without the database: {', '.join(_ON_THE_DATA).lower()}.")
    sys.exit(0 if has_database and all(passed) else 1)


def _report(subject: str, check: Check) -> bool:
    has_passed = True
    for finding in _findings(check):
        has_passed &= finding.level != Level.PROBLEM
        print(plain(f"{finding.level:8} {subject:11} {finding.text}"), flush=True)
        if finding.fix:
            print(plain(f"{'':20} Fix: {finding.fix}"), flush=True)
    return has_passed


def _findings(check: Check) -> Iterator[Finding]:
    try:
        yield from check()
    except DatabaseError as error:
        yield problem(
            f"The database failed ({one_line(str(error), 200)}).",
            "Run this again. If it persists, restore your latest backup with `agentrq restore`.",
        )


def _check_broker() -> Iterator[Finding]:
    try:
        startup.check_broker("serve")
    except Refused as error:
        yield problem(str(error), "Start Redis, or correct the variable. No work is lost meanwhile.")
    else:
        yield ok(
            "Redis answers." if settings.REDIS_URL else "It is inside the process; REDIS_URL is not set."
        )


def _check_database() -> Iterator[Finding]:
    try:
        startup.reach_database()
    except Refused as error:
        yield problem(
            str(error), "Start its server or correct its address. If it is damaged, restore a backup."
        )
    else:
        yield from data_checks.check_database()
