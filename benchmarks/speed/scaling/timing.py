"""Times one action: on the clock, in CPU time with the database's, and in queries."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from django.db import connection

from benchmarks.speed.figures import p95

TARGET = 0.1


@dataclass(frozen=True)
class Timing:
    p95: float
    median: float
    cpu: float
    queries: int
    samples: int


class Stopwatch:
    def __init__(self, *, explains: bool) -> None:
        self._explains, self._server = explains, None
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_backend_pid()")
                self._server = Path(f"/proc/{cursor.fetchone()[0]}/schedstat")

    def time(self, action: Callable[[], object], most: int) -> Timing:
        """After one call to warm up. Samples go where they could change the finding: near the target."""
        samples = [self._sample(action)]
        # A second of CPU time is far from the target, whatever was cold.
        if samples[0][1] < 10 * TARGET and (most > 1 or samples[0][1] > TARGET / 3):
            samples = [self._sample(action)]
        while len(samples) < most and not _is_clear([each[0] for each in samples]):
            samples.append(self._sample(action))
        clock, cpu, queries = zip(*samples, strict=True)
        if self._explains:
            _explain(queries[-1])
        return Timing(p95(clock), median(clock), median(cpu), len(queries[-1]), len(samples))

    def _sample(self, action: Callable[[], object]) -> tuple[float, float, list[Any]]:
        queries = []

        def note(execute: Callable[..., Any], sql: str, parameters: Any, *rest: Any) -> Any:
            before = self._cpu() if self._explains else 0
            result = execute(sql, parameters, *rest)
            queries.append((self._cpu() - before if self._explains else 0, sql, parameters))
            return result

        with connection.execute_wrapper(note):
            cpu, started = self._cpu(), time.perf_counter()
            action()
            return time.perf_counter() - started, self._cpu() - cpu, queries

    def _cpu(self) -> float:
        is_known = self._server and self._server.exists()
        return time.process_time() + (int(self._server.read_text().split()[0]) / 1e9 if is_known else 0)


def _is_clear(seconds: list[float]) -> bool:
    is_quick = len(seconds) >= 5 and max(seconds) < TARGET / 2
    return is_quick or min(seconds) > 10 * TARGET or (len(seconds) >= 3 and min(seconds) > 1.5 * TARGET)


def _explain(queries: list[Any]) -> None:
    """Prints the queries that took more than 5 ms of CPU time, with their plans."""
    for seconds, sql, parameters in queries:
        if seconds > 0.005 and sql.lstrip().startswith(("SELECT", "(")):
            with connection.cursor() as cursor:
                cursor.execute(f"{connection.ops.explain_prefix} {sql}", parameters)
                plan = [f"        {str(row[-1])[:150]}" for row in cursor.fetchall()]
            print(
                f"    {1000 * seconds:.0f} ms: {sql[:60]} … {sql.partition(' FROM ')[2][:300]}",
                *plan,
                sep="\n",
            )
