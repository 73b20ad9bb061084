import pytest

from foundation.database.leases import from_now
from foundation.errors import Refused
from tasks import runs
from tasks.files.services import files_of_output
from tasks.jobs import sweep
from tests.agentrq.api.client import upload
from tests.tasks.checks.lessons import FINE, SORRY, no_apologies, results, signs_off
from tests.tasks.privacy.outside import Outside
from tests.team import fresh


@pytest.fixture
def outside(admin):
    workspace = admin.create_workspace(runner="external")
    no_apologies(workspace), signs_off(workspace)
    return admin.add_task(workspace), Outside(workspace, is_model=True)


def refused(task, agent, text, **more):
    with pytest.raises(Refused, match=r"^Try again\.") as refusal:
        agent("submitOutput", taskId=task.id, text=text, **more)
    return str(refusal.value)


def files(task):
    return [each.filename for each in files_of_output(fresh(task).output)]


def test_an_agent_is_told_the_lesson_and_the_files_are_those_of_the_try_that_is_handed_in(outside):
    task, agent = outside
    reason = refused(task, agent, SORRY, attachments=[upload("old.txt", b"Old")])

    agent("submitOutput", taskId=task.id, text=FINE, attachments=[upload("new.txt", b"New")])

    assert "Do not apologise." in reason
    assert "files again too: old.txt" in reason
    assert (results(task), files(task)) == ([(True, True), (True, False)], ["new.txt"])


def test_the_same_text_again_is_accepted(outside):
    task, agent = outside
    refused(task, agent, SORRY)

    agent("submitOutput", taskId=task.id, text=SORRY)

    assert (fresh(task).state, results(task)[0]) == ("in_review", (False, True))


def test_the_third_try_ends_it_with_the_best_even_if_it_is_sent_twice(outside):
    task, agent = outside
    refused(task, agent, SORRY, attachments=[upload("best.txt", b"Best")])
    refused(task, agent, "Sorry.")

    for _ in range(2):
        agent("submitOutput", taskId=task.id, text="So sorry.", attachments=[upload("last.txt", b"Last")])

    assert (fresh(task).output.text, task.output.version, files(task)) == (SORRY, 1, ["best.txt"])


def disappear(task, agent):
    task.runs.update(lease_until=from_now(-1))
    runs.take_over(task.runs.get())


@pytest.mark.parametrize(
    "give_up",
    [
        lambda task, agent: agent("updateTaskStatus", taskId=task.id, status="completed"),
        lambda task, agent: agent("updateTaskStatus", taskId=task.id, status="rejected"),
        lambda task, agent: agent("reportFailure", taskId=task.id, reason="I cannot."),
        lambda task, agent: agent("getTask"),
        disappear,
    ],
)
def test_an_agent_that_does_not_try_again_does_not_lose_its_work(outside, give_up):
    task, agent = outside
    agent("reply", chatId=task.id, text="Working on it.")
    refused(task, agent, SORRY)

    give_up(task, agent)

    assert (fresh(task).state, task.output.text, results(task)[0]) == ("in_review", SORRY, (False, True))


def test_a_gateway_delivers_at_once_and_each_version_has_its_results(outside):
    task, agent = outside
    agent("reply", chatId=task.id, text=FINE)
    agent("updateTaskStatus", taskId=task.id, status="completed")
    assert results(task) == [(True, False), (True, False)]

    agent("reply", chatId=task.id, text=SORRY)
    agent("reply", chatId=task.id, text=SORRY, attachments=[upload("a.txt", b"A")])

    assert (results(task), task.output.version) == ([(False, False), (True, False)], 3)
    assert task.output.failed_checks == 1


@pytest.fixture
def told(admin):
    """A program that has been told to try again, though not by a refusal."""
    workspace = admin.create_workspace(runner="external")
    no_apologies(workspace)
    task, program = admin.add_task(workspace), Outside(workspace)
    answer = program("submitOutput", taskId=task.id, text=SORRY)
    assert answer.startswith("Try again.")
    assert "Do not apologise." in answer
    program("reportProgress", taskId=task.id, text="Done.")
    sweep()
    assert fresh(task).state == "running"
    return task, program


def fall_silent(task, program):
    task.runs.update(started_at=from_now(-100))
    task.events.update(created_at=from_now(-90))
    sweep()


def test_a_program_can_try_again(told):
    task, program = told

    program("submitOutput", taskId=task.id, text=FINE)

    assert (results(task), task.output.version) == ([(True, True)], 1)


@pytest.mark.parametrize("go_on", [lambda task, program: program("getTask"), fall_silent])
def test_a_program_that_takes_no_notice_delivers_and_a_late_try_is_the_next_version(told, go_on):
    task, program = told

    go_on(task, program)

    assert (fresh(task).state, task.output.text, results(task)) == ("in_review", SORRY, [(False, True)])
    program("submitOutput", taskId=task.id, text=FINE)
    assert (fresh(task).output.text, task.output.version) == (FINE, 2)


def test_a_message_does_not_leave_the_task_with_a_program_that_has_gone_on(admin, told):
    task, program = told
    admin.submit(task.get_absolute_url(), message="Name the day.")

    fall_silent(task, program)

    assert fresh(task).state == "queued"


def test_a_model_may_take_its_time(outside):
    task, agent = outside
    refused(task, agent, SORRY)

    fall_silent(task, agent)

    assert fresh(task).state == "running"
