"""Stored subtotals. All of them can be counted again from other rows."""

from django.db import models


class Subtotal(models.Model):
    """A ledger's figures for some whole days, which are UTC's and are numbered by `date.toordinal`."""

    ledger = models.CharField(max_length=32)
    first_day = models.PositiveIntegerField()
    last_day = models.PositiveIntegerField()
    # Null while it is being counted.
    figures = models.JSONField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["ledger", "first_day", "last_day"], name="one_subtotal_a_span")
        ]


class Recount(models.Model):
    """Something has changed in past days. Only ever added, so that the change waits for no shared row."""

    class Subject(models.TextChoices):
        TASKS = "tasks"
        REQUESTS = "requests"

    subject = models.CharField(max_length=16, choices=Subject)
    first_day = models.PositiveIntegerField()
    last_day = models.PositiveIntegerField()
