"""Ways to set limits and to spend, for the tests of budgets."""

import threading

from django.db.models import F, Sum

from foundation.llm.budgets.amounts import Limits
from foundation.llm.budgets.services import open_request_budget
from foundation.llm.models import ChatModel, ModelCall
from supervision.requests.models import Request
from tasks.jobs import run_tasks
from tasks.services import NewTask, create_task
from tests.model_server import Reply
from tests.services import eventually
from tests.team import in_background
from workspaces.members.services import actor_for

ACCOUNT = "/settings/budgets/"


def tab_of(workspace):
    return f"/workspaces/{workspace.id}/budget/"


def set_prices(admin, per_input, per_output):
    model = ChatModel.objects.default()
    admin.submit(f"/settings/models/{model.id}/", input_price=per_input, output_price=per_output)


def spend(admin, workspace, model, tokens):
    model.script(Reply("Done.", usage=(tokens - 5, 5)))
    return admin.finished_task(workspace)


def tokens_spent():
    return ModelCall.objects.aggregate(sum=Sum(F("input_tokens") + F("output_tokens"), default=0))["sum"]


def all_it_may(body, finish_reason="stop"):
    """The answer of a model that uses every token that it is allowed."""
    return Reply("Done.", usage=(500, body["max_tokens"]), finish_reason=finish_reason)


def call_under_way(admin, workspace, model):
    """Returns the function that lets it end."""
    hold, calls = threading.Event(), len(model.requests)
    model.script(Reply("Done.", hold=hold))
    admin.add_task(workspace)
    running = in_background(run_tasks)
    eventually(lambda: len(model.requests) > calls)
    return lambda: (hold.set(), running.result(60))


def new_request(person, tokens=None, dollars=None):
    actor = actor_for(person.user)
    scope = None if actor.workspace_ids is None else list(actor.workspace_ids)
    request = Request(title="Launch", text="Launch it.", state="running", scope=scope, **actor.signature)
    request.budget = open_request_budget(request.id, Limits(tokens, dollars), by=actor)
    request.save()
    return request


def add_step(person, workspace, request):
    return create_task(workspace, NewTask("Do a step.", budget=request.budget), by=actor_for(person.user))
