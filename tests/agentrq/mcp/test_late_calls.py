"""What a person has sent back survives a worker's late, repeated or chatty calls."""

import pytest

from tests.agentrq.mcp.agents import Failed
from tests.team import fresh


def send_back(admin, worker, task):
    worker.text("submitOutput", taskId=worker.start_next(), text="Draft.")
    admin.judge(fresh(task), "revise", note="Shorter.")


def test_closing_words_that_come_after_a_revision_do_not_swallow_it(outside, admin, worker):
    task = admin.add_task(outside)
    send_back(admin, worker, task)

    assert worker.text("reply", chatId=task.id, text="All done.") == "reply sent"

    prompt = worker.next_task()["prompt"]
    assert prompt.index("Draft.") < prompt.index("All done.") < prompt.rindex("Shorter.")


def test_closing_words_that_come_after_an_answer_do_not_swallow_it(outside, admin, worker):
    task = admin.add_task(outside)
    worker.text("askQuestion", taskId=worker.start_next(), question="Which colour?")
    admin.submit(f"/tasks/{task.id}/", message="Blue.")

    worker.text("reply", chatId=task.id, text="I have asked.")

    method, push = worker.listen().push()
    assert (method, push["content"].partition("\n")[0]) == ("", f"[Reply to task {task.id}] Blue.")


def test_a_call_that_is_sent_twice_does_not_pass_for_the_revision(outside, admin, worker):
    task = admin.add_task(outside)
    send_back(admin, worker, task)

    with pytest.raises(Failed, match="back in the inbox"):
        worker.text("submitOutput", taskId=task.id, text="Draft.")
    with pytest.raises(Failed, match="back in the inbox"):
        worker.text("updateTaskStatus", taskId=task.id, status="completed")

    assert (fresh(task).state, task.outputs.count()) == ("queued", 1)


def test_a_revision_can_be_handed_in_by_the_tasks_id_alone(outside, admin, worker):
    task = admin.add_task(outside)
    send_back(admin, worker, task)

    worker.text("reply", chatId=task.id, text="Short.")
    worker.text("updateTaskStatus", taskId=task.id, status="completed")
    assert (fresh(task).state, task.output.text) == ("in_review", "Short.")

    admin.judge(task, "revise", note="Shorter still.")
    worker.text("submitOutput", taskId=task.id, text="Hi.")
    assert (fresh(task).state, task.output.text) == ("in_review", "Hi.")


def test_a_question_stays_open_whatever_is_logged_or_repeated(outside, admin, worker):
    task = admin.add_task(outside)
    worker.start_next()

    for _ in range(2):
        worker.text("askQuestion", taskId=task.id, question="Which colour?")
    worker.text("reportProgress", taskId=task.id, text="Waiting.")

    assert fresh(task).awaits_answer
    assert [event.kind for event in task.events.all()][-3:] == ["prompt", "question", "progress"]


def test_an_agents_own_news_does_not_crowd_out_the_revision_note(outside, admin, worker):
    task = admin.add_task(outside)
    send_back(admin, worker, task)
    worker.start_next()
    for number in range(20):
        worker.text("reply", chatId=task.id, text=f"News {number}.")
    worker.text("updateTaskStatus", taskId=task.id, status="notstarted")

    so_far = worker.next_task()["prompt"].partition("This task so far")[2]

    assert [text in so_far for text in ("Draft.", "Shorter.", "News 0.", "News 19.")] == [
        True,
        True,
        False,
        True,
    ]
