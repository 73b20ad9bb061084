from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.forms.renderers import TemplatesSetting

from foundation.errors import Refused


class Renderer(TemplatesSetting):
    form_template_name = "forms/form.html"
    field_template_name = "forms/field.html"


def long_text(
    label: str, limit: int, *, rows: int, help_text: str = "", required: bool = True, **attrs: Any
) -> forms.CharField:
    """The operation enforces the limit: with `maxlength`, a browser would silently cut pasted text."""
    return forms.CharField(
        label=label,
        required=required,
        help_text=f"{help_text} Up to {limit:,} characters.".strip(),
        widget=forms.Textarea({"rows": rows, "data-draft": "", **attrs}),
    )


@contextmanager
def refusals_in(form: forms.BaseForm) -> Iterator[None]:
    """Show an operation's refusal on the form, beside what the person typed."""
    try:
        yield
    except Refused as refusal:
        form.add_error(refusal.field if refusal.field in form.fields else None, str(refusal))
