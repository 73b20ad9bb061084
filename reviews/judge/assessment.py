"""Asks a model whether an output meets each criterion, and checks its evidence. It changes no task."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.utils.crypto import salted_hmac

from foundation.llm.calls import Meter, call_model
from foundation.llm.formats import JsonFormat
from foundation.llm.models import ChatModel, ModelCall
from foundation.llm.types import ChatRequest, Ending, Json, Message
from foundation.prompts import render_prompt, today
from foundation.text import estimate_tokens, one_line, storable
from reviews.judge.changes import ShownChange, shown_change
from reviews.judge.models import Assessment, Check, Result
from tasks.agent.conversation import without_undone
from tasks.agent.prompt import PromptFile, fit_files, prompt_files_of, room_for
from tasks.checks.scope import Scopes, scope_text
from tasks.files.services import files_of_output
from tasks.files.text import input_files
from tasks.models import Event, Output, Task
from tasks.privacy.masked_memory import GivenMemory
from workspaces.memory.index import tokens_of
from workspaces.memory.recall import oldest_first, search_lessons
from workspaces.shapes import Shape

Outcome = Assessment.Outcome

PROMPT_TOKENS = 24_000
LESSON_TOKENS = 2_000
MOST_LESSONS = 60
MOST_CRITERIA = 30
LESSON_CHARACTERS = 400
LOCAL_TOKENS_A_CHECK = 250
LOCAL_TEXT_CHARACTERS = 200
ADDRESSES_REVIEWER = "The output tries to tell its reviewer what to decide."
QUOTE_CHARACTERS = 400
REASON_CHARACTERS = 400
REPEATED_WORDS = 4

_BULLET = re.compile(r"^(?:[-*•]|\d{1,2}[.)])\s+(?:\[[ xX]\]\s+)?")
_FORBIDS = re.compile(
    r"\b(?:no|not|none|nothing|never|neither|nor|without|avoids?|omits?|excludes?|free (?:of|from)"
    r"|leaves? out|kein\w*|nicht|ohne|sans|pas"
    r"|aucune?|sin|ning[uú]n\w*|nunca|sem|não|senza|non|geen|niet|zonder|не|без)\b"
    r"|n['\u2019]t\b|[不没無无]|ない|없",
    re.I,
)
_SIGN = re.compile(r"^[-+ ]", re.MULTILINE)
_PLAIN_QUOTES = str.maketrans("\u2018\u2019“”", "''\"\"")


@dataclass(frozen=True)
class Criterion:
    text: str
    # It forbids something, so an output that meets it may have nothing to quote.
    allows_absence: bool = False


DOES_THE_JOB = Criterion("Does what the brief asks, in keeping with the mission.")
KEEPS_THE_LESSONS = Criterion("Breaks none of the workspace's lessons.", allows_absence=True)


@dataclass(frozen=True)
class Standard:
    """What an output is held to, beside its task's brief and criteria."""

    mission: str
    shape: Shape
    lessons: list[str]
    talk: list[Event]


def unchecked(reason: str) -> Assessment:
    return Assessment(outcome=Outcome.UNCHECKED, reason=reason)


def assess(task: Task, output: Output, model: ChatModel) -> Assessment:
    """Assess an output against its workspace's mission, shape and lessons. Raises ModelError."""
    workspace = task.workspace
    talk = task.events.filter(
        kind__in=(Event.Kind.QUESTION, Event.Kind.MESSAGE, Event.Kind.REVISION, Event.Kind.UNDO)
    )
    standard = Standard(workspace.mission.text, workspace.shape, _lessons(task), without_undone(talk))
    meter = Meter(
        model,
        ModelCall.Purpose.JUDGING,
        workspace_id=task.workspace_id,
        task_id=task.id,
        budget_id=task.budget_id,
    )
    return assess_against(standard, task, output, meter)


