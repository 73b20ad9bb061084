"""The figures of a drill, as docs/faults.md gives them."""

import os
import re
from collections import Counter


def report(drill):
    people, bill, rows = drill.people, drill.provider.bill, drill.deployment.rows
    [(exact,)] = rows("SELECT count(*) FROM llm_modelcall WHERE input_tokens > 0 AND NOT is_estimated")
    [(estimated,)] = rows("SELECT count(*) FROM llm_modelcall WHERE is_estimated")
    [(interrupted,)] = rows("SELECT count(*) FROM tasks_run WHERE was_interrupted")
    loads = [outcome.load for outcome in drill.outcomes]
    figures = {
        "Seed": drill.seed,
        "Seconds": round(drill.seconds),
        "Cores; load average": f"{os.cpu_count()}; {min(loads):.1f} to {max(loads):.1f}",
        "Full disk": drill.disk or "none",
        "Tasks; retried by hand": f"{len(drill.workload.jobs)}; {len(people.retried)}",
        "Plans; planned again by hand": f"{len(people.requests)}; {people.replanned}",
        "Verdicts": sum(map(len, people.verdicts.values())),
        "Lessons": sum(bool(job.lesson) for job in drill.workload.jobs.values()),
        "Runs interrupted": interrupted,
        "Processes frozen with a lock": drill.frozen_with_a_lock,
        "Tool side effects; calls asked about": f"{drill.desk.effects.total()}; {people.asked_about.total()}",
        "Model calls billed; exact; estimated": f"{len(bill)}; {exact}; {estimated}",
        "Calls sent again": dict(people.refusals),
        "Tracebacks in the logs": dict(tracebacks(drill)),
    }
    return "\n".join(f"{name}: {value}" for name, value in figures.items())


def tracebacks(drill):
    printed = "".join(process.printed for process in drill.deployment.installation.processes)
    return Counter(re.findall(r"^Traceback .*\n(?: .*\n)+([\w.]+)", printed, re.MULTILINE))
