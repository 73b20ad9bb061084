"""Takes the next task from the queue and runs the built-in agent on it, under a lease."""

import logging
import threading
from collections.abc import Callable
from contextlib import closing, suppress

from django.db import InterfaceError, OperationalError

from foundation.database.leases import holding
from foundation.files.kinds import Kind
from foundation.llm.budgets.reservations import OverBudget
from foundation.llm.client.failures import Cause, ServerError
from foundation.llm.client.quirks import NO_IMAGES, NO_THINKING_WITH_TOOLS, NO_TOOLS, NOTES, in_force
from foundation.llm.models import ChatModel
from foundation.llm.types import Failure, ModelError
from foundation.observability.spans import Span
from tasks import queries, runs
from tasks.agent.journal import RunJournal
from tasks.agent.loop import AwaitsPermission, GaveUp, TooCostly, work
from tasks.agent.prompt import Assignment, task_text
from tasks.checks.examples import recall_for
from tasks.code.workbench import Workbench
from tasks.files.text import input_files, text_of, with_files
from tasks.lifecycle import run_span
from tasks.models import Run
from tasks.privacy.masked_memory import GivenMemory
from tasks.queue import claim_next_run, resume_what_has_room, wake_if_ready
from tasks.tools.base import ToolContext
from tasks.tools.calls import tools_for
from tasks.tools.catalog import SEARCH_RESULTS
from tasks.tools.servers.sessions import ServerSessions
from workspaces.memory.recall import oldest_first, search_lessons
from workspaces.notices import sync_budget_notices

logger = logging.getLogger(__name__)


def run_next_task(wake_another: Callable[[], None] = wake_if_ready) -> bool:
    claim = claim_next_run()
    if claim is None:
        return False
    run, model = claim
    wake_another()
    with suppress(runs.RunLost), holding(lambda: runs.renew(run), lambda: _release(run.id)) as lost:
        try:
            with run_span(run):
                _work_on(run, model, lost)
        except ModelError as error:
            _recover(run, error)
        except TooCostly as reason:
            runs.ask_to_go_on(run, str(reason))
        except GaveUp as reason:
            runs.fail_run(run, str(reason))
        except (runs.RunLost, InterfaceError, OperationalError):
            raise  # Without the database, only the lease can put things right.
        except Exception:
            logger.exception("The run of task %s crashed", run.task_id)
            runs.fail_run(run, "AgentRQ hit an unexpected error. The worker's log has the details.")
    # Before this thread takes new work, so that what has waited for this run's reservation gets its turn.
    if resume_what_has_room():
        sync_budget_notices()
        wake_if_ready()
    return True


def _work_on(run: Run, model: ChatModel, lost: threading.Event) -> None:
    workspace = run.workspace
    workbench = Workbench(run.task, run)
    journal = RunJournal(run, model, lost, workbench)
    for loss in _losses(run, model):
        journal.note_once(NOTES[loss])
    text, given_memory = task_text(run.task), GivenMemory.of(run)
    with Span("recall") as span:
        memory = given_memory.recall(
            recall_for(workspace, with_files(text, run.task) if journal.attachments() else text)
        )
        span.attributes |= {"agentrq.lessons": len(memory.lessons), "agentrq.examples": len(memory.examples)}
    journal.record_recall([*memory.lessons, *memory.examples], given_memory)

    def search(query: str) -> list[str]:
        found = given_memory.lessons(oldest_first(search_lessons(workspace, query, SEARCH_RESULTS)))
        journal.record_recall(found, given_memory)
        return [lesson.as_told for lesson in found]

    context = ToolContext(
        workspace, model, lost, journal.attachments, journal.keep_file, memory, search, run, workbench
    )
    assignment = Assignment(run.mission.text, workspace.shape, text, memory, model, context.files)
    with closing(ServerSessions(lost)) as sessions, suppress(AwaitsPermission):
        work(assignment, lambda: tools_for(context, sessions), journal)


def _losses(run: Run, model: ChatModel) -> list[str]:
    """List the features that this task has to do without, by what is known of the model."""
    losses = [quirk for quirk in in_force(model.quirks) if quirk in (NO_TOOLS, NO_THINKING_WITH_TOOLS)]
    is_blind = model.is_local or NO_IMAGES in model.quirks
    files = input_files(list(queries.attachments_of(run.task_id))) if is_blind else []
    if any(text_of(file).kind == Kind.IMAGE for file in files):
        losses.append(NO_IMAGES)
    return losses


def _recover(run: Run, error: ModelError) -> None:
    if isinstance(error, OverBudget):
        runs.wait_for_budget(run, str(error), is_exhausted=error.is_exhausted)
    elif error.failure == Failure.SETUP:
        runs.wait_for_repair(run, str(error))
    elif error.failure == Failure.UNREACHABLE:
        runs.hand_back(run, f"{error} The task waits until the model works again.")
    elif error.failure == Failure.BUSY or (isinstance(error, ServerError) and error.cause is Cause.OVERLOAD):
        runs.wait_out_rate_limit(run, str(error), seconds=error.retry_after)
    elif error.can_retry:
        runs.try_later(run, str(error), seconds=error.retry_after)
    else:
        runs.fail_run(run, str(error))


def _release(run_id: str) -> None:
    # Read afresh: this is called from another thread than the one that is using the run.
    with suppress(runs.RunLost):
        runs.hand_back(Run.objects.get(pk=run_id), "AgentRQ was shut down. The task starts again afterwards.")
