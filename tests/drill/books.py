"""Compares the database with what the clients were told, and with what the other servers saw."""

import re
from collections import Counter, defaultdict
from decimal import Decimal

from tests.drill.stand_ins import OUTPUT_TOKENS

RESUME_SECONDS = 60


def discrepancies(drill):
    checks = (_tasks, _outputs, _verdicts, _memory, _plans, _side_effects, _spend, _leftovers, _resuming)
    return [f"{check.__name__[1:]}: {line}" for check in checks for line in check(drill)]


def _by_job(drill, columns, source, order):
    """The rows of `source`, which joins the task as `t`, under the name of each one's job."""
    grouped = defaultdict(list)
    for title, *row in drill.deployment.rows(f"SELECT t.title, {columns} FROM {source} ORDER BY {order}"):
        grouped[re.search(r"J\d+", title)[0]].append(tuple(row) if row[1:] else row[0])
    return grouped


def _compare(drill, found, expected):
    for name, job in drill.workload.jobs.items():
        if found[name] != expected(job):
            yield f"{name} has {found[name]}, not {expected(job)}"


def _tasks(drill):
    yield from _compare(drill, _by_job(drill, "state", "tasks_task t", "id"), lambda job: [job.end_state])
    if drill.people.retried and not drill.form.may_give_up:
        yield f"these failed and had to be retried: {drill.people.retried}"
    ids = _by_job(drill, "id", "tasks_task t", "id")
    for name, acknowledged in drill.people.tasks.items():
        if acknowledged not in ids[name]:
            yield f"{name} was acknowledged as {acknowledged}, which is gone"


def _outputs(drill):
    source = "tasks_output o JOIN tasks_task t ON t.id = o.task_id"
    yield from _compare(drill, _by_job(drill, "o.text", source, "version"), lambda job: job.outputs)


def _verdicts(drill):
    source = "reviews_verdict v JOIN tasks_task t ON t.id = v.task_id AND undone_at IS NULL"
    found = _by_job(drill, "v.id, kind", source, "seq")
    yield from _compare(drill, found, lambda job: drill.people.verdicts.get(job.name))


def _memory(drill):
    def taught(job):
        example = [("example", job.outputs[-1], 1)] if job.end_state == "approved" else []
        return example + ([("lesson", job.lesson, 1)] if job.lesson else [])

    source = """workspaces_memoryitem i JOIN tasks_task t ON t.id = i.source_task_id AND is_active
        JOIN workspaces_memoryversion v ON v.id = i.current_id"""
    columns = "kind, CASE kind WHEN 'lesson' THEN v.text ELSE v.output END, times_taught"
    yield from _compare(drill, _by_job(drill, columns, source, "kind"), taught)
    # A lesson that was doubled and then joined to itself or retired would not be among those in use.
    [(unused,)] = drill.deployment.rows("SELECT count(*) FROM workspaces_memoryitem WHERE NOT is_active")
    if unused:
        yield f"{unused} items are not in use"


def _plans(drill):
    found = set(drill.deployment.rows("SELECT id, state FROM supervision_request"))
    for request in found ^ {(each, "accepted") for each in drill.people.requests.values()}:
        yield f"{request} is {'not expected' if request in found else 'missing'}"
    briefs = _by_job(drill, "brief", "tasks_task t", "id")
    for plan in drill.workload.plans.values():
        *earlier, last = plan.steps
        if not all(job.outputs[-1] in "".join(briefs[last.name]) for job in earlier):
            yield f"the last step of {plan.name} was not built on the approved outputs"


def _side_effects(drill):
    for name, job in drill.workload.jobs.items():
        count = drill.desk.effects[name]
        # Told that a call was cut off, a person may choose to go on without it.
        if count != job.uses_tool and not (count == 0 and name in drill.people.declined):
            yield f"the tool call of {name} took effect {count} times"


def _spend(drill):
    unrecorded, estimated, total = {call.input_tokens: call for call in drill.provider.bill}, Counter(), 0
    columns = "purpose, input_tokens, output_tokens, cost, is_estimated"
    for purpose, sent, received, cost, is_estimated in drill.deployment.rows(
        f"SELECT {columns} FROM llm_modelcall WHERE input_tokens + output_tokens > 0"
    ):
        total += sent + received
        if is_estimated:
            estimated[purpose] += 1
        elif not (call := unrecorded.pop(sent, None)):
            yield f"a call of {sent} tokens is recorded twice, or was never made"
        elif (purpose, received, _as_money(cost)) != (call.purpose, OUTPUT_TOKENS, call.cost):
            yield f"{call} is recorded as {purpose} for ${cost}"
    # A call that broke off has an estimate in place of its count. One that died with its process has neither.
    billed = Counter(call.purpose for call in unrecorded.values())
    owed = Counter(call.purpose for call in unrecorded.values() if not _died_with_process(drill, call))
    for purpose in billed | estimated:
        if not owed[purpose] <= estimated[purpose] <= billed[purpose]:
            yield f"{estimated[purpose]} estimates for {purpose}, not {owed[purpose]} to {billed[purpose]}"
    if f"{total:,} of " not in drill.budget_page:
        yield f"the budget's page does not show the {total:,} tokens of the calls"


def _as_money(cost):
    """SQLite holds a float, of which the column has eight decimals."""
    return round(Decimal(str(cost)), 8)


def _died_with_process(drill, call):
    killed_at = drill.deployment.killed_at.get(call.process)
    return killed_at and (call.ended_at or killed_at) > killed_at - drill.form.lease_seconds


def _leftovers(drill):
    for what in ("tasks_run WHERE ended_at IS NULL", "llm_reservation", "workspaces_need"):
        if (count := drill.deployment.rows(f"SELECT count(*) FROM {what}")[0][0]) > 0:
            yield f"{count} rows of {what}"


def _resuming(drill):
    for outcome in drill.outcomes:
        if outcome.resumed_after > RESUME_SECONDS:
            yield f"after “{outcome.name}”, work took {outcome.resumed_after:.0f} s to resume"
