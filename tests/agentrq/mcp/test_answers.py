import pytest

from tests.reviews.answers.test_offers import offered

QUESTION = "How long do refunds take?"


def by_asking(worker, person, task):
    worker.text("askQuestion", taskId=task.id, question=QUESTION)
    return person.submit(f"/tasks/{task.id}/", follow=True, message="days: 5", next="/")


def by_being_blocked(worker, person, task):
    worker.text("reply", chatId=task.id, text=f"{QUESTION} I cannot go on without that.")
    worker.text("updateTaskStatus", taskId=task.id, status="blocked")
    return person.submit(f"/tasks/{task.id}/", follow=True, message="days: 5")


def by_a_form(worker, person, task):
    schema = {"type": "object", "properties": {"days": {"type": "integer"}}}
    worker.data(
        "elicit", taskId=task.id, message=QUESTION, mode="form", requestedSchema=schema, waitSeconds=0
    )
    form = task.runs.get().elicitations.get().id
    return person.submit(f"/forms/{form}/", follow=True, next="/", **{f"{form}-field0": 5})


@pytest.mark.parametrize("answered", [by_asking, by_being_blocked, by_a_form])
def test_an_answer_to_an_outside_agent_reaches_its_next_task(outside, reviewer, worker, answered):
    task = reviewer.add_task(outside)
    worker.start_next()
    [(url, lesson)] = offered(answered(worker, reviewer, task))
    reviewer.submit(url, lesson=lesson)
    reviewer.submit(f"/tasks/{task.id}/stop/")
    reviewer.add_task(outside, "Another letter.")
    assert f"The answer to “{QUESTION}” is: days: 5" in worker.text("getTask")
