"""A trial's two steps, the answer and its check. Each returns the fields to store, and raises ModelError."""

import threading
from typing import Any

from foundation import limits
from foundation.errors import Refused
from foundation.llm.models import ChatModel
from foundation.llm.types import Ending
from reviews.assessing import ADDRESSES_REVIEWER, Standard, assess_against
from reviews.models import Result
from reviews.models.replays import Trial, Variant
from reviews.replay.closeness import closeness
from reviews.replay.inputs import files_of, own_memory, talk_of
from reviews.replay.journal import TrialJournal, TrialMeter
from tasks.agent.conversation import conversation
from tasks.agent.loop import Answer, GaveUp, work
from tasks.agent.prompt import Assignment, task_text
from tasks.agent.remarks import split_remarks
from tasks.attachments import File
from tasks.file_texts import with_files
from tasks.given_memory import GivenMemory
from tasks.models import Output
from tasks.tools.contract import Workbench
from tasks.tools.memory_search import SEARCH_RESULTS
from tasks.tools.offering import disarmed, tools_for
from workspaces.memory.recall import Recall, oldest_first, recall, search_lessons
from workspaces.shapes import ShapeKind

Fields = dict[str, Any]
ASKED = "It asked a question instead of answering."


def answer(trial: Trial, meter: TrialMeter) -> Fields:
    task, replay = trial.task, trial.replay
    text = task_text(task)
    bench = _workbench(trial, text, meter.model)
    mission = trial.variant.draft_mission or replay.mission.text
    journal = TrialJournal(meter, conversation(talk_of(task), None))
    assignment = Assignment(mission, replay.shape, text, bench.memory, meter.model, bench.files)
    try:
        work(assignment, lambda: [disarmed(tool) for tool in tools_for(bench, None)], journal)
    except GaveUp as reason:
        fields = _unanswered(trial, "", "gave_up", str(reason))
    else:
        assert journal.outcome
        outcome = journal.outcome
        fields = (
            _scored(trial, outcome)
            if isinstance(outcome, Answer)
            else _unanswered(trial, outcome.text, "question", ASKED)
        )
    cost = None if meter.unpriced_calls else meter.dollars
    return fields | {"tokens": meter.tokens, "seconds": meter.seconds, "cost": cost}


def check(trial: Trial, meter: TrialMeter) -> Fields:
    """Without lessons, which would hold a variant to the very thing that it leaves out."""
    task, replay = trial.task, trial.replay
    standard = Standard(replay.mission.text, replay.shape, [], talk_of(task))
    finding = assess_against(standard, task, Output(task=task, text=trial.output), meter)
    if not finding.checks:
        return {"state": Trial.State.DONE, "note": f"Not judged. {finding.reason}"}
    if finding.reason == ADDRESSES_REVIEWER:
        return {"state": Trial.State.DONE, "note": finding.reason, "criteria_met": 0}
    met = sum(each["result"] == Result.MET for each in finding.checks) / len(finding.checks)
    return {"state": Trial.State.DONE, "note": "", "checks": finding.checks, "criteria_met": met}


def _workbench(trial: Trial, text: str, model: ChatModel) -> Workbench:
    workspace, variant = trial.replay.workspace, trial.variant
    memory, hidden = Recall(), set[str]()
    given = GivenMemory(workspace, trial.task, variant.draft_mission or trial.replay.mission.text)
    has_memory = variant.kind != Variant.Kind.NO_MEMORY
    if has_memory:
        hidden = own_memory(trial.task) | ({variant.lesson.item_id} if variant.lesson else set())
        memory = given.recall(recall(workspace, with_files(text, trial.task), without=hidden))

    def search(query: str) -> list[str]:
        found = search_lessons(workspace, query, SEARCH_RESULTS, without=hidden) if has_memory else []
        return [lesson.text for lesson in given.lessons(oldest_first(found))]

    files, written = files_of(trial.task), dict[str, bytes]()

    def keep(file: File) -> None:
        if sum(map(len, written.values())) + len(file.content) > limits.FILE_BYTES_A_TASK:
            raise Refused("The task has no room for more files.")
        written[file.name] = file.content

    return Workbench(
        workspace, model, threading.Event(), lambda: files, keep, memory, search, unstored=written
    )


def _scored(trial: Trial, outcome: Answer) -> Fields:
    shape = trial.replay.shape
    text = split_remarks(outcome.text, [trial.replay.mission.text, trial.task.brief])[0][: limits.OUTPUT]
    if outcome.ending != Ending.COMPLETE:
        return _unanswered(trial, text, outcome.ending, outcome.problem)
    compared = text if shape.kind == ShapeKind.TEXT else outcome.text
    return {
        "state": Trial.State.ANSWERED if trial.replay.judge else Trial.State.DONE,
        "output": text,
        "ending": outcome.ending,
        "note": "",
        "closeness": closeness(shape.kind, compared, shape.fit(trial.approved.text)),
    }


def _unanswered(trial: Trial, text: str, ending: str, note: str) -> Fields:
    """The model worked and the worker did not deliver, so this counts against the variant."""
    scores = {"closeness": 0, "criteria_met": 0 if trial.replay.judge else None}
    return scores | {"state": Trial.State.DONE, "output": text, "ending": ending, "note": note}
