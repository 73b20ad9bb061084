"""Makes requests through the pages, and reads what the router did with them."""

import json

from supervision.jobs import read_reports, think_on_requests
from supervision.requests.models import Request
from supervision.routing.models import Sample
from tasks.jobs import run_tasks
from tests.team import fresh

PAGE = "/settings/routing/"
MISSIONS = {
    "Billing": "Answer questions about invoices, refunds, charges and payments.",
    "Kitchen": "Help with recipes, ingredients, baking and cooking times.",
    "Travel": "Book flights, hotels and trains, and advise on visas and luggage.",
}
FLIGHT = "Book a flight to Lisbon"
STRAY = "Who won the chess olympiad?"


def ask(person, text, **fields):
    response = person.client.post("/requests/new/", {"text": text, **fields})
    think_on_requests()
    return Request.objects.get(pk=response.url[-12:-1])


def decision_of(request):
    return request.decisions.last()


def worker_of(request):
    decision = decision_of(request)
    return decision.workspace.name if decision and decision.workspace else None


def choose(person, request, workspace):
    person.submit(f"/requests/{request.id}/choose/", workspace_id=workspace.id)
    return decision_of(request).task


def done(request):
    """Its task, with an output to review."""
    run_tasks()
    return fresh(decision_of(request).task)


def judge(person, task, kind, **fields):
    person.judge(task, kind, **fields)
    read_reports()


def move(person, task, workspace):
    person.submit(f"/tasks/{task.id}/move/", workspace_id=workspace.id)
    read_reports()


def answer(choice, certainty="high", reason="It is that kind of thing."):
    return json.dumps({"reason": reason, "choice": choice, "certainty": certainty})


def samples():
    return {(sample.workspace.name, sample.text, sample.belongs) for sample in Sample.objects.all()}
