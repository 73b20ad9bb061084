"""How each output fared under the checks of its workspace's lessons.

What the tries before review cost is on the output: `Output.extra_tries`, `extra_tokens` and `extra_cost`,
which is null where no price is known. They count every model call of the task after its first try went back.
"""

from django.db import models

from tasks.models import Output
from workspaces.memory.models import MemoryVersion


class CheckResult(models.Model):
    """One check, run on one output before anybody reviewed it. It holds none of their words."""

    output = models.ForeignKey(Output, on_delete=models.CASCADE, related_name="check_results", db_index=False)
    lesson = models.ForeignKey(MemoryVersion, on_delete=models.CASCADE, related_name="check_results")
    # Null where it could not be told: a question without a judge, or a pattern that took too long.
    passed = models.BooleanField(null=True)
    # An earlier try failed it, and was sent back.
    was_caught = models.BooleanField(default=False)
    # Code made it pass.
    was_mended = models.BooleanField(default=False)
    # It fails, but a reviewer's note on this task asked for that. It says nothing of the check.
    is_waived = models.BooleanField(default=False)
    # A person approved this output, or their edit of it, though it fails the check.
    is_overruled = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["output", "lesson"], name="one_result_a_check")]

    @property
    def is_outdated(self) -> bool:
        """Whether the check has been changed or dropped since."""
        item = self.lesson.item
        return item.current_id != self.lesson_id and item.current.check_json != self.lesson.check_json

    @property
    def is_in_force(self) -> bool:
        item = self.lesson.item
        return item.is_active and not (item.check_is_resting or self.is_outdated)
