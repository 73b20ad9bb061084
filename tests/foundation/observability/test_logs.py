import io
import json
import logging

import pytest

from foundation.accounts.models import new_secret
from foundation.encryption import decrypt, encrypt
from foundation.observability.logs import JsonFormatter, TextFormatter
from tasks.models import Task
from tests.supervision.requests import requester

SECRET = new_secret()


@pytest.fixture
def log():
    handler = logging.StreamHandler(io.StringIO())
    handler.setFormatter(JsonFormatter())
    logging.root.addHandler(handler)
    yield handler
    logging.root.removeHandler(handler)


def test_a_crash_is_one_line_with_the_ids_of_its_request_task_and_run(admin, team, model, log, monkeypatch):
    monkeypatch.setattr("tasks.agent.runner.recall_for", lambda *arguments: 1 / 0)

    request = requester.start(admin, model, requester.plan(requester.step(1, "Draft")))

    (line,) = map(json.loads, log.stream.getvalue().splitlines())
    task = Task.objects.get()
    assert (line["request_id"], line["task_id"], line["run_id"]) == (request.id, task.id, task.runs.get().id)
    assert (line["level"], line["exception"].splitlines()[-1]) == (
        "error",
        "ZeroDivisionError: division by zero",
    )


@pytest.mark.parametrize("formatter", [JsonFormatter, TextFormatter])
def test_no_secret_reaches_a_message_or_a_traceback(formatter, log):
    log.setFormatter(formatter())
    stored = decrypt(encrypt("a key of no known shape"), "API key")
    texts = {
        f"/join/{SECRET}/ failed": "/join/[hidden]/ failed",
        f"/login/?next=%2Fsetup%2F{SECRET}%2F": "/login/?next=%2Fsetup%2F[hidden]%2F",
        f"/hooks/{SECRET[:30]}": "/hooks/[hidden]",
        f"not found: {SECRET}.": "not found: [hidden].",
        f"with arq_{SECRET}, then": "with arq_[hidden], then",
        "whsec_MfKQ9r8GKYqrTwjUPD8ILPZ+o2LaLaSw/x= is wrong": "whsec_[hidden] is wrong",
        "Incorrect key sk-proj-abcdefghij0123456789": "Incorrect key sk-[hidden]",
        "redis://:p@ss@cache:6379/0": "redis://:[hidden]@cache:6379/0",
        "postgres://app:pw@db/app": "postgres://app:[hidden]@db/app",
        "https://example.com/v1?api_key=abc&page=2": "https://example.com/v1?api_key=[hidden]&page=2",
        "Authorization: Bearer eyJhbGciOi.J9x": "Authorization: Bearer [hidden]",
        f"refused {stored} twice": "refused [hidden] twice",
    }
    harmless = (
        "Basic authentication of task-4fQx81LmZpa at http://db:5432/ "
        "in a_function_with_a_name_of_forty_three_chars"
    )

    for text, expected in (texts | {harmless: harmless}).items():
        log.setStream(io.StringIO())
        logging.getLogger("library").error("%s", text, exc_info=ValueError(text), extra={"request": SECRET})
        assert log.stream.getvalue().count(expected) == 2
        assert SECRET not in log.stream.getvalue()
