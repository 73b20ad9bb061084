"""Which model routes, plans, judges and distils."""

from collections.abc import Mapping

from django.db import transaction
from django.db.models import QuerySet

from foundation.accounts.actors import Actor
from foundation.accounts.audit import audit
from foundation.llm.models import ChatModel, Duty, ModelCall
from foundation.news import Topic, announce
from foundation.prepared import prepared
from foundation.versions import VersionCheck, any_version

Purpose = ModelCall.Purpose
DUTIES = {
    Purpose.ROUTING: "Routing",
    Purpose.PLANNING: "Planning",
    Purpose.JUDGING: "Judging",
    Purpose.LEARNING: "Distilling",
}


def model_for(purpose: ModelCall.Purpose) -> ChatModel | None:
    return chosen_for(purpose) or ChatModel.objects.default()


def chosen_for(purpose: ModelCall.Purpose) -> ChatModel | None:
    return _on_duty(purpose=purpose).first()


@transaction.atomic
def assign_duties(
    choices: Mapping[ModelCall.Purpose, ChatModel | None], *, by: Actor, check: VersionCheck = any_version
) -> None:
    """None goes back to the default. Only a person may, since it decides which provider reads the work."""
    by.require_owner()
    list(ChatModel.objects.select_for_update())
    check()
    for purpose, model in sorted(choices.items()):
        if model == chosen_for(purpose):
            continue
        if model:
            Duty.objects.update_or_create(purpose=purpose, defaults={"model": model})
        else:
            Duty.objects.filter(purpose=purpose).delete()
        audit(by, "assign_duty", model.id if model else "", purpose=purpose)
        announce(Topic.MODEL, model.id if model else "")


@prepared
def _on_duty(*, purpose: ModelCall.Purpose) -> QuerySet[ChatModel]:
    return ChatModel.objects.filter(duties__purpose=purpose)