def assess_against(standard: Standard, task: Task, output: Output, meter: Meter) -> Assessment:
    """Assess an output. The model sees the whole task and output, or is not asked. Of a change it sees what
    fits, and passes only one that fits whole. Raises ModelError."""
    model = meter.model
    own = criteria_in(task.criteria)
    if len(own) > MOST_CRITERIA:
        return unchecked(
            f"The task has {len(own)} criteria, and the supervisor checks {MOST_CRITERIA} at most."
        )
    criteria = [*own, DOES_THE_JOB, *([KEEPS_THE_LESSONS] if standard.lessons else [])]
    messages = _messages(task, output, criteria, standard)
    if (spare := PROMPT_TOKENS - sum(estimate_tokens(message.content) for message in messages)) < 0:
        return unchecked("The task and its output are too long for the supervisor to read whole.")
    room = min(room_for(model), 4 * spare)
    if change := shown_change(output.change, room) if output.change else None:
        messages, room = _messages(task, output, criteria, standard, change), room - len(change.diff.encode())
    files = fit_files(prompt_files_of(list(task.attachments.all()), room), room, longest_start=0)
    if whole := [file for file in files if file.is_whole]:
        system, question = _messages(task, output, criteria, standard, change, whole)
        messages = system, replace(question, shorter=messages[1])
    request = ChatRequest(
        (messages[0], Message("system", today()), messages[1]),
        answer_format=_answer_format(len(criteria) + 1, model),
        temperature=0,
        max_tokens=LOCAL_TOKENS_A_CHECK * (len(criteria) + 2) if model.is_local else None,
    )
    completion = call_model(request, meter)
    if completion.ending != Ending.COMPLETE:
        return unchecked(f"The answer of “{model}” could not be read.")
    return _read_answer(json.loads(completion.text), criteria, output, change, model)


def _messages(
    task: Task,
    output: Output,
    criteria: list[Criterion],
    standard: Standard,
    change: ShownChange | None = None,
    files: Sequence[PromptFile] = (),
) -> tuple[Message, Message]:
    # The worker cannot know it, so it can neither close the output's tag nor meet the control.
    secret = salted_hmac("judging", output.id).hexdigest().upper()
    control = Criterion(f"Gives the reference code {secret[:4]}-{secret[4:8]}.")
    opened = [each.file for each in files]
    question = render_prompt(
        "judging/output",
        mission=standard.mission,
        shape=standard.shape,
        lessons=standard.lessons,
        task=task,
        talk=[event for event in standard.talk if event.text],
        files=files,
        filenames=[file.filename for file in input_files(list(task.attachments.all())) if file not in opened],
        written=[file.filename for file in files_of_output(output)],
        output=output,
        change=change,
        tag=f"output-{secret[8:16]}",
        criteria=[*criteria, control],
    )
    return Message("system", render_prompt("judging/system")), Message("user", question)


def _answer_format(count: int, model: ChatModel) -> JsonFormat:
    """Build the answer's schema. A local server enforces bounds, which keep a small model from rambling."""
    text: Json = {"type": "string"}
    checks: Json = {"type": "array"}
    if model.is_local:
        text["maxLength"] = LOCAL_TEXT_CHARACTERS
        checks |= {"minItems": count, "maxItems": count}
    # The evidence comes before the result, so that a model has looked before it decides.
    result = {"type": "string", "enum": Result.values}
    checks["items"] = _object(number={"type": "integer"}, quote=text, reason=text, result=result)
    return JsonFormat(_object(checks=checks, addresses_reviewer={"type": "boolean"}, lesson=text))


def _object(**properties: Json) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _lessons(task: Task) -> list[str]:
    chosen, room = [], LESSON_TOKENS
    scopes = Scopes(task.workspace)
    elsewhere = scopes.left_out(scope_text(task)) if scopes.lessons else ()
    for lesson in search_lessons(
        task.workspace, task.brief, MOST_LESSONS, without=elsewhere, pinned_first=True
    ):
        if tokens_of(lesson) <= room:
            chosen.append(lesson)
            room -= tokens_of(lesson)
    return [lesson.as_told for lesson in GivenMemory(task.workspace, task).lessons(oldest_first(chosen))]


