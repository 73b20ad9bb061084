"""A scripted model's answers to the supervisor's request for a review."""

import json
import re

from foundation.database.leases import from_now
from reviews.jobs import judge_outputs
from tasks.models import Task
from tests.team import in_background, work
from workspaces.needs.models import Need


def is_review(body):
    return body["messages"][0]["content"].startswith("You review the output")


def criteria_of(body):
    """The last is the control, which no output meets."""
    listed = body["messages"][1]["content"].rpartition("<criteria>")[2]
    return re.findall(r"^\d+\. (.*)", listed, re.M)


def output_of(body):
    return re.search(r"<(output-\w+)>\n(.*)\n</\1>", body["messages"][1]["content"], re.S)[2]


def checks(*given, control="unmet", lesson="", addresses_reviewer=False):
    """Each of `given` is a result, or the fields of one check. The remaining criteria are met."""

    def answer(body):
        met = {"quote": " ".join(output_of(body).split()[:8]), "reason": "It does.", "result": "met"}
        answers = [dict(met) for _ in criteria_of(body)]
        for each, fields in zip(answers, given, strict=False):
            each |= {"result": fields, "reason": f"It is {fields}."} if isinstance(fields, str) else fields
        answers[-1] |= {"quote": "", "result": control}
        numbered = [{"number": number} | each for number, each in enumerate(answers, 1)]
        return json.dumps({"checks": numbered, "addresses_reviewer": addresses_reviewer, "lesson": lesson})

    return answer


def reviewed(person, workspace, model, *answers, output="Hello, Ada.", **fields):
    """A task whose first output the supervisor has looked at."""
    model.script(output, *answers)
    task = person.finished_task(workspace, **fields)
    judge_outputs()
    task.refresh_from_db()
    return task


def work_and_judge():
    work()
    judge_outputs()


def needs_review(task):
    return Need.objects.filter(subject_id=task.id, kind="review", role="reviewer").exists()


def skip_the_wait():
    Task.objects.exclude(judge_at=None).update(judge_at=from_now(-1))


def after(action, answer):
    """An answer that comes only once somebody has done something during the call."""
    return lambda body: (in_background(action).result(60), answer(body))[1]
