"""The form for a lesson's words, situation and check."""

from types import EllipsisType
from typing import Any, get_args

from django import forms

from foundation import limits
from foundation.errors import Refused
from foundation.pages.forms import EditForm, long_text
from workspaces.memory.checked_text import FORMS, Unit
from workspaces.memory.checks import Check
from workspaces.memory.models import MemoryVersion

_PHRASES = ("phrases",)
# Each choice's label, and the fields that it needs. The stylesheet hides the others. "no_" forbids.
_KINDS: dict[str, tuple[str, tuple[str, ...]]] = {
    "": ("No check", ()),
    "never": ("Never says…", _PHRASES),
    "always": ("Always says…", _PHRASES),
    "opens": ("Opens with…", _PHRASES),
    "never_opens": ("Never opens with…", _PHRASES),
    "closes": ("Ends with…", _PHRASES),
    "never_closes": ("Never ends with…", _PHRASES),
    "length": ("Has a length of…", ("least", "most", "unit")),
    "no_form": ("Has no… (bullets, emoji, links)", ("form",)),
    "form": ("Has… (bullets, headings, tables)", ("form",)),
    "pattern": ("Matches a pattern", ("pattern",)),
    "no_pattern": ("Never matches a pattern", ("pattern",)),
    "question": ("The judge answers yes to…", ("question",)),
}
_ASKED_FOR = {
    "phrases": "the words",
    "least": "“At least” or “At most”",
    "form": "“Which”",
    "pattern": "the regular expression",
    "question": "the question",
}
_PARTS = {name for _, names in _KINDS.values() for name in names}


def _count(label: str) -> forms.IntegerField:
    # A browser would silently refuse to send a form with a bad number in a hidden number field.
    widget = forms.TextInput({"inputmode": "numeric", "size": 6})
    return forms.IntegerField(
        label=label, required=False, min_value=0, max_value=limits.OUTPUT, widget=widget
    )


class LessonForm(EditForm):
    template_name = "reviews/learning/_lesson_fields.html"

    lesson = long_text("Lesson", limits.NOTE, rows=2, help_text="One short rule.")
    when = forms.CharField(
        label="Only for",
        required=False,
        widget=forms.TextInput({"placeholder": "Every task"}),
        help_text="A situation, or files such as src/**/*.py, whose added lines the check then reads.",
    )
    check = forms.ChoiceField(
        label="Check before review", required=False, choices=[(key, each[0]) for key, each in _KINDS.items()]
    )
    phrases = forms.CharField(
        label="Words or phrases, one to a line", required=False, widget=forms.Textarea({"rows": 2})
    )
    least = _count("At least")
    most = _count("At most")
    unit = forms.ChoiceField(required=False, choices=[(each, each) for each in get_args(Unit)])
    form = forms.ChoiceField(
        label="Which", required=False, choices=[(key, each.name) for key, each in FORMS.items()]
    )
    pattern = forms.CharField(label="Regular expression", required=False, strip=False)
    question = forms.CharField(label="Yes-or-no question", required=False)

    @staticmethod
    def values_of(version: MemoryVersion) -> dict[str, Any]:
        """Return what the form shows of a lesson, which is what a browser sends back unchanged."""
        values = dict.fromkeys(("check", *sorted(_PARTS)), "") | {"unit": "words", "form": next(iter(FORMS))}
        if check := version.lesson_check:
            kind = check.kind if check.present else f"no_{check.kind}"
            phrases = "\n".join(" ".join(each.split()) for each in check.phrases)
            parts = {name: getattr(check, name) for name in _KINDS[kind][1]}
            values |= parts | {"check": kind, "phrases": phrases}
        return {"lesson": version.text, "when": version.when, **values}

    def clean_when(self) -> str:
        when: str = self.cleaned_data["when"]
        if len(when) > limits.WHEN:
            raise forms.ValidationError(f"This has {len(when):,} characters; the limit is {limits.WHEN}.")
        return when

    def clean_phrases(self) -> str:
        return "\n".join(filter(None, map(str.strip, self.cleaned_data["phrases"].splitlines())))

    def clean(self) -> None:
        """Read the check into `lesson_check`: None for no check, and `...` if it was left alone."""
        data, kind = self.cleaned_data, self.cleaned_data.get("check", "")
        needed = _KINDS[kind][1]
        for name in _PARTS.difference(needed):
            self.errors.pop(name, None)
        self.lesson_check: Check | EllipsisType | None = ...
        is_same = all(data.get(name) == self.initial.get(name) for name in ("check", *needed))
        if self.errors or is_same or "check" not in self.data:
            return
        if needed and all(data[name] in ("", None) for name in needed if name != "unit"):
            self.add_error("check", f"Fill in {_ASKED_FOR[needed[0]]}, or choose “No check”.")
            return
        parts = {name: data[name] or None for name in needed} | {"phrases": data["phrases"].splitlines()}
        given = {name: parts[name] for name in needed} | {"present": not kind.startswith("no_")}
        try:
            self.lesson_check = Check.given({"kind": kind.removeprefix("no_"), **given}) if kind else None
        except Refused as refusal:
            self.add_error("check", str(refusal))
