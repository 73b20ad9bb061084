"""Prompts are plain-text templates under templates/prompts."""

from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo

from django.conf import settings
from django.template import Context, Engine


@cache
def _engine() -> Engine:
    return Engine(dirs=[str(settings.TEMPLATE_DIR / "prompts")], autoescape=False)


def render_prompt(name: str, /, **values: object) -> str:
    return _render(name, values) if values else _constant(name)


@cache
def _constant(name: str) -> str:
    return _render(name, {})


def _render(name: str, values: dict[str, object]) -> str:
    context = Context(values, autoescape=False, use_l10n=False)
    return _engine().get_template(f"{name}.txt").render(context).strip()


def today() -> str:
    """Tell a model the date. It goes after what seldom changes, and has no time, so that caches hold."""
    now = datetime.now(ZoneInfo(settings.LOCAL_TIME_ZONE))
    return render_prompt("llm/today", day=f"{now:%A, %Y-%m-%d}", zone=settings.LOCAL_TIME_ZONE)
