from collections.abc import Sequence
from typing import Any

from django import forms

from agentrq.dashboard.forms.imports import TableForm, encoding_field
from foundation.accounts.actors import Actor
from foundation.text import one_line
from integrations.bulk.imports import Choice
from integrations.bulk.rows import FIELDS
from integrations.models import Import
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

    def __init__(self, data: Any, actor: Actor, draft: Import, columns: Sequence[str]) -> None:
        super().__init__(
            data, initial=draft.chosen | {"workspace": draft.workspace_id, "encoding": draft.encoding}
        )
        self.fields["workspace"] = _workspace_field(actor)
        choices = [("", "No column"), *((name, one_line(name, 60)) for name in columns)]
        for field in FIELDS:
            label = "Source link" if field == "source_url" else field.capitalize()
            self.fields[field] = forms.ChoiceField(choices=choices, required=False, label=label)

    @property
    def column_fields(self) -> list[forms.BoundField]:
        return [self[field] for field in FIELDS]

    def choice(self) -> Choice:
        data = self.cleaned_data
        return Choice(data["workspace"], data["encoding"], {field: data[field] for field in FIELDS})
