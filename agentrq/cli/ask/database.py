"""The server on this machine, reached through its database by the REST API's own functions."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import InterfaceError, OperationalError, connection
from pydantic import ValidationError

from agentrq.cli.ask.server import Collection, Exit, Json, Post, Stop, Unavailable, Unknown
from agentrq.cli.commands import workspace_with
from agentrq.cli.startup import prepare_database
from foundation.accounts.actors import COMMAND_LINE
from foundation.api.schemas import Schema
from foundation.errors import NotAllowed, NotFound, Refused
from integrations import presence
from integrations.intake.api import NewTask, create_request, create_task_route
from reviews.api import NewVerdict, record_verdict
from supervision.requests.api import answer_question, approve_plan, get_request_route
from supervision.requests.schemas import NewRequest, PlanApproval, QuestionAnswer
from supervision.threads.api import NewFollowUp, follow_up_route
from tasks.api import get_task_route
from workspaces.tokens.auth import Call, Kind

_ROUTES: dict[str, tuple[Callable[..., Schema], Callable[..., object]]] = {
    "tasks": (create_task_route, NewTask),
    "requests": (create_request, NewRequest),
    "follow-ups": (follow_up_route, NewFollowUp),
    "requests/{id}/answer-question": (answer_question, QuestionAnswer),
    "requests/{id}/approve-plan": (approve_plan, PlanApproval),
    "verdicts": (record_verdict, NewVerdict),
}


class _CommandLineCall(Call):
    kind, actor = Kind.SUPERVISOR, COMMAND_LINE

    def build_absolute_uri(self, location: str | None = None) -> str:
        return presence.web_address() + (location or "")


class DatabaseServer:
    def __init__(self) -> None:
        prepare_database()
        self._call = _CommandLineCall()

    def post(self, post: Post, seconds: float) -> Json:
        route, schema = _ROUTES[post.route]
        try:
            with _translated():
                body = post.body
                if "workspace" in body:
                    body = body | {"workspace": workspace_with(body["workspace"]).id}
                return _as_json(route(self._call, *filter(None, [post.request_id]), schema(**body)))
        except Unavailable as error:
            # It may have been committed, and there is no key here that would make a second try safe.
            raise Stop(Exit.UNREACHABLE, str(error)) from None

    def read(self, collection: Collection, work_id: str, seconds: float) -> Json:
        with _translated():
            get = get_task_route if collection == "tasks" else get_request_route
            return _as_json(get(self._call, work_id))

    def may_review(self, seconds: float) -> bool:
        return True

    def why_idle(self) -> str:
        with _translated():
            return presence.why_idle()


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except NotFound as refusal:
        raise Unknown(str(refusal)) from None
    except (Refused, NotAllowed) as refusal:
        raise Stop(Exit.REFUSED, str(refusal)) from None
    except ValidationError as error:
        problem = error.errors()[0]
        raise Stop(Exit.REFUSED, f"{problem['loc'][0]}: {problem['msg']}.") from None
    except (InterfaceError, OperationalError) as error:
        connection.close()
        raise Unavailable(f"The database is not answering ({error}).") from None


def _as_json(answer: Schema) -> Json:
    return answer.model_dump(mode="json", by_alias=True)
