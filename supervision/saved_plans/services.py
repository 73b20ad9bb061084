"""Saves a plan under a name, with blanks for its inputs, and runs it again without a planning call."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from django.db import transaction

from foundation import limits
from foundation.accounts.actors import Actor
from foundation.accounts.models import audit
from foundation.errors import NotAllowed, Refused, checked_text
from foundation.llm.similarity.words import SPACED_LETTER, STOP_WORDS
from foundation.llm.types import Json
from foundation.text import did_you_mean, one_line
from supervision.plans.engine import advance
from supervision.plans.models import SavedPlan
from supervision.plans.progress import TEXT_LIMITS, Plan, check_plan, check_step
from supervision.plans.services import replace_remainder
from supervision.plans.similar import as_rows, steps_from
from supervision.requests.lifecycle import add_entry, changing, require_reviewer, set_state
from supervision.requests.models import Request
from supervision.requests.services import NewRequest, open_request
from supervision.threads.queries import work_before
from tasks.files.services import File, plain_name
from tasks.models import Origin
from workspaces.privacy.vocabulary import facts_of

MOST_INPUTS = 30
WHOLE_REQUEST = "Request"
_BLANK = re.compile(r"\{\{([^{}\n]+)\}\}")
_BRIEF = ("title", "goal", "context", "inputs", "constraints", "expected_output", "criteria")
_OPENING = re.compile(r"(?:^|[.!?:\n])[\W\d]*$")
_NEXT_WORDS = re.compile(r"(?: [^\W\d_][^\s.!?]{0,30}){1,4}")


class UnclearPassages(Refused):
    """In these passages, only the person who saves the plan can tell an input from an ordinary word."""

    def __init__(self, passages: Sequence[str]) -> None:
        listed = ", ".join(f"“{each}”" for each in passages)
        super().__init__(f"Say for each of these passages whether it starts with an input: {listed}.")
        self.passages = passages


@dataclass(frozen=True)
class DeclaredInputs:
    """What differs from run to run."""

    # Each input's name, and the words that stood for it in this run.
    texts: Mapping[str, str] = field(default_factory=dict)
    # Names for the inputs that this run's files become, by file name.
    files: Mapping[str, str] = field(default_factory=dict)
    # Whether lists of items, and the request's own text where a step is given it, are the same each time.
    keeps_items: bool = False
    keeps_request: bool = False
    # For each passage that `UnclearPassages` named, whether it starts with an input.
    passages: Mapping[str, bool] = field(default_factory=dict)


@dataclass(frozen=True)
class PlanInputs:
    """The values of a saved plan's inputs for one run."""

    texts: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, File] = field(default_factory=dict)


def saved_plans(actor: Actor) -> list[SavedPlan]:
    return [plan for plan in SavedPlan.objects.all() if is_visible(plan, actor)]


def is_visible(plan: SavedPlan, actor: Actor) -> bool:
    return actor.workspace_ids is None or all(
        row["workspace_id"] in actor.workspace_ids for row in plan.steps
    )


@transaction.atomic
def save_plan(request: Request, name: str, inputs: DeclaredInputs, *, by: Actor) -> SavedPlan:
    """Save an approved plan. Only its author can replace one, since schedules go on running it."""
    require_reviewer(request, by)
    # An erasure then either finds the saved plan, or has already taken the approval away.
    request = Request.objects.select_for_update(no_key=True).get(pk=request.pk)
    if request.plan_approved_at is None:
        raise Refused("Only a plan that has been approved can be saved.")
    if request.earlier_plan:
        raise Refused("Approve the new plan, or keep the earlier one, before you save it.")
    name = " ".join(checked_text(name, "name", limits.NAME).split())
    saved = SavedPlan.objects.filter(name__iexact=name).first()
    if saved and not (saved.by_id == by.id and may_change(saved, by)):
        raise Refused(f"The name “{name}” is taken. Choose another.", field="name")
    rows = as_rows(step for step in Plan(request).steps if not step.is_skipped)
    if not rows:
        raise Refused("Every step is skipped, so there is nothing to save.")
    if any(row["gets_request"] for row in rows) and work_before(request):
        raise Refused("This plan builds on the earlier turns of its thread, so it cannot be run by itself.")
    fields = _with_blanks(request.text, rows, inputs) | {"name": name, **by.signature}
    saved, _ = SavedPlan.objects.update_or_create(pk=saved.pk if saved else SavedPlan().pk, defaults=fields)
    audit(by, "save_plan", saved.id)
    return saved


