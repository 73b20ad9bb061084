"""A running `agentrq serve`, driven through REST. Only what REST does not show is read from its database."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import httpx2

from tests.product import Installation

Json = dict[str, Any]
T = TypeVar("T")

PATIENCE_SECONDS = 3600
# As long as the product waits for a local model.
MODEL_TIMEOUT_SECONDS = 900
NEUTRAL_ANSWER = "There is no more information. Please do your best with what you have."
MOST_ANSWERS = 3


class Product:
    def __init__(self, installation: Installation) -> None:
        self._database = installation.folder / "data" / "agentrq.sqlite3"
        token = installation.run("token", "create", "--supervisor", "--name", "Reviewer").stdout.strip()
        self._http = httpx2.Client(
            base_url=f"{installation.url}/api/v1",
            headers={"Authorization": f"Bearer {token}"},
            limits=httpx2.Limits(max_keepalive_connections=0),
            timeout=300,
            trust_env=False,
        )

    def workspace(self, name: str, mission: str) -> str:
        known = {each["name"]: each for each in self._call("GET", "/workspaces")["items"]}
        return (known.get(name) or self._call("POST", "/workspaces", name=name, mission=mission))["id"]

    def work(self, workspace: str, brief: str, reference: str) -> Json:
        """The task once it is in review, or once it is clear that it will not get there."""
        task = self._call(
            "POST", "/tasks", workspace=workspace, brief=brief, reference=reference, supersede=True
        )
        address = f"/tasks/{task['id']}"
        for _ in range(MOST_ANSWERS):
            task = _wait_for(lambda: self._if_at_rest(address))
            if task["state"] != "waiting":
                return task
            self._call("POST", f"{address}/messages", text=NEUTRAL_ANSWER)
        return _wait_for(lambda: self._if_at_rest(address))

    def judge(self, task: Json, edit: str, note: str) -> None:
        verdict = {"kind": "edit", "editedOutput": edit, "note": note} if edit else {"kind": "approve"}
        self._call("POST", "/verdicts", outputId=task["output"]["id"], **verdict)

    def lessons(self, workspace: str) -> list[Json]:
        """Those in use, once the last verdict has been learned from."""
        pending = "SELECT 1 FROM reviews_verdict WHERE workspace_id = ? AND distil_at IS NOT NULL"
        _wait_for(lambda: not self.rows(pending, workspace))
        return self._call("GET", f"/workspaces/{workspace}/memory?kind=lesson&limit=200")["items"]

    def calls(self, task: Json) -> list[Json]:
        columns = "purpose, input_tokens, output_tokens, seconds, failed"
        return self.rows(
            f"SELECT {columns} FROM llm_modelcall WHERE task_id = ? ORDER BY created_at", task["id"]
        )

    def rows(self, query: str, *values: str) -> list[Json]:
        with closing(sqlite3.connect(f"{self._database.as_uri()}?mode=ro", uri=True, timeout=60)) as database:
            database.row_factory = sqlite3.Row
            return [dict(row) for row in database.execute(query, values)]

    def _if_at_rest(self, address: str) -> Json | None:
        task = self._call("GET", address)
        needs_person = task["waiting"] and task["waiting"]["reason"] != "model"
        return task if needs_person or task["outcome"] else None

    def _call(self, method: str, address: str, **body: object) -> Json:
        response = self._http.request(method, address, json=body or None)
        if response.is_error:
            raise RuntimeError(f"{method} {address} gave {response.status_code}: {response.text}")
        return response.json()


@contextmanager
def serving(folder: Path, command: Sequence[str], model: str, base_url: str) -> Iterator[Product]:
    """At default settings, on SQLite. The model is a local one, unless `base_url` names its server."""
    folder.mkdir(parents=True, exist_ok=True)
    installation = Installation(folder, command, AGENTRQ_MODEL_TIMEOUT=str(MODEL_TIMEOUT_SECONDS))
    for name in ("AGENTRQ_EMBEDDING_MODEL", "DATABASE_URL", "REDIS_URL"):
        installation.environment.pop(name, None)
    if base_url:
        installation.environment.update(AGENTRQ_MODEL=model, OPENAI_BASE_URL=base_url)
    try:
        # Any command makes the tables, which on a busy machine takes longer than a start is given.
        installation.spawn("user", "list").popen.wait(PATIENCE_SECONDS)
        product = Product(installation.start())
        if not product.rows("SELECT 1 FROM llm_chatmodel"):
            installation.first_admin().submit("/settings/models/", local_name=model)
        usable = "SELECT state, state_note FROM llm_chatmodel WHERE state IN ('ready', 'faulty')"
        if (found := _wait_for(lambda: product.rows(usable))[0])["state"] != "ready":
            raise SystemExit(f"{model} does not work. {found['state_note']}")
        yield product
    finally:
        installation.kill()


def _wait_for(find: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := find()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still waiting after {PATIENCE_SECONDS} s.")
        time.sleep(2)
    return found
