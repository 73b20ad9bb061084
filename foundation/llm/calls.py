"""Calls a configured model: keeps to the budgets, records calls, remembers quirks and reports faults."""

from contextlib import ExitStack
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

from django.conf import settings
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from foundation.database.leases import from_now, release_connection
from foundation.database.outages import write_patiently
from foundation.database.prepared import prepared
from foundation.llm import chat
from foundation.llm.budgets.reservations import Caller, Demand, OverBudget, reserving
from foundation.llm.budgets.spend import cost_of, saved_by_cache
from foundation.llm.client.failures import ServerError
from foundation.llm.local import LocalModelError
from foundation.llm.local.server import serve
from foundation.llm.models import Budget, ChatModel, ModelCall, decrypt_key
from foundation.llm.servers import usual_api
from foundation.llm.types import ChatRequest, Completion, Endpoint, Failure, Json, Listener, ModelError, Usage
from foundation.observability.spans import annotate
from foundation.signals import Topic, announce, wake

# A CPU can take minutes to read a long prompt, and other runs may be ahead in its queue.
LOCAL_TIMEOUT_SECONDS = 900
BUSY_SECONDS = 5
RECHECK_SECONDS = 10
SETUP_RECHECK_SECONDS = 45
FAILURES_BEFORE_A_CHECK = {Failure.PASSING: 2, Failure.BUSY: 3}


class ModelAway(ModelError):
    """The model takes no calls now, so nothing was sent. It quotes no server, which may quote other work."""

    def __init__(self, model: ChatModel) -> None:
        wait = (model.busy_until - timezone.now()).total_seconds() if model.busy_until else 0
        super().__init__(Failure.BUSY, why_unusable(model), retry_after=max(wait, BUSY_SECONDS))
        self.is_attempt = False


class Meter(Listener):
    """Keeps the books of a call. Subclass it to follow the call as well."""

    def __init__(
        self,
        model: ChatModel,
        purpose: ModelCall.Purpose,
        *,
        workspace_id: str = "",
        task_id: str = "",
        request_id: str = "",
        budget_id: str | None = None,
    ) -> None:
        self.model = model
        self._caller = Caller(purpose, workspace_id, task_id, request_id)
        self._budget_id = budget_id or ""
        self._reservation = ExitStack()
        self._has_paid = False

    def reserve(self, body: Json, longest: int) -> int | None:
        is_test = self._caller.purpose == ModelCall.Purpose.CHECK
        if is_test or not _limits_over(self._caller.workspace_id, self._budget_id).exists():
            return None
        demand = Demand.of(self.model, body, longest, self._cut_at)
        try:
            return self._reservation.enter_context(reserving(demand, self._caller, self._budget_id))
        except OverBudget as error:
            # An answer was paid for and then lost, as before a repair, so asking again is not free.
            error.is_attempt = self._has_paid
            raise

    def release(self) -> None:
        self._reservation.close()

    def sending(self, body: Json) -> None:
        release_connection()

    def called(self, usage: Usage) -> None:
        cost = cost_of(usage, self.model)
        annotate(
            {"agentrq.purpose": str(self._caller.purpose), "agentrq.cost_usd": float(cost) if cost else None}
        )
        call = ModelCall(
            model_name=str(self.model),
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cached_tokens=usage.cached_tokens,
            is_estimated=usage.estimated,
            cost=cost,
            saved=saved_by_cache(usage, self.model),
            seconds=usage.seconds,
            failed=usage.failed,
            cut_at=usage.cut_at,
            budget_id=self._budget_id,
            **asdict(self._caller),
        )
        _record(call)
        self.release()
        if not usage.failed:
            self._cut_at, self._has_paid = usage.cut_at, True

    def learned(self, quirks: frozenset[str]) -> None:
        self.model.quirks = sorted(quirks)
        self.model.unchanged.update(quirks=self.model.quirks)

    @cached_property
    def _cut_at(self) -> int:
        """The cap that the last answer ran into. Work that waited for more must not pay for it again."""
        task_id, request_id = self._caller.task_id, self._caller.request_id
        if not (task_id or request_id):
            return 0
        # By one key only, or the database may choose an index that matches every call.
        subject = Q(task_id=task_id) if task_id else Q(request_id=request_id)
        earlier = ModelCall.objects.filter(subject, purpose=self._caller.purpose, failed=False)
        return earlier.order_by("created_at").values_list("cut_at", flat=True).last() or 0


