"""Gives an output of a running installation a change, with no repository or agent."""

import secrets
import sqlite3
from contextlib import closing


def give_diff(installation, output_id, diff, **fields):
    row = {
        "id": secrets.token_hex(6)[:11],
        "branch": "agentrq/fix",
        "base_branch": "main",
        "base": "0a" * 20,
        "commit": "1b" * 20,
        "diff": diff,
        **dict.fromkeys(["since", "diff_since", "test_command", "test_output"], ""),
        **dict.fromkeys(["generated", "conflicts"], "[]"),
        "bundle": b"",
        "behind": 0,
    } | fields
    names = ", ".join(f'"{name}"' for name in row)
    with (
        closing(sqlite3.connect(installation.folder / "data" / "agentrq.sqlite3", timeout=60)) as database,
        database,
    ):
        database.execute(
            f"INSERT INTO tasks_change ({names}, task_id, created_at) "
            f"SELECT {'?, ' * len(row)} task_id, created_at FROM tasks_output WHERE id = ?",
            [*row.values(), output_id],
        )
        database.execute("UPDATE tasks_output SET change_id = ? WHERE id = ?", [row["id"], output_id])
