"""For the parts that every page with a verdict button includes."""

from django import template

from reviews.queue.marks import Marks, borrowed_in

register = template.Library()
register.filter(borrowed_in)


@register.filter
def of_task(marks: dict[str, Marks] | str, task_id: str) -> Marks | None:
    """`marks` is an empty string on a page that has none."""
    return marks.get(task_id) if isinstance(marks, dict) else None
