"""Comments on an output. They are their author's drafts until a verdict sends them."""

from django.db import models

from foundation.accounts.models import Signed
from foundation.ids import Identified
from reviews.models import Verdict
from tasks.models import Output


class Comment(Identified, Signed):
    class Side(models.TextChoices):
        OLD = "old"
        NEW = "new"

    output = models.ForeignKey(Output, on_delete=models.CASCADE, related_name="comments")
    # Null for a draft.
    verdict = models.ForeignKey(Verdict, null=True, on_delete=models.CASCADE, related_name="comments")
    # Empty for a passage of the text, which has no lines either.
    path = models.TextField(blank=True)
    side = models.CharField(max_length=3, choices=Side, default=Side.NEW)
    first_line = models.PositiveIntegerField(null=True)
    last_line = models.PositiveIntegerField(null=True)
    quote = models.TextField(blank=True)
    text = models.TextField()
    # Whether it is to become a lesson.
    teaches = models.BooleanField(default=True)

    class Meta:
        ordering = ["path", "first_line", "created_at"]

    def __str__(self) -> str:
        place = ", ".join(filter(None, [self.path, self.lines]))
        return f"{place}: {self.text}" if place else self.text

    @property
    def lines(self) -> str:
        """Such as "line 3" or "old lines 3-5". Empty if it is on no line."""
        if self.first_line is None:
            return ""
        side = "old " if self.side == self.Side.OLD else ""
        if self.first_line == self.last_line:
            return f"{side}line {self.first_line}"
        return f"{side}lines {self.first_line}-{self.last_line}"
