"""Tests connections and downloads local models, in the background."""

import threading
import time
from dataclasses import replace

from django.db.models import F
from django.db.models.functions import Now

from foundation.leases import holding, lease_end, release_connection
from foundation.llm.calls import Meter, endpoint_of, report_fault
from foundation.llm.local import LocalModelError
from foundation.llm.local.files import fetch_model
from foundation.llm.models import ChatModel, ModelCall
from foundation.llm.probe import probe
from foundation.llm.spend import is_self_hosted
from foundation.llm.types import Endpoint, ModelError
from foundation.news import Topic, announce

State = ChatModel.State
PROGRESS_SECONDS = 0.5
OUTAGE_CHECK_SECONDS = 40


class _Superseded(Exception):
    """The model was changed or removed during its download."""


def check_next_model() -> bool:
    due = ChatModel.objects.filter(check_at__lte=Now())
    model = due.first()
    if model is None:
        return False
    if due.filter(pk=model.pk, revision=model.revision).update(
        check_at=lease_end(), revision=F("revision") + 1
    ):
        model.revision += 1
        _check(model)
    return True


def _check(model: ChatModel) -> None:
    try:
        with holding(
            renew=lambda: bool(model.unchanged.exclude(check_at=None).update(check_at=lease_end())),
            release=lambda: model.unchanged.update(check_at=Now()),
        ) as lost:
            if model.is_local:
                _download(model, lost)
            release_connection()
            working = probe(_untried(model), Meter(model, ModelCall.Purpose.CHECK))
    except _Superseded:
        return
    except LocalModelError as error:
        model.unchanged.update(state=State.FAULTY, state_note=str(error), is_down=False, check_at=None)
    except ModelError as error:
        report_fault(model, error, str(error))
    else:
        base_url = model.base_url if model.is_local else working.base_url
        moved = f" The address that works is {base_url}" if base_url != model.base_url else ""
        model.unchanged.update(
            state=State.READY,
            state_note=f"The model answered.{moved}",
            base_url=base_url,
            quirks=sorted(working.quirks),
            is_down=False,
            failed_calls=0,
            check_at=None,
        )
    announce(Topic.MODEL, model.id)


def _untried(model: ChatModel) -> Endpoint:
    """Without what was learned about the model, since its server may have been set up differently since."""
    endpoint = replace(endpoint_of(model), quirks=frozenset(model.first_quirks))
    # A check that hangs must not hide the provider's return. One's own server may be loading the model.
    if model.is_down and not is_self_hosted(model):
        return replace(endpoint, timeout=min(endpoint.timeout, OUTAGE_CHECK_SECONDS), may_think=False)
    return endpoint


def _download(model: ChatModel, lost: threading.Event) -> None:
    reported_at = 0.0

    def progress(done: int, total: int) -> None:
        nonlocal reported_at
        if time.monotonic() - reported_at < PROGRESS_SECONDS and done < total:
            return
        reported_at = time.monotonic()
        is_wanted = model.unchanged.update(state=State.DOWNLOADING, downloaded_bytes=done, total_bytes=total)
        release_connection()
        if lost.is_set() or not is_wanted:
            raise _Superseded

    release_connection()
    model.path = str(fetch_model(model.name, progress).absolute())
    model.unchanged.update(path=model.path)
    model.unchanged.filter(state=State.DOWNLOADING).update(state=State.CHECKING)
