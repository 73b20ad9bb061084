"""Configured models, their calls and the budgets."""

from datetime import datetime, timedelta
from decimal import Decimal
from functools import cached_property

from django.db import models
from django.db.models import Q, Sum
from django.db.models.functions import Now
from django.urls import reverse
from django.utils import timezone

from foundation.database.prepared import prepared
from foundation.encryption import Unreadable, decrypt
from foundation.ids import Identified, IdField
from foundation.llm.budgets.amounts import Limits, Use, month_start, next_month_start
from foundation.llm.client.quirks import LOSSES, NO_TOOLS, NOTES, in_force
from foundation.llm.local import OFFERS, TINY
from foundation.llm.types import Failure, ModelError

# A call's row is committed long before it is this old, so a total up to then never changes.
SETTLED_AFTER = timedelta(minutes=5)


class ChatModelQuerySet(models.QuerySet["ChatModel"]):
    def usable(self) -> "ChatModelQuerySet":
        return self.filter(Q(busy_until=None) | Q(busy_until__lte=Now()), state=ChatModel.State.READY)

    def away(self) -> "ChatModelQuerySet":
        return self.filter(Q(state=ChatModel.State.FAULTY) | Q(busy_until__gt=Now()))

    def default(self) -> "ChatModel | None":
        return _default_model().first()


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
    cached_price = models.DecimalField(max_digits=10, decimal_places=4, null=True)
    quirks = models.JSONField(default=list)

    state = models.CharField(max_length=16, choices=State, default=State.CHECKING)
    state_note = models.TextField(blank=True)
    # It is faulty by an outage, which needs no person, rather than by its settings.
    is_down = models.BooleanField(default=False, db_default=False)
    # In a row, of a kind that could pass. A few lead to a check, which tells an outage from a bad request.
    failed_calls = models.PositiveIntegerField(default=0, db_default=0)
    # Rises with each change of settings, so that news about the old ones is ignored.
    revision = models.PositiveIntegerField(default=1)
    busy_until = models.DateTimeField(null=True)
    # When the next check is due. A check that is under way keeps pushing it ahead, as its lease.
    check_at = models.DateTimeField(null=True)

    path = models.TextField(blank=True)
    downloaded_bytes = models.BigIntegerField(default=0)
    total_bytes = models.BigIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)

    objects = ChatModelQuerySet.as_manager()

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
        offers = {offer.name: offer.label for offer in OFFERS if self.is_local}
        return offers.get(self.name, self.name)

    @property
    def is_local(self) -> bool:
        return self.source == self.Source.LOCAL

    @property
    def is_tiny(self) -> bool:
        return self.is_local and self.name == TINY.name

    @property
    def is_busy(self) -> bool:
        return self.busy_until is not None and self.busy_until > timezone.now()

    @property
    def is_away(self) -> bool:
        """Whether it has failed or refuses calls for now, so that a fallback should stand in."""
        return self.state == self.State.FAULTY or self.is_busy

    @property
    def first_quirks(self) -> list[str]:
        """What is known before it has been tried."""
        return [NO_TOOLS] if self.is_tiny else []

    @property
    def losses(self) -> list[str]:
        """What workers have to do without on this model, in sentences."""
        return [NOTES[quirk] for quirk in in_force(self.quirks) if quirk in LOSSES]

    @property
    def workarounds(self) -> list[str]:
        return [NOTES[quirk] for quirk in in_force(self.quirks) if quirk not in LOSSES]

    @property
    def is_preparing(self) -> bool:
        return self.state in (self.State.CHECKING, self.State.DOWNLOADING)

    @property
    def unchanged(self) -> ChatModelQuerySet:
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
        REPLAY = "replay"
        CHECK = "check"

    purpose = models.CharField(max_length=16, choices=Purpose)
    model_name = models.CharField(max_length=500)
    workspace_id = IdField(blank=True)
    task_id = IdField(blank=True, db_index=True)
    # Only for the supervisor's own calls.
    request_id = IdField(blank=True, db_index=True)
    # The request's budget that it was charged to.
    budget_id = IdField(blank=True)
    input_tokens = models.PositiveBigIntegerField()
    output_tokens = models.PositiveBigIntegerField()
    # Of the input.
    cached_tokens = models.PositiveBigIntegerField(default=0, db_default=0)
    is_estimated = models.BooleanField()
    # US dollars at the time of the call; null when the price is unknown.
    cost = models.DecimalField(max_digits=18, decimal_places=8, null=True)
    # What the provider's cache took off the cost. Negative when more was written to it than was read.
    saved = models.DecimalField(max_digits=18, decimal_places=8, default=Decimal(0), db_default=Decimal(0))
    seconds = models.FloatField()
    failed = models.BooleanField()
    # The budget's cap that the answer ran into, or 0. The caller's next call gets more.
    cut_at = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [
            models.Index(fields=["workspace_id", "created_at"], name="calls_by_workspace"),
            models.Index(fields=["budget_id", "created_at"], name="calls_by_budget"),
            models.Index(fields=["created_at"], name="calls_by_time"),
        ]


