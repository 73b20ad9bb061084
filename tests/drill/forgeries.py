"""Shows that the books can fail: each kind of damage is done to a copy of a finished drill."""

import sqlite3
from collections import Counter
from contextlib import closing
from copy import copy
from dataclasses import replace
from types import SimpleNamespace

from tests.drill.books import RESUME_SECONDS, discrepancies
from tests.drill.stand_ins import Call


def _one(table, where="true"):
    return f"rowid = (SELECT min(rowid) FROM {table} WHERE {where})"


def _change(table, change, where="true"):
    return f"UPDATE {table} SET {change} WHERE {_one(table, where)}"


def _lose(table, where="true"):
    return f"DELETE FROM {table} WHERE {_one(table, where)}"


def _double(table, change, where="true"):
    return f"""CREATE TABLE twin AS SELECT * FROM {table} WHERE {_one(table, where)};
        UPDATE twin SET {change}; INSERT INTO {table} SELECT * FROM twin"""


_PAID = "cost > 0 AND NOT is_estimated"
# Each with the start of the complaint that it must raise.
IN_THE_DATABASE = [
    ("tasks", _lose("tasks_task")),
    ("tasks", _double("tasks_task", "id = 'twin', output_id = NULL")),
    ("tasks", _change("tasks_task", "state = 'queued'")),
    ("outputs", _double("tasks_output", "id = 'twin', version = 9")),
    ("outputs", _change("tasks_output", "text = 'Half an ans'")),
    ("verdicts", _lose("reviews_verdict")),
    ("verdicts", _change("reviews_verdict", "id = 'another'")),
    ("memory", _lose("workspaces_memoryitem", "kind = 'example'")),
    ("memory", _change("workspaces_memoryitem", "times_taught = 2", "kind = 'lesson'")),
    ("memory", _double("workspaces_memoryitem", "id = 'twin', current_id = 0, is_active = 0")),
    ("plans", _change("supervision_request", "state = 'running'")),
    ("plans", "UPDATE tasks_task SET brief = replace(brief, 'version', 'draft')"),
    ("spend: a call of", _double("llm_modelcall", "id = NULL", _PAID)),
    ("spend: Call", _change("llm_modelcall", "cost = 2 * cost", _PAID)),
    ("spend: the budget", _lose("llm_modelcall", _PAID)),
    ("leftovers", _change("tasks_run", "ended_at = NULL")),
]


def overlooked_forgeries(drill):
    cases = [(complaint, script, {}) for complaint, script in IN_THE_DATABASE]
    cases += [(complaint, "", parts) for complaint, parts in _in_other_records(drill)]
    return [
        case[:2] for case in cases if not any(line.startswith(case[0]) for line in _check(drill, *case[1:]))
    ]


def _in_other_records(drill):
    effects, bill = drill.desk.effects, drill.provider.bill
    done = Counter([next(name for name in effects if name not in drill.people.declined)])
    yield "side_effects", {"desk": SimpleNamespace(effects=effects + done)}
    yield "side_effects", {"desk": SimpleNamespace(effects=effects - done)}
    unrecorded = Call(100 + len(bill), "routing", "a process that was never killed")
    yield "spend: 0 estimates", {"provider": SimpleNamespace(bill=[*bill, unrecorded])}
    yield "resuming", {"outcomes": [replace(drill.outcomes[0], resumed_after=RESUME_SECONDS + 1)]}


def _check(drill, script, parts):
    with closing(drill.deployment.connect()) as real, closing(sqlite3.connect(":memory:")) as forged:
        real.backup(forged)
        forged.executescript(script)
        twin = copy(drill)
        twin.deployment = SimpleNamespace(
            rows=lambda query: forged.execute(query).fetchall(), killed_at=drill.deployment.killed_at
        )
        vars(twin).update(parts)
        return discrepancies(twin)
