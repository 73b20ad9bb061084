"""Template filters and tags for diffs."""

from typing import Any

from django import template
from django.utils.safestring import SafeString

from reviews.diffs import code, screen, sources
from tasks.code.models import Change
from tasks.models import Output

register = template.Library()
register.simple_tag(screen.counts)


@register.filter
def visible(text: str) -> SafeString:
    return SafeString(code.visible(text))


@register.filter
def is_diff(filename: str) -> bool:
    return filename.lower().endswith(sources.ENDINGS)


@register.inclusion_tag("reviews/diffs/_summary.html")
def change_summary(output: Output) -> dict[str, Any]:
    change = Change.objects.briefly().filter(outputs=output.id, task__erased_at=None).first()
    summary = change and sources.summary(sources.ChangeDiff(change.id, False, output.id))
    return {"output": output, "change": change, "summary": summary}
