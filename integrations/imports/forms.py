"""The forms of an import."""

from typing import Any

from django import forms
from django.forms.models import model_to_dict

from foundation.accounts.actors import Actor
from foundation.pages.forms import TableForm, encoding_field
from foundation.text import one_line
from integrations.imports.models import Import
from integrations.imports.rows import FIELDS, Heading
from integrations.imports.services import Choice
from workspaces.models import Workspace


def _workspace_field(actor: Actor) -> "forms.ModelChoiceField[Workspace]":
    return forms.ModelChoiceField(
        Workspace.objects.visible_to(actor).open(),
        required=False,
        empty_label="Let the supervisor choose",
        help_text="Each row becomes a task there. Without one, each becomes a request.",
    )


class UploadForm(TableForm):
    def __init__(self, data: Any, files: Any, actor: Actor, workspace_id: str) -> None:
        super().__init__(data, files, initial={"workspace": workspace_id})
        self.fields["workspace"] = _workspace_field(actor)
        self.order_fields(["file", "workspace"])


class ChoiceForm(forms.Form):
    encoding = encoding_field()

    def __init__(self, data: Any, actor: Actor, draft: Import, heading: Heading) -> None:
        super().__init__(data, initial=draft.chosen | model_to_dict(draft))
        self.fields["workspace"] = _workspace_field(actor)
        choices = [("", "No column"), *((name, one_line(name, 60)) for name in heading.columns)]
        rows = {
            line: one_line(f"{line}: {', '.join(filter(None, cells))}", 60)
            for line, cells in heading.top.items()
        }
        found = "" if draft.header_line else rows.get(heading.line, "")
        self.fields["header_line"] = forms.TypedChoiceField(
            label="Header row",
            choices=[(0, f"As found ({found})" if found else "Find out from the file"), *rows.items()],
            coerce=int,
            required=False,
        )
        for field in FIELDS:
            label = "Source link" if field == "source_url" else field.capitalize()
            self.fields[field] = forms.ChoiceField(choices=choices, required=False, label=label)

    @property
    def column_fields(self) -> list[forms.BoundField]:
        return [self[field] for field in FIELDS]

    def choice(self) -> Choice:
        data = self.cleaned_data
        chosen = {field: data[field] for field in FIELDS}
        return Choice(data["workspace"], data["encoding"], chosen, data["header_line"] or 0)
