"""Kinds of work, workers with a past, and an admin who looks at the proposals."""

import random
from itertools import product

from foundation.database.leases import lease_end
from reviews.models import Verdict
from reviews.services import Judgement, record_verdict
from supervision.jobs import follow_the_team, look_at_the_team, read_reports, think_on_requests
from supervision.proposals.models import Proposal
from supervision.requests.services import NewRequest, submit_request
from tasks.lifecycle import changing, move
from tasks.models import Output
from tasks.queue import open_run
from tasks.runs import submit_output
from tasks.services import NewTask, create_task
from tasks.states import Move
from tests.team import fresh
from workspaces.members.services import actor_for

BILLING = "Answer questions about invoices, refunds, charges and payments."
KITCHEN = "Help with recipes, ingredients, baking and cooking times."
TRAVEL = "Book flights, hotels and trains, and advise on visas and luggage."
PROPOSALS = "/insights/proposals/"


def _texts(forms, fillings):
    texts = [form.format(filling) for form, filling in product(forms, fillings.split())]
    random.Random(0).shuffle(texts)
    return texts


INVOICES = _texts(
    [
        "Refund the invoice for the {}",
        "Why is the invoice charge for the {} so high?",
        "The invoice payment for the {} failed",
        "Resend the invoice with the {} charge",
    ],
    "licence laptop printer workshop subscription warranty monitor upgrade router desk headset cable",
)
RECIPES = _texts(
    [
        "A recipe for baking {}",
        "Which ingredients does the {} recipe need?",
        "Cooking time for the {} recipe",
        "An easy recipe for cooking {}",
    ],
    "bread lasagne salmon muffins risotto chicken brownies potatoes quiche lentils tofu pancakes",
)
FLIGHTS = _texts(
    [
        "Book a flight to {}",
        "Book a flight and a hotel in {}",
        "Luggage rules on the flight to {}",
        "Cheapest flight to {} with luggage",
    ],
    "Lisbon Oslo Tokyo Lima Cairo Vienna Dublin Seoul Madrid Denver Nairobi Prague",
)
# One field, with hardly a word in common.
GARDENING = [
    "My tomato leaves are turning yellow, what should I do?",
    "When should I prune my roses?",
    "How often do I water a fiddle leaf fig?",
    "What is eating holes in my hostas?",
    "Best mulch for a vegetable bed?",
    "How deep do I plant tulip bulbs?",
    "My lawn has brown patches after the summer",
    "Can I grow blueberries in pots?",
    "How do I get rid of aphids on my peppers?",
    "Which shrubs do well in full shade?",
    "How do I start a compost heap?",
    "When is it safe to move seedlings outdoors?",
    "Why won't my hydrangea bloom?",
    "What fertiliser suits a lemon tree?",
    "How do I overwinter dahlias?",
    "There is white mildew on my courgette plants",
    "How far apart should I space strawberry plants?",
    "My soil is heavy clay, how do I improve it?",
    "How do I take cuttings from lavender?",
    "Which weeds are safe to pull by hand?",
]
ODDS_AND_ENDS = [
    *(
        "Who won the chess olympiad?",
        "Why do cats purr?",
        "Define entropy",
        "Tune my guitar",
        "Is Pluto a planet?",
    ),
    *("Name a good crime novel", "Fix a squeaky hinge", "Count the bones in a hand", "Sharpen my skates"),
    *(
        "When do tulips bloom?",
        "Explain inflation",
        "Sing something",
        "Sort this list in Python",
        "Knit a scarf",
    ),
    *("Translate hello into Welsh", "How deep is the Baltic?", "Wake me at six", "Who was Cleopatra?"),
]


def actor(person):
    return actor_for(person.user)


def queue(person, workspace, briefs):
    return [create_task(workspace, NewTask(brief), by=actor(person)) for brief in briefs]


def hand_in(task, text="Done."):
    with changing(task):
        move(task, Move.START)
        run = open_run(task, task.workspace, model_name="test-model", lease_until=lease_end())
    submit_output(run, output := Output(text=text))
    return output


def past(person, workspace, briefs, approves=lambda number: True):
    """Reviewed tasks. A rejection teaches no lesson here."""
    tasks = queue(person, workspace, briefs)
    for number, task in enumerate(tasks):
        rejection = Judgement(Verdict.Kind.REJECT, "No.", this_task_only=True)
        record_verdict(
            hand_in(task),
            Judgement(Verdict.Kind.APPROVE) if approves(number) else rejection,
            by=actor(person),
        )
    read_reports()
    return tasks


def asked(person, texts):
    requests = [submit_request(NewRequest(text), by=actor(person)) for text in texts]
    think_on_requests()
    return list(map(fresh, requests))


def none_fits(person, requests):
    for request in requests:
        assert person.client.post(f"/requests/{request.id}/none-fits/").status_code == 302
        assert fresh(request).none_fits_at


def look(admin):
    """The open proposals afterwards."""
    admin.client.post(f"{PROPOSALS}look/")
    look_at_the_team()
    return list(Proposal.objects.filter(state="open"))


def decide(admin, proposal, decision, **fields):
    """The page afterwards."""
    fields.setdefault("version", fresh(proposal).version)
    response = admin.post(
        f"{proposal.get_absolute_url()}decide/", decision=decision, next=proposal.get_absolute_url(), **fields
    )
    settle()
    proposal.refresh_from_db()
    return response


def draft(admin, kind, workspace=None, other=None, about=""):
    ids = {"workspace": workspace.id if workspace else "", "other": other.id if other else ""}
    response = admin.client.post(f"{PROPOSALS}new/", {"kind": kind, "about": about, **ids})
    assert response.status_code == 302, response.context["refusal"]
    return Proposal.objects.get(pk=response.url[-12:-1])


def merge(admin, gone, kept):
    decide(admin, proposal := draft(admin, "merge", kept, gone), "accept")
    assert proposal.state == "accepted"
    return proposal


def settle():
    follow_the_team()
    read_reports()


def memory_of(workspace):
    in_use = workspace.memory.active()
    return sorted(in_use.values_list("kind", "current__text", "current__output", "is_pinned", "times_taught"))