@transaction.atomic
def delete_saved_plan(saved: SavedPlan, *, by: Actor) -> None:
    if not may_change(saved, by):
        raise NotAllowed(f"Only {saved.by_name}, who saved it, or an admin can delete this plan.")
    audit(by, "delete_saved_plan", saved.id)
    saved.delete()


@transaction.atomic
def run_saved_plan(
    saved: SavedPlan,
    inputs: PlanInputs,
    *,
    by: Actor,
    is_draft: bool = False,
    title: str = "",
    origin: Origin | None = None,
) -> Request:
    """Start a request from a saved plan. It is only proposed if it is a draft or a workspace has gone."""
    # An erasure of the plan's request then either finds this run, or has already deleted the plan.
    if not SavedPlan.objects.select_for_update(no_key=True).filter(pk=saved.pk).values_list("pk"):
        raise Refused("This plan has been deleted.")
    texts, files = inputs.texts, inputs.files
    for given, declared, kind in ((texts, saved.text_inputs, "text"), (files, saved.file_inputs, "file")):
        if set(given) != set(declared):
            raise Refused(f"This plan takes exactly these {kind} inputs: {', '.join(declared) or 'none'}.")
    files = {name: replace(file, name=plain_name(file.name)) for name, file in files.items()}
    values = {name: checked_text(text, name, limits.BRIEF) for name, text in texts.items()}
    values |= {name: file.name for name, file in files.items()}

    def fill(text: str) -> str:
        if sum(len(values.get(name, "")) for name in _BLANK.findall(text)) > limits.BRIEF:
            raise Refused(f"With these inputs, a brief would have more than {limits.BRIEF:,} characters.")
        return _BLANK.sub(lambda blank: values.get(blank[1], blank[0]), text)

    title = title or one_line(": ".join([saved.name, *list(values.values())[:1]]), limits.TITLE // 2)
    new = NewRequest(fill(saved.text), list(files.values()), title=title, origin=origin or Origin())
    request = open_request(new, by=by)
    steps = steps_from(
        [_filled(row, fill) for row in saved.steps], request, f"As in the saved plan “{saved.name}”."
    )
    for step in steps:
        check_step(step, [file.name for file in files.values()])
    check_plan(steps)
    with changing(request):
        replace_remainder(Plan(request), [], steps)
        add_entry(request, f"ran the saved plan “{saved.name}”.", by=by)
        if not all(step.workspace or step.specialist_role for step in steps):
            set_state(request, Request.State.PROPOSED, "A workspace of this plan has gone. Choose another.")
        else:
            set_state(request, Request.State.PROPOSED if is_draft else Request.State.RUNNING)
        advance(request)
    return request


def may_change(saved: SavedPlan, by: Actor) -> bool:
    return is_visible(saved, by) and (by.is_admin or (by.is_reviewer and saved.by_id == by.id))


def _with_blanks(text: str, rows: list[Json], inputs: DeclaredInputs) -> Json:
    filenames = sorted({name for row in rows for name in row["filenames"]})
    for name in inputs.files.keys() - filenames:
        raise Refused(f"No step is given a file “{one_line(name, 80)}”.{did_you_mean(name, filenames)}")
    files = {_input_name(inputs.files.get(name) or f"File {n}"): name for n, name in enumerate(filenames, 1)}
    texts = {_input_name(name): words.strip() for name, words in inputs.texts.items()}
    blank, found, unanswered = _blanker(texts | files, inputs.passages)
    rows, text, asked = [_mapped(row, blank) for row in rows], blank(text), list(texts)
    if unused := [name for name in texts if name not in found]:
        raise Refused(
            f"“{one_line(texts[unused[0]], 80)}” is nowhere in the request or its briefs. Give the words "
            f"that stood for {unused[0]} in this run.",
            field="texts",
        )
    for number, row in enumerate(rows, 1):
        if row["items"] and not inputs.keeps_items and not all(map(_BLANK.search, row["items"])):
            asked.append(f"Items of step {number}")
            row["items"] = ["{{" + asked[-1] + "}}"]
    if not any(row["gets_request"] for row in rows):
        # No worker reads it, so it need only say what this run is about.
        text = "\n\n".join(f"{name}: {{{{{name}}}}}" for name in [*asked, *files]) or text
    elif not inputs.keeps_request:
        asked.append(WHOLE_REQUEST)
        text = "{{" + WHOLE_REQUEST + "}}"
    if len({*asked, *files}) < len(asked) + len(filenames) or len(texts) < len(inputs.texts):
        raise Refused("Two inputs have the same name.", field="texts")
    read = {name for each in _read_by_workers(text, rows) for name in _BLANK.findall(each)}
    if unread := [name for name in texts if name not in read]:
        raise Refused(
            f"No worker would be told {unread[0]}: “{one_line(texts[unread[0]], 80)}” is only in "
            "text that workers are not given or that is asked for afresh in each run. Leave this input out.",
            field="texts",
        )
    if unclear := [passage for each in _read_by_workers(text, rows) for passage in unanswered.get(each, [])]:
        raise UnclearPassages(list(dict.fromkeys(unclear)))
    return {"text": text, "steps": rows, "text_inputs": asked, "file_inputs": list(files)}


def _read_by_workers(request_text: str, rows: list[Json]) -> Iterator[str]:
    for row in rows:
        yield from (row[name] for name in _BRIEF)
        yield from row["items"]
        if row["gets_request"]:
            yield request_text
        if not row["workspace_id"]:
            yield from (row["specialist_role"], row["specialist_context"])


def _input_name(name: str) -> str:
    name = " ".join(checked_text(name, "name of an input", limits.NAME).split())
    if "{" in name or "}" in name:
        raise Refused(f"An input's name cannot hold braces, as “{name}” does.", field="texts")
    return name


def _blanker(
    words_by_name: Mapping[str, str], answers: Mapping[str, bool]
) -> tuple[Callable[[str], str], set[str], dict[str, list[str]]]:
    """Return a function that puts blanks in the place of the words, and what it has met so far: the inputs'
    names, and for each text that it returned, the unclear passages that have no answer."""
    if len(words_by_name) > MOST_INPUTS + limits.FILES_A_MESSAGE or not all(words_by_name.values()):
        raise Refused(
            f"Declare up to {MOST_INPUTS} inputs, each as: name = its words in this run.", field="texts"
        )
    names = sorted(words_by_name, key=lambda name: -len(words_by_name[name]))
    pattern = re.compile("|".join(f"({_whole(words_by_name[name])})" for name in names) or "(?!)")
    found: set[str] = set()
    unanswered: dict[str, list[str]] = {}

    def blank(match: re.Match[str]) -> str:
        if (passage := _unclear_passage(match)) and not answers.get(passage, True):
            return match[0]
        found.add(name := names[(match.lastindex or 1) - 1])
        return "{{" + name + "}}"

    def with_blanks(text: str) -> str:
        passages, blanked = map(_unclear_passage, pattern.finditer(text)), pattern.sub(blank, text)
        unanswered[blanked] = [each for each in passages if each and each not in answers]
        return blanked

    return with_blanks, found, unanswered


def _unclear_passage(match: re.Match[str]) -> str:
    """Return the word and the next few if its capital may only open a sentence, as in "May be rounded"."""
    word, before = match[0], match.string[max(0, match.start() - 20) : match.start()]
    sequel = _NEXT_WORDS.match(match.string, match.end())
    if sequel and word.istitle() and _OPENING.search(before) and facts_of(word.lower(), ("en",)).is_ordinary:
        return word + sequel[0]
    return ""


def _whole(words: str) -> str:
    """Match the words only where they stand alone: "May" is not in "Maybe", nor "3" in "3.5"."""
    start = rf"(?<!{SPACED_LETTER})" if re.fullmatch(SPACED_LETTER, words[0]) else ""
    end = rf"(?!{SPACED_LETTER})" if re.fullmatch(SPACED_LETTER, words[-1]) else ""
    start += r"(?<!\d[.,:])" if words[0].isdecimal() else ""
    end += r"(?![.,:]\d)" if words[-1].isdecimal() else ""
    return start + _spellings(words) + end


def _spellings(words: str) -> str:
    """Match the words in any case that keeps their capitals. "bill" and "MAY" may be ordinary words."""
    if words.lower() in STOP_WORDS:
        return re.escape(words)
    if any(map(str.isdecimal, words)):
        return f"(?i:{re.escape(words)})"
    return "".join(f"(?i:{re.escape(each)})" if each.islower() else re.escape(each) for each in words)


def _mapped(row: Json, change: Callable[[str], str]) -> Json:
    lists = {name: [change(each) for each in row[name]] for name in ("items", "filenames")}
    return row | {name: change(row[name]) for name in TEXT_LIMITS if name in row} | lists


def _filled(row: Json, fill: Callable[[str], str]) -> Json:
    filled = _mapped(row, fill)
    items = [
        line
        for item in row["items"]
        for line in (fill(item).splitlines() if _BLANK.fullmatch(item) else [fill(item)])
    ]
    labels = {name: one_line(filled[name], TEXT_LIMITS[name]) for name in ("title", "specialist_role")}
    return filled | labels | {"items": items}
