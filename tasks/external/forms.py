"""The form that an outside agent asks a person to fill in."""

import json
from typing import Any

from django import forms

from foundation.llm.types import Json
from tasks.external.models import Elicitation


class ElicitationForm(forms.Form):
    """A form made from an agent's schema. The service checks the answer against the whole of it."""

    def __init__(self, data: Any, asked: Elicitation) -> None:
        super().__init__(data, prefix=asked.id)
        schema = json.loads(asked.schema or "{}")
        self._names = list(schema.get("properties", {}))
        for number, (name, field) in enumerate(schema.get("properties", {}).items()):
            self.fields[f"field{number}"] = _field(name, field, name in schema.get("required", ()))

    def content(self) -> Json:
        values = zip(self._names, self.cleaned_data.values(), strict=True)
        return {name: value for name, value in values if value not in (None, "", [])}


def _field(name: str, schema: Json, is_required: bool) -> forms.Field:
    options: dict[str, Any] = {
        "label": schema.get("title", name),
        "help_text": schema.get("description", ""),
        "initial": schema.get("default"),
        "required": is_required and schema.get("type") != "boolean",
    }
    kind = schema.get("type", "string")
    if values := _choices(schema.get("items") if kind == "array" else schema):
        choices = [(str(value), label) for value, label in values]
        coerce = {str(value): value for value, _ in values}.get
        if kind == "array":
            return forms.TypedMultipleChoiceField(
                choices=choices, coerce=coerce, widget=forms.CheckboxSelectMultiple, **options
            )
        return forms.TypedChoiceField(choices=[("", "Choose…"), *choices], coerce=coerce, **options)
    if kind == "array":
        return _Lines(schema.get("items"), **options)
    return _plain_field(schema, **options)


def _plain_field(schema: Json, **options: Any) -> forms.Field:
    bounds: dict[str, Any] = {"min_value": schema.get("minimum"), "max_value": schema.get("maximum")}
    match schema.get("type"):
        case "boolean":
            return forms.BooleanField(**options)
        case "integer":
            return forms.IntegerField(**bounds, **options)
        case "number":
            return forms.FloatField(**bounds, **options)
    return forms.CharField(**options)


def _choices(schema: object) -> list[tuple[Any, str]]:
    if not isinstance(schema, dict):
        return []
    titled = [
        each
        for each in schema.get("oneOf") or schema.get("anyOf", ())
        if isinstance(each, dict) and "const" in each
    ]
    return [(v, str(v)) for v in schema.get("enum", ())] or [
        (e["const"], e.get("title", str(e["const"]))) for e in titled
    ]


class _Lines(forms.CharField):
    widget = forms.Textarea({"rows": 3, "placeholder": "One a line"})

    def __init__(self, items: object, **options: Any) -> None:
        super().__init__(**options)
        self._item = _plain_field(items if isinstance(items, dict) else {}, required=False)

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(map(str, value)) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[Any]:
        return [self._item.clean(line.strip()) for line in super().clean(value).splitlines() if line.strip()]
