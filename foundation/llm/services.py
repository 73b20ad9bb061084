"""Adds, changes and removes models, and gives them their duties."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from decimal import Decimal
from hashlib import sha256
from urllib.parse import urlsplit

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Now

from foundation.accounts.actors import SYSTEM, Actor
from foundation.accounts.models import audit
from foundation.database.prepared import prepared
from foundation.database.versions import VersionCheck, any_version
from foundation.encryption import encrypt
from foundation.errors import Refused, checked_text
from foundation.llm.checks import find_models
from foundation.llm.local import LocalModelError
from foundation.llm.local.files import check_name
from foundation.llm.models import ChatModel, Duty, ModelCall, decrypt_key
from foundation.llm.servers import PRESETS, usual_api
from foundation.llm.types import Endpoint, ModelError
from foundation.signals import Topic, announce, wake

Purpose = ModelCall.Purpose
DUTIES = {
    Purpose.ROUTING: "Routing",
    Purpose.PLANNING: "Planning",
    Purpose.JUDGING: "Judging",
    Purpose.LEARNING: "Distilling",
}


@dataclass(frozen=True)
class Prices:
    """US dollars per million tokens, in place of the list price."""

    input_price: Decimal | None = None
    output_price: Decimal | None = None
    cached_price: Decimal | None = None


@dataclass(frozen=True)
class ServerSettings:
    preset: str
    name: str
    base_url: str = ""
    # Empty keeps the stored key.
    api_key: str = field(default="", repr=False)
    prices: Prices = field(default_factory=Prices)
    drops_key: bool = False


def listed_models(model: ChatModel | None, server: ServerSettings, *, by: Actor) -> list[str]:
    """List the names that a server offers, for an admin to choose from."""
    by.require_owner()
    base_url = _checked_url(server.base_url or PRESETS[server.preset].base_url)
    encrypted_key = _key_for(model or ChatModel(), server, base_url)
    try:
        api_key = decrypt_key(encrypted_key)
        return find_models(Endpoint(base_url, "", api_key, api=usual_api(server.preset, base_url)))
    except ModelError as error:
        raise Refused(str(error), field="name") from None


@transaction.atomic
def save_server_model(
    model: ChatModel | None, server: ServerSettings, *, by: Actor, check: VersionCheck = any_version
) -> ChatModel:
    """Add a model, or change one, and test the connection."""
    by.require_owner()
    model = _locked(model) if model else ChatModel(source=ChatModel.Source.SERVER)
    check()
    name = checked_text(server.name, "name", 500)
    base_url = _checked_url(server.base_url or PRESETS[server.preset].base_url)
    model.encrypted_key = _key_for(model, server, base_url)
    model.preset, model.name, model.base_url = server.preset, name, base_url
    model.save()
    set_prices(model, server.prices, by=by)
    audit(by, "save_model", model.id, name=name)
    return _start_using(model, by)


@transaction.atomic
def add_local_model(name: str, *, by: Actor) -> ChatModel:
    """Download a model from the hub, or take a file, and run it on this machine."""
    by.require_owner()
    name = checked_text(name, "name", 500)
    try:
        name = check_name(name)
    except LocalModelError as error:
        raise Refused(str(error), field="name") from None
    model = ChatModel.objects.filter(source=ChatModel.Source.LOCAL, name=name).first()
    if model is None:
        model = ChatModel.objects.create(source=ChatModel.Source.LOCAL, name=name)
    audit(by, "add_local_model", model.id, name=name)
    return _start_using(model, by)


@transaction.atomic
def set_prices(model: ChatModel, prices: Prices, *, by: Actor, check: VersionCheck = any_version) -> None:
    by.require_owner()
    _locked(model)
    check()
    if prices != Prices() and None in (prices.input_price, prices.output_price):
        raise Refused("Give both prices, or neither.", field="input_price")
    if ChatModel.objects.filter(pk=model.pk).exclude(**asdict(prices)).update(**asdict(prices)):
        amounts = {name.removesuffix("_price"): str(amount) for name, amount in asdict(prices).items()}
        audit(by, "set_prices", model.id, **amounts)


@transaction.atomic
def request_check(model: ChatModel, *, by: Actor) -> None:
    """Forget what was learned about the model, and test it in the background. A local one is downloaded."""
    by.require_owner()
    ChatModel.objects.filter(pk=model.pk).update(
        state=ChatModel.State.CHECKING,
        state_note="",
        is_down=False,
        quirks=model.first_quirks,
        check_at=Now(),
        busy_until=None,
        revision=F("revision") + 1,
    )
    audit(by, "check_model", model.id)
    announce(Topic.MODEL, model.id)
    wake("check_models")


@transaction.atomic
def make_default(model: ChatModel, *, by: Actor) -> None:
    by.require_owner()
    list(ChatModel.objects.select_for_update())
    ChatModel.objects.filter(is_default=True).update(is_default=False)
    ChatModel.objects.filter(pk=model.pk).update(is_default=True)
    audit(by, "make_default_model", model.id)
    announce(Topic.MODEL, model.id)


@transaction.atomic
def remove_model(model: ChatModel, *, by: Actor) -> None:
    """Remove a model, unless a workspace or a duty has it: no work may move to another provider unasked."""
    by.require_owner()
    if model.source == ChatModel.Source.ENVIRONMENT and settings.MODEL_NAME:
        raise Refused("This model is set by the environment. Unset AGENTRQ_MODEL and restart to remove it.")
    model = _locked(model)
    # An archived workspace counts, since it may be restored.
    users = model.workspaces.all() | model.fallback_for.all()
    if names := [f"{each} (archived)" if each.archived_at else each.name for each in users]:
        raise Refused(f"Choose another model first in: {', '.join(names)}.")
    if duties := [DUTIES[Purpose(duty.purpose)].lower() for duty in model.duties.order_by("purpose")]:
        raise Refused(f"Choose another model first for: {', '.join(duties)}.")
    audit(by, "remove_model", model.id, name=model.name)
    announce(Topic.MODEL, model.id)
    model.delete()


def adopt_environment_model() -> None:
    """Make a new or changed model in the environment the default, at start."""
    # Another process, starting at the same moment, may just have done it.
    with suppress(IntegrityError), transaction.atomic():
        _adopt_environment_model()


def _adopt_environment_model() -> None:
    model = ChatModel.objects.select_for_update().filter(source=ChatModel.Source.ENVIRONMENT).first()
    if not settings.MODEL_NAME:
        if model:
            model.state, model.check_at, model.environment_hash = ChatModel.State.FAULTY, None, ""
            model.is_down = False
            model.state_note = "AGENTRQ_MODEL is no longer set. Set it again, or choose another model."
            model.save()
            announce(Topic.MODEL, model.id)
        return
    model = model or ChatModel(source=ChatModel.Source.ENVIRONMENT)
    base_url = settings.MODEL_BASE_URL or PRESETS["openai"].base_url
    # Without the secret key, or a new key would pass for a new model and clear its prices.
    fingerprint = sha256(f"{settings.MODEL_NAME} {base_url}".encode())
    has_changed = model.environment_hash != fingerprint.hexdigest()
    if has_changed:
        model.environment_hash = fingerprint.hexdigest()
        model.name, model.base_url = settings.MODEL_NAME, base_url
        model.input_price = model.output_price = model.cached_price = None
    model.state, model.state_note, model.check_at = ChatModel.State.READY, "", None
    model.quirks, model.is_down, model.failed_calls = [], False, 0
    model.revision += 1
    model.save()
    if has_changed:
        make_default(model, by=SYSTEM)
    announce(Topic.MODEL, model.id)


def _locked(model: ChatModel) -> ChatModel:
    return ChatModel.objects.select_for_update().get(pk=model.pk)


def _start_using(model: ChatModel, by: Actor) -> ChatModel:
    """Test a model, and make it the default in place of none, or of a local one that never downloaded."""
    default = ChatModel.objects.default()
    if default is None or (default.is_local and not default.path and default.state == default.State.FAULTY):
        make_default(model, by=by)
    request_check(model, by=by)
    model.refresh_from_db()
    return model


def _checked_url(base_url: str) -> str:
    base_url = checked_text(base_url, "address", 500)
    try:
        scheme, host = _split(base_url)
    except ValueError:
        raise Refused("This is not a valid address.", field="base_url") from None
    if scheme not in ("http", "https") or not host:
        raise Refused("The address must start with http:// or https://", field="base_url")
    if "@" in host:
        raise Refused("Put the secret in the API key field, where it is encrypted.", field="base_url")
    return base_url


def _split(base_url: str) -> tuple[str, str]:
    parts = urlsplit(base_url if "://" in base_url else f"http://{base_url}")
    parts.port  # noqa: B018 (raises for a port that is not a number)
    return parts.scheme, parts.netloc


def _key_for(model: ChatModel, server: ServerSettings, base_url: str) -> str:
    if api_key := server.api_key.strip():
        if not (api_key.isascii() and api_key.isprintable()):
            raise Refused("The key has a character that keys never have. Copy it again.", field="api_key")
        return encrypt(api_key)
    if model.encrypted_key and not server.drops_key:
        if _split(base_url)[1] != _split(model.base_url)[1]:
            raise Refused(
                "A stored key is not sent to another host. Enter it again, or tick “Remove the stored key”.",
                field="api_key",
            )
        return model.encrypted_key
    if PRESETS[server.preset].needs_key:
        raise Refused(f"{PRESETS[server.preset].label} needs an API key.", field="api_key")
    return ""


def model_for(purpose: ModelCall.Purpose) -> ChatModel | None:
    return chosen_for(purpose) or ChatModel.objects.default()


def chosen_for(purpose: ModelCall.Purpose) -> ChatModel | None:
    return _on_duty(purpose=purpose).first()


@transaction.atomic
def assign_duties(
    choices: Mapping[ModelCall.Purpose, ChatModel | None], *, by: Actor, check: VersionCheck = any_version
) -> None:
    """Choose each duty's model, or None for the default. Only a person may: it decides who reads the work."""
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
