from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone

from foundation.ids import Identified, IdField
from foundation.llm.local.offers import RECOMMENDED, TINY


class ChatModels(models.QuerySet["ChatModel"]):
    def usable(self) -> "ChatModels":
        return self.filter(Q(busy_until=None) | Q(busy_until__lte=Now()), state=ChatModel.State.READY)

    def default(self) -> "ChatModel | None":
        return self.filter(is_default=True).first()


class ChatModel(Identified):
    """A model that workers can use, with what is known of its health and its habits."""

    class Source(models.TextChoices):
        SERVER = "server"
        ENVIRONMENT = "environment"
        LOCAL = "local"

    class State(models.TextChoices):
        CHECKING = "checking"
        DOWNLOADING = "downloading"
        READY = "ready"
        FAULTY = "faulty"

    source = models.CharField(max_length=16, choices=Source)
    name = models.CharField(max_length=500)
    preset = models.CharField(max_length=20, blank=True)
    base_url = models.CharField(max_length=500, blank=True)
    encrypted_key = models.TextField(blank=True)
    # Tells whether the environment has changed since this row was made from it.
    environment_hash = models.CharField(max_length=64, blank=True)
    is_default = models.BooleanField(default=False)
    # US dollars per million tokens, in place of the list price.
    input_price = models.DecimalField(max_digits=10, decimal_places=4, null=True)
    output_price = models.DecimalField(max_digits=10, decimal_places=4, null=True)
    quirks = models.JSONField(default=list)

    state = models.CharField(max_length=16, choices=State, default=State.CHECKING)
    state_note = models.TextField(blank=True)
    # Rises with each change of settings, so that news about the old ones is ignored.
    revision = models.PositiveIntegerField(default=1)
    busy_until = models.DateTimeField(null=True)
    # When the next check is due. A check that is under way keeps pushing it ahead, as its lease.
    check_at = models.DateTimeField(null=True)

    path = models.TextField(blank=True)
    downloaded_bytes = models.BigIntegerField(default=0)
    total_bytes = models.BigIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)

    objects = ChatModels.as_manager()

    class Meta:
        ordering = ["created_at"]
        constraints = [
            models.UniqueConstraint(
                fields=["is_default"], condition=Q(is_default=True), name="one_default_model"
            ),
            models.UniqueConstraint(
                fields=["source"], condition=Q(source="environment"), name="one_environment_model"
            ),
        ]

    def __str__(self) -> str:
        offers = {offer.name: offer.label for offer in (RECOMMENDED, TINY) if self.is_local}
        return offers.get(self.name, self.name)

    @property
    def is_local(self) -> bool:
        return self.source == self.Source.LOCAL

    @property
    def is_tiny(self) -> bool:
        return self.is_local and self.name == TINY.name

    @property
    def is_preparing(self) -> bool:
        return self.state in (self.State.CHECKING, self.State.DOWNLOADING)

    @property
    def unchanged(self) -> ChatModels:
        """This row, unless its settings have changed since it was read."""
        return ChatModel.objects.filter(pk=self.pk, revision=self.revision)


class ModelCall(models.Model):
    """One HTTP call to a model. Plain ids name what it was for, since keys do not point up the layers."""

    class Purpose(models.TextChoices):
        WORK = "work"
        LEARNING = "learning"
        ROUTING = "routing"
        PLANNING = "planning"
        JUDGING = "judging"
        CHECK = "check"

    purpose = models.CharField(max_length=16, choices=Purpose)
    model_name = models.CharField(max_length=500)
    workspace_id = IdField(blank=True)
    task_id = IdField(blank=True, db_index=True)
    # Only for the supervisor's own calls.
    request_id = IdField(blank=True, db_index=True)
    input_tokens = models.PositiveBigIntegerField()
    output_tokens = models.PositiveBigIntegerField()
    is_estimated = models.BooleanField()
    # US dollars at the time of the call; null when the price is unknown.
    cost = models.DecimalField(max_digits=18, decimal_places=8, null=True)
    seconds = models.FloatField()
    failed = models.BooleanField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["workspace_id", "created_at"], name="calls_by_workspace")]


class Duty(models.Model):
    """The model that an admin has chosen for one purpose, in place of the default."""

    purpose = models.CharField(primary_key=True, max_length=16, choices=ModelCall.Purpose)
    model = models.ForeignKey(ChatModel, on_delete=models.CASCADE, related_name="duties")


class Budget(Identified):
    """A limit on what the account, a workspace or a request may spend."""

    class Scope(models.TextChoices):
        ACCOUNT = "account"
        WORKSPACE = "workspace"
        REQUEST = "request"

    scope = models.CharField(max_length=16, choices=Scope)
    subject_id = IdField(blank=True)
