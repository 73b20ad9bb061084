"""Gives a lesson that code cannot check a yes-or-no question, if the judge's model bears it out."""

from collections.abc import Callable
from copy import copy

from django.db import transaction

from foundation.accounts.actors import SYSTEM
from foundation.llm.models import ChatModel, ModelCall
from foundation.llm.services import chosen_for
from reviews.learning.feedback import Feedback, give_check, lessons_without_checks, point_of
from reviews.models import Verdict
from reviews.notes.proposing import Proposal, question_for
from tasks.checks.questions import answers
from workspaces.memory.models import MemoryVersion
from workspaces.memory.refinements import may_refine
from workspaces.models import lock_workspace


def questioner() -> ChatModel | None:
    """Return the model that an admin has chosen as the judge. A question costs a call for every output."""
    model = chosen_for(ModelCall.Purpose.JUDGING)
    return None if model is None or model.is_tiny else model


def try_questions(approval: Verdict, *, still_wanted: Callable[[], bool]) -> None:
    """Keep each question to which the judge says no before the correction, and yes after it."""
    # The judge is asked of a text alone, which for a change is not the work.
    if approval.output.change_id or not (approval.approves and questioner()):
        return
    corrections = (
        Verdict.objects.on_the_worker().filter(task=approval.task_id).exclude(own_words="", comment_count=0)
    )
    for verdict in corrections.filter(kind__in=(Verdict.Kind.REVISE, Verdict.Kind.EDIT)):
        feedback = Feedback(verdict, approval)
        for asked in _borne_out(feedback):
            with transaction.atomic():
                lock_workspace(approval.workspace_id)
                unchanged = [each for each in lessons_without_checks(verdict) if each.current_id == asked.id]
                if unchanged and asked.lesson_check and still_wanted():
                    give_check(feedback, unchanged[0], Proposal(asked.lesson_check), SYSTEM)


def _borne_out(feedback: Feedback) -> list[MemoryVersion]:
    """Return copies of the verdict's lessons with the questions that held. Never save them."""
    asked = []
    for item in lessons_without_checks(feedback.verdict) if feedback.can_prove else ():
        check = question_for(point_of(item))
        if check and may_refine(item) and feedback.suits_other_tasks(check):
            asked.append(lesson := copy(item.current))
            lesson.lesson_check = check
    for text, wanted in ((feedback.before, False), (feedback.after, True)):
        said = answers(asked, feedback.verdict.task, feedback.task, text)
        asked = [each for each in asked if said.get(each) is wanted]
    return asked