def _record(call: ModelCall) -> None:
    """Save a call even through an outage, since the provider bills it anyway."""

    def write() -> None:
        # A budget's stored total takes in no call that turns up with an old date.
        call.pk, call.created_at = None, timezone.now()
        call.save(force_insert=True)

    def was_written() -> bool:
        return ModelCall.objects.filter(created_at=call.created_at, seconds=call.seconds).exists()

    write_patiently(write, was_written)


def call_model(request: ChatRequest, meter: Meter) -> Completion:
    """Get one answer. Raises ModelError. If the model is at fault, other work waits too."""
    release_connection()
    model = meter.model
    try:
        completion = chat.complete(endpoint_of(model), request, meter)
    except ModelError as error:
        if error.failure in (Failure.SETUP, Failure.UNREACHABLE):
            # The server's words may quote the work, so only those about a test call are kept with the model.
            report_fault(model, error, error.advice if isinstance(error, ServerError) else str(error))
        elif error.can_retry:
            _count_failure(model, error)
        raise
    finally:
        meter.release()
    if model.failed_calls:
        model.failed_calls = 0
        model.unchanged.update(failed_calls=0)
    return completion


def report_fault(model: ChatModel, error: ModelError, note: str) -> None:
    """Hold the model's work until a check passes."""
    wait = RECHECK_SECONDS if error.can_retry else SETUP_RECHECK_SECONDS
    model.unchanged.update(
        state=ChatModel.State.FAULTY,
        state_note=note,
        is_down=error.can_retry,
        check_at=from_now(error.retry_after or wait),
    )
    announce(Topic.MODEL, model.id)


def why_unusable(model: ChatModel) -> str:
    """Say why a model takes no calls. Not in the server's words, which may quote another workspace's task."""
    match model.state:
        case ChatModel.State.DOWNLOADING:
            return f"Waiting for {model} to download."
        case ChatModel.State.CHECKING:
            return f"Waiting for {model} to answer a test call."
        case ChatModel.State.FAULTY if model.is_down:
            return f"Waiting for {model}, which is not answering. Work goes on by itself when it is back."
        case ChatModel.State.FAULTY:
            return f"Waiting for an admin to fix {model}."
    return f"Waiting out the rate limit of {model}." if model.is_busy else ""


def require_usable(model: ChatModel) -> None:
    """Raise ModelAway unless the model takes calls now."""
    if not ChatModel.objects.usable().filter(pk=model.pk).exists():
        raise ModelAway(ChatModel.objects.filter(pk=model.pk).first() or model)


def _count_failure(model: ChatModel, error: ModelError) -> None:
    wait = error.retry_after or (BUSY_SECONDS if error.failure is Failure.BUSY else 0)
    model.unchanged.update(
        failed_calls=F("failed_calls") + 1, **{"busy_until": from_now(wait)} if wait else {}
    )
    is_suspect = Q(failed_calls__gte=FAILURES_BEFORE_A_CHECK[error.failure], check_at=None)
    if model.unchanged.filter(is_suspect).update(check_at=from_now(wait)):
        wake("check_models")


def endpoint_of(model: ChatModel) -> Endpoint:
    """Say where to call a model. For a local one, this starts its server if it is not running."""
    quirks = frozenset(model.quirks)
    if model.is_local:
        try:
            base_url, api_key = serve(Path(model.path))
        except LocalModelError as error:
            raise ModelError(Failure.SETUP, str(error)) from None
        return Endpoint(base_url, str(model), api_key, LOCAL_TIMEOUT_SECONDS, quirks)
    from_environment = model.source == ChatModel.Source.ENVIRONMENT
    api_key = settings.MODEL_API_KEY if from_environment else decrypt_key(model.encrypted_key)
    api = usual_api(model.preset, model.base_url)
    return Endpoint(model.base_url, model.name, api_key, settings.MODEL_TIMEOUT_SECONDS, quirks, api)


@prepared
def _limits_over(workspace_id: str, budget_id: str) -> QuerySet[Budget]:
    return Budget.objects.over(workspace_id, budget_id)
