"""Base forms and fields."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django import forms
from django.forms.renderers import TemplatesSetting
from django.utils.html import format_html
from django.utils.safestring import SafeString

from foundation import limits
from foundation.database.versions import Stale, as_posted, changed_since, version_of
from foundation.errors import Refused
from foundation.files.kinds import TABLE_FORMATS
from foundation.text import one_line

VERSION_FIELD = "shown"
_CHANGE_CHARACTERS = 1000
_MEGABYTES = limits.FILE_BYTES_A_MESSAGE // 10**6
_ENCODINGS = {
    "": "Find out from the file",
    "utf-8": "UTF-8",
    "cp1252": "Western European (Windows)",
    "mac_roman": "Western European (Mac)",
    "cp850": "Western European (DOS)",
    "cp1250": "Central European",
    "cp1257": "Baltic",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp874": "Thai",
    "cp932": "Japanese",
    "cp949": "Korean",
    "gb18030": "Simplified Chinese",
    "cp950": "Traditional Chinese",
}


class Renderer(TemplatesSetting):
    form_template_name = "forms/form.html"
    field_template_name = "forms/field.html"


class EditForm(forms.Form):
    """A form that edits a shared thing, and carries the version of it that it showed.

    `saved` reads the thing's values, by field name; a new thing has none. The view hands `check_version` to
    the operation, so `saved` is called again under the lock and must then give what is stored by now.
    """

    # Fields that start empty, and keep the stored secret if they are left so.
    secret_fields: tuple[str, ...] = ()
    # The version that the page should carry from now on, once a save has been refused as stale.
    newer_version = ""

    def __init__(
        self,
        data: Any = None,
        files: Any = None,
        *,
        saved: Callable[[], Mapping[str, Any]] | None = None,
        initial: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        self._saved = saved or dict
        self._shown = self._saved()
        values = {name: value for name, value in self._shown.items() if name not in self.secret_fields}
        super().__init__(data, files, initial={**values, **(initial or {})}, **options)

    @property
    def version_input(self) -> str:
        """The hidden version field. A form refused for another reason keeps the version it came with."""
        version = self.newer_version or self._posted_version or version_of(self._shown)
        return hidden_version(version) if self._shown else ""

    def check_version(self) -> None:
        """Raise `Stale` if somebody else has saved since. Fields left alone then show what they saved."""
        if not (version := self._posted_version):
            return
        saved, typed = self._saved(), self.cleaned_data
        changed = [
            name
            for name in changed_since(version, saved)
            if name not in typed or as_posted(typed[name]) != as_posted(saved[name])
        ]
        if not changed:
            return
        edited, data = changed_since(version, typed), self.data.copy()  # type: ignore[attr-defined]
        for name in changed:
            if name in typed and name not in edited and name not in self.secret_fields:
                data.setlist(name, as_posted(saved[name]))
        self.data, self.newer_version = data, version_of(saved)
        raise Stale([self._describe_change(name, saved[name]) for name in changed], self.newer_version)

    @property
    def _posted_version(self) -> str:
        """The posted versions, joined, since several forms may share one `<form>`."""
        return "&".join(self.data.getlist(VERSION_FIELD)) if self.data else ""  # type: ignore[attr-defined]

    def _describe_change(self, name: str, value: object) -> str:
        if name not in self.fields:
            return f"Its {name.replace('_', ' ')} changed."
        if name in self.secret_fields:
            return f"“{self[name].label}” has a new secret value."
        labels = {str(key): str(label) for key, label in getattr(self.fields[name], "choices", ())}
        text = ", ".join(labels.get(each, each) for each in as_posted(value))
        words = f"“{one_line(text, _CHANGE_CHARACTERS)}”" if text else "empty"
        if isinstance(value, bool):
            words = "on" if value else "off"
        return f"“{self[name].label}” is now {words}."


def hidden_version(version: str) -> SafeString:
    return format_html('<input type="hidden" name="{}" value="{}" data-version>', VERSION_FIELD, version)


def long_text(
    label: str, limit: int, *, rows: int, help_text: str = "", required: bool = True, **attrs: Any
) -> forms.CharField:
    """Make a textarea that keeps drafts. The service enforces the limit: `maxlength` cuts pasted text."""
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


def encoding_field() -> forms.ChoiceField:
    return forms.ChoiceField(
        choices=list(_ENCODINGS.items()), required=False, help_text="Only for a text file that is not UTF-8."
    )


class TableForm(forms.Form):
    file = forms.FileField(
        help_text=f"{TABLE_FORMATS}, up to {_MEGABYTES} MB.",
        widget=forms.FileInput({"data-most-bytes": limits.FILE_BYTES_A_MESSAGE}),
        error_messages={"required": "Choose a file.", "empty": "The file is empty."},
    )
    encoding = encoding_field()

    def clean_file(self) -> bytes:
        upload = self.cleaned_data["file"]
        if upload.size > limits.FILE_BYTES_A_MESSAGE:
            raise forms.ValidationError(
                f"The file is larger than {_MEGABYTES} MB. Split it, or use the command below."
            )
        return bytes(upload.read())