class Duty(models.Model):
    """The model that an admin has chosen for one purpose, in place of the default."""

    purpose = models.CharField(primary_key=True, max_length=16, choices=ModelCall.Purpose)
    model = models.ForeignKey(ChatModel, on_delete=models.CASCADE, related_name="duties")


class BudgetQuerySet(models.QuerySet["Budget"]):
    def limited(self) -> "BudgetQuerySet":
        return self.exclude(token_limit=None, dollar_limit=None)

    def over(self, workspace_id: str, budget_id: str) -> "BudgetQuerySet":
        """Select those that limit a call, in the order in which they are locked."""
        account = Q(scope=Budget.Scope.ACCOUNT)
        workspace = Q(scope=Budget.Scope.WORKSPACE, subject_id=workspace_id)
        return self.limited().filter(account | workspace | Q(pk=budget_id)).order_by("scope")

    def of(self, scope: "Budget.Scope", subject_id: str = "") -> "Budget":
        """Get a subject's budget, which is unsaved if it has never had a limit."""
        return _budget_of(subject_id, scope=scope).first() or Budget(scope=scope, subject_id=subject_id)


class Budget(Identified):
    """A limit on what the account, a workspace or a request may spend."""

    class Scope(models.TextChoices):
        ACCOUNT = "account"
        WORKSPACE = "workspace"
        REQUEST = "request"
        # Nothing is spent from it: each new request gets a copy of its limits.
        NEW_REQUESTS = "new_requests"

    scope = models.CharField(max_length=16, choices=Scope)
    subject_id = IdField(blank=True)
    # Who made the request.
    owner_id = IdField(blank=True)
    token_limit = models.PositiveBigIntegerField(null=True)
    dollar_limit = models.DecimalField(max_digits=13, decimal_places=4, null=True)

    # The calls are the books. This total of the older ones only saves adding them up again.
    counted_until = models.DateTimeField(null=True)
    counted_tokens = models.PositiveBigIntegerField(default=0)
    counted_dollars = models.DecimalField(max_digits=20, decimal_places=8, default=Decimal(0))
    counted_unpriced = models.PositiveBigIntegerField(default=0)

    objects = BudgetQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["scope", "subject_id"], name="one_budget_a_subject")]

    def get_absolute_url(self) -> str:
        if self.subject_id:
            return reverse(f"{self.scope}_budget", args=[self.subject_id])
        return reverse("budgets")

    @property
    def limits(self) -> Limits:
        return Limits(self.token_limit, self.dollar_limit)

    @property
    def is_monthly(self) -> bool:
        return self.scope in (self.Scope.ACCOUNT, self.Scope.WORKSPACE)

    @property
    def renews_at(self) -> datetime | None:
        return next_month_start() if self.is_monthly else None

    @cached_property
    def spent(self) -> Use:
        return self._spent_before(None)

    @cached_property
    def reserved(self) -> Use:
        held = Reservation.objects.filter(self._charges, lease_until__gt=Now())
        return Use(**held.aggregate(tokens=Sum("tokens", default=0), dollars=Sum("dollars", default=0)))

    @cached_property
    def waiting(self) -> "BudgetWait | None":
        """The call that says most about why work is held up."""
        return BudgetWait.objects.filter(budget_id=self.id).most_telling_first().first()

    def count_up(self) -> None:
        """Move the stored total forward, if it has fallen behind."""
        until = timezone.now() - SETTLED_AFTER
        if self.counted_until and self.counted_until > until - SETTLED_AFTER:
            return
        use = self._spent_before(until)
        self.counted_until, self.counted_unpriced = until, use.unpriced_calls
        self.counted_tokens, self.counted_dollars = use.tokens, use.dollars
        self.save(update_fields=["counted_until", "counted_tokens", "counted_dollars", "counted_unpriced"])

    @property
    def _charges(self) -> Q:
        """The condition that selects its calls, or its reservations."""
        if self.scope == self.Scope.ACCOUNT:
            return Q()
        return Q(workspace_id=self.subject_id) if self.scope == self.Scope.WORKSPACE else Q(budget_id=self.id)

    def _spent_before(self, until: datetime | None) -> Use:
        since, counted = month_start() if self.is_monthly else None, Use()
        if self.counted_until and (since is None or self.counted_until > since):
            since = self.counted_until
            counted = Use(self.counted_tokens, self.counted_dollars, self.counted_unpriced)
        calls = ModelCall.objects.filter(
            self._charges,
            Q(created_at__gte=since) if since else Q(),
            Q(created_at__lt=until) if until else Q(),
        )
        return counted + Use.of(calls)