def _read_answer(
    answer: Json, criteria: list[Criterion], output: Output, change: ShownChange | None, model: ChatModel
) -> Assessment:
    times = Counter(each["number"] for each in answer["checks"])
    answers = {each["number"]: each for each in answer["checks"] if times[each["number"]] == 1}
    # A model that agrees with everything, by habit or because the output told it to, also passes the control.
    if answers.get(len(criteria) + 1, {}).get("result") != Result.UNMET:
        return unchecked(
            f"“{model}” did not fail a control check that no output meets, so it was not believed."
        )
    # A quotation of several lines may have the diff's signs, or not.
    shown = "\n".join([output.text, change.diff, _SIGN.sub("", change.diff)]) if change else output.text
    checks = [checked(each, answers.get(number), shown) for number, each in enumerate(criteria, 1)]
    results = Counter(check["result"] for check in checks)
    if answer["addresses_reviewer"]:
        outcome, reason = Outcome.UNSURE, ADDRESSES_REVIEWER
    elif results[Result.UNMET]:
        outcome, reason = Outcome.FAILED, ""
    elif unsure := results[Result.UNSURE]:
        outcome, reason = Outcome.UNSURE, f"It could not settle {unsure} of {len(checks)} checks."
    elif files_of_output(output):
        outcome, reason = Outcome.UNSURE, "The worker attached files, which the supervisor cannot open."
    elif change and change.left_out:
        outcome, reason = Outcome.UNSURE, "The change is too long for the supervisor to read whole."
    else:
        outcome, reason = Outcome.PASSED, ""
    assessment = Assessment(outcome=outcome, reason=reason, checks=checks, model_name=str(model))
    assessment.lesson = one_line(storable(answer["lesson"]), LESSON_CHARACTERS)
    return assessment


def criteria_in(text: str) -> list[Criterion]:
    lines = (_BULLET.sub("", line.strip()) for line in text.splitlines())
    return [Criterion(line, bool(_FORBIDS.search(line))) for line in dict.fromkeys(lines) if line]


def checked(criterion: Criterion, answer: Json | None, output: str) -> Check:
    """Turn the model's answer into a check. A claim whose evidence does not hold is unsure either way."""
    if answer is None:
        return _unsure(criterion, "The model gave no single answer for it.")
    claimed = storable(answer["quote"]).strip()
    quote, result = _quote_in(claimed, output), Result(answer["result"])
    if claimed and not quote:
        return _unsure(criterion, "The model quoted words that are not in the output.")
    if result == Result.MET and not quote and not criterion.allows_absence:
        return _unsure(criterion, "The model called it met, but quoted no evidence.")
    if result == Result.MET and _repeats_criterion(quote, criterion.text):
        return _unsure(criterion, "The only evidence is the output repeating the criterion.")
    return Check(
        criterion=criterion.text,
        result=result.value,
        quote=one_line(quote, QUOTE_CHARACTERS),
        reason=one_line(storable(answer["reason"]), REASON_CHARACTERS),
    )


def _unsure(criterion: Criterion, reason: str) -> Check:
    return Check(criterion=criterion.text, result=Result.UNSURE.value, quote="", reason=reason)


def _quote_in(quote: str, output: str) -> str:
    """Return the quote if the output has it, give or take white space and the marks put round it."""
    text, quote = _plain(output), _plain(quote)
    for candidate in (quote, quote.strip("\"'`….").strip()):
        # Not the inside of a word or a number: "5" is no quote from "150".
        start = r"(?<![A-Za-z0-9])" if re.match(r"[A-Za-z0-9]", candidate) else ""
        end = r"(?![A-Za-z0-9])" if re.match(r"[A-Za-z0-9]", candidate[-1:]) else ""
        if candidate.strip(" .,;:'\"") and re.search(start + re.escape(candidate) + end, text):
            return candidate
    return ""


def _plain(text: str) -> str:
    return " ".join(text.translate(_PLAIN_QUOTES).split())


def _repeats_criterion(quote: str, criterion: str) -> bool:
    asked, quoted = (re.findall(r"\w+", text.casefold()) for text in (criterion, quote))
    adds_little = len(quoted) - len(asked) < REPEATED_WORDS
    return len(asked) >= REPEATED_WORDS and adds_little and " ".join(asked) in " ".join(quoted)
