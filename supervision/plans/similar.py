"""Offers an approved plan as the starting point for a request like its own."""

from collections.abc import Iterable
from dataclasses import replace

from django.db.models.functions import Left

from foundation import limits
from foundation.accounts.actors import Actor
from foundation.errors import Refused
from foundation.llm.similarity.embeddings import Embedder, Vectors, embedder, stored_fields, vector_of
from foundation.llm.similarity.words import content_words
from foundation.llm.types import Json
from supervision.merges import merge_targets
from supervision.plans.engine import acting_on
from supervision.plans.models import Step
from supervision.plans.progress import Plan
from supervision.plans.recovery import open_plan_for
from supervision.plans.services import replace_remainder
from supervision.requests.lifecycle import add_entry, check_state, set_state
from supervision.requests.models import Request
from supervision.threads.context import filenames_of
from supervision.threads.queries import work_before
from workspaces.privacy import ERASED
from workspaces.privacy.identifiers import SearchableText, details_in
from workspaces.privacy.masking import Masker, masked, start_of
from workspaces.shapes import Shape

PLANS_COMPARED = 300
CHARACTERS_COMPARED = 2_000
# A cosine or, without embeddings, a share of words.
LEAST_LIKENESS = 0.6
_WORDED = (
    "title specialist_role specialist_context goal context inputs constraints expected_output criteria"
).split()
_COPIED = [*_WORDED, *"specialist_tools gets_request filenames after items items_from review".split()]


def most_similar(request: Request) -> Request | None:
    """Find the approved plan that is most like it. For a follow-up, that is the latest of its own thread."""
    if before := work_before(request):
        planned = (each for each in reversed(before) if isinstance(each, Request) and each.plan_approved_at)
        return next((each for each in planned if not each.earlier_plan), None)
    others = Request.objects.exclude(pk=request.pk).filter(thread_id="")
    # The text of one that needed a question does not tell what its plan was for.
    earlier = others.filter(plan_approved_at__isnull=False, earlier_plan__isnull=True, question="")
    if request.scope is not None:
        earlier = earlier.visible_to(replace(request.signer, workspace_ids=frozenset(request.scope)))
    latest = earlier.exclude(state=Request.State.CANCELLED).order_by("-plan_approved_at").defer("text")
    starts = dict(latest.values_list("id", Left("text", CHARACTERS_COMPARED))[:PLANS_COMPARED])
    rows = list(latest.filter(pk__in=starts))
    if not rows:
        return None
    text = request.text[:CHARACTERS_COMPARED]
    if model := embedder():
        vector = model.embed([text])[0]
        scores = [float(_vector(row, starts[row.id], model) @ vector) for row in rows]
    else:
        words, theirs = content_words(text), [content_words(starts[row.id]) for row in rows]
        scores = [len(words & each) / max(len(words), len(each), 1) for each in theirs]
    return rows[scores.index(max(scores))] if max(scores) >= LEAST_LIKENESS else None


def similar_on_offer(request: Request, actor: Actor) -> Request | None:
    """Return the similar request, unless it awaits a new plan, since its steps are then the new ones."""
    if request.similar_id is None:
        return None
    approved = Request.objects.visible_to(actor).filter(earlier_plan__isnull=True)
    return approved.briefly().filter(pk=request.similar_id).first()


def use_similar_plan(request: Request, *, by: Actor) -> None:
    with acting_on(request, by, "use_similar_plan"):
        check_state(request, Request.State.PROPOSED)
        similar = similar_on_offer(request, by)
        rows = as_rows(masked_steps(similar, request)) if similar else []
        steps = steps_from(rows, request, "As in the plan of a similar request.")
        plan = open_plan_for(request, steps)
        if not steps or plan.pieces:
            raise Refused("There is no earlier plan to start from, or this one has already started.")
        replace_remainder(plan, [step.id for step in plan.steps], steps)
        set_state(
            request,
            Request.State.PROPOSED,
            "These briefs were written for another request. Check them, and fill in any placeholders.",
        )
        add_entry(request, "started from the plan of a similar request.", by=by)


def masked_steps(earlier: Request, request: Request) -> list[Step]:
    """Return an earlier request's steps without its personal details, for reading. Never save them."""
    steps = list(Plan(earlier).steps)
    texts = [(step, name) for step in steps for name in _WORDED]
    missions = {step.workspace.mission.text for step in steps if step.workspace}
    masker = Masker("", Shape(), [SearchableText(request.text, *missions)])
    theirs = SearchableText(earlier.text)
    *found, _ = details_in([*(getattr(step, name) for step, name in texts), start_of(earlier.text)])
    for (step, name), details in zip(texts, found, strict=True):
        masks = masker.masks(each for each in details if each.is_personal or theirs.has(each))
        setattr(step, name, masked(getattr(step, name), masks))
    for step in steps:
        step.title, step.specialist_role = step.title[: limits.TITLE], step.specialist_role[: limits.NAME]
        step.items = [masker.text(item) for item in step.items]
    return steps


def as_rows(steps: Iterable[Step]) -> list[Json]:
    """Copy steps into plain data: the plan alone, with nothing of how it ran."""
    return [
        {name: getattr(step, name) for name in _COPIED}
        | {
            "id": step.id,
            "in_answer": step.in_answer,
            "replaces": step.replaces,
            "workspace_id": None if step.workspace and step.workspace.is_temporary else step.workspace_id,
        }
        for step in steps
    ]


def steps_from(rows: list[Json], request: Request, rationale: str) -> list[Step]:
    """Make steps from rows. One whose workspace has gone is left without, for a person to choose."""
    targets = merge_targets([row["workspace_id"] for row in rows])
    workspaces = request.workspaces.in_bulk()
    filenames = filenames_of(request)
    steps = {row["id"]: Step(request=request, **{name: row[name] for name in _COPIED}) for row in rows}
    for row, step in zip(rows, steps.values(), strict=True):
        step.workspace = workspaces.get(targets.get(row["workspace_id"], row["workspace_id"]))
        step.rationale, step.copied_from = rationale, row["id"]
        step.after = [steps[each].id for each in step.after if each in steps]
        # A plan that was saved or made before plans had a deliverable keeps every step in its answer.
        step.in_answer = row.get("in_answer", "")
        step.replaces = [steps[each].id for each in row.get("replaces", ()) if each in steps]
        step.items_from = steps[step.items_from].id if step.items_from in steps else ""
        step.filenames = [name for name in step.filenames if name in filenames]
    return list(steps.values())


def _vector(request: Request, text: str, model: Embedder) -> Vectors:
    if (vector := vector_of(request, model)) is None:
        vector = model.embed([text])[0]
        Request.objects.filter(pk=request.pk).exclude(text=ERASED).update(**stored_fields(vector, model))
    return vector
