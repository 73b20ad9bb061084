"""Prompts are plain-text templates under templates/prompts."""

from functools import cache

from django.conf import settings
from django.template import Context, Engine


@cache
def _engine() -> Engine:
    return Engine(dirs=[str(settings.TEMPLATE_DIR / "prompts")], autoescape=False)


def render_prompt(name: str, /, **values: object) -> str:
    context = Context(values, autoescape=False, use_l10n=False)
    return _engine().get_template(f"{name}.txt").render(context).strip()
