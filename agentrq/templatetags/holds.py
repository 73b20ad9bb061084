from django import template

from agentrq.holds import Hold

register = template.Library()


@register.filter
def of_request(holds: dict[str, Hold | None], request_id: str) -> Hold | None:
    return holds[request_id]