class Reservation(models.Model):
    """The most that a call under way can take from its budgets."""

    workspace_id = IdField(blank=True)
    budget_id = IdField(blank=True)
    tokens = models.PositiveBigIntegerField()
    dollars = models.DecimalField(max_digits=20, decimal_places=8)
    lease_until = models.DateTimeField()


class BudgetWaitQuerySet(models.QuerySet["BudgetWait"]):
    def holding_up_a_queue(self) -> "BudgetWaitQuerySet":
        """Select tasks next in line for a budget that the rest of their workspace's queue needs too."""
        shared = (Budget.Scope.ACCOUNT, Budget.Scope.WORKSPACE)
        return self.filter(purpose=ModelCall.Purpose.WORK, is_exhausted=False, budget__scope__in=shared)

    def most_telling_first(self) -> "BudgetWaitQuerySet":
        return self.exclude(budget=None).order_by("-is_exhausted", "id")


class BudgetWait(models.Model):
    """A call that found no room, kept so that the sweep can tell when there is."""

    purpose = models.CharField(max_length=16, choices=ModelCall.Purpose)
    workspace_id = IdField(blank=True, db_index=True)
    task_id = IdField(blank=True)
    request_id = IdField(blank=True)
    request_budget_id = IdField(blank=True)
    model = models.ForeignKey(ChatModel, null=True, on_delete=models.SET_NULL, related_name="+")
    input_tokens = models.PositiveBigIntegerField()
    least_output = models.PositiveBigIntegerField()
    most_output = models.PositiveBigIntegerField()
    least_dollars = models.DecimalField(max_digits=20, decimal_places=8)

    # The one that is in its way; null once there is room.
    budget = models.ForeignKey(Budget, null=True, on_delete=models.SET_NULL, related_name="+")
    # Otherwise there will be room when other calls end, unless they use it.
    is_exhausted = models.BooleanField()
    reason = models.TextField()
    asked_at = models.DateTimeField()
    check_at = models.DateTimeField()

    objects = BudgetWaitQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["task_id", "request_id", "workspace_id", "purpose"], name="one_wait_a_caller"
            )
        ]

    @property
    def least_tokens(self) -> int:
        return self.input_tokens + self.least_output


@prepared
def _default_model() -> ChatModelQuerySet:
    return ChatModel.objects.filter(is_default=True)


@prepared
def _budget_of(subject_id: str, *, scope: Budget.Scope) -> BudgetQuerySet:
    return Budget.objects.filter(scope=scope, subject_id=subject_id)


def decrypt_key(encrypted: str) -> str:
    try:
        return decrypt(encrypted, "API key")
    except Unreadable as error:
        raise ModelError(Failure.SETUP, str(error)) from None
