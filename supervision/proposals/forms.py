"""The forms of a proposal and of autopilot."""

from typing import Any

from django import forms

from foundation import limits
from foundation.pages.forms import EditForm, long_text
from foundation.text import one_line
from supervision.proposals.changes.memory import conflicts_in, lessons_in
from supervision.proposals.models import Proposal
from supervision.proposals.queries import work_items
from workspaces.memory.models import MemoryItem
from workspaces.models import Workspace

Kind = Proposal.Kind
_SHOWN = 300
_OFFERED = {"request_ids": "Waiting requests to hand over", "task_ids": "Tasks of this kind"}


def _workspace(label: str, help_text: str) -> forms.ModelChoiceField:  # type: ignore[type-arg]
    return forms.ModelChoiceField(
        Workspace.objects.lasting(), label=label, required=False, empty_label="Choose", help_text=help_text
    )


class DraftForm(forms.Form):
    kind = forms.ChoiceField(
        label="Change", choices=Kind.choices, initial=Kind.MERGE, widget=forms.RadioSelect
    )
    workspace = _workspace(
        "Workspace", "The one that changes or gives work away. In a merge, the one that stays."
    )
    other = _workspace("The other workspace", "The one that gets the work. In a merge, the one that goes.")
    about = forms.CharField(
        label="The kind of work",
        required=False,
        max_length=limits.TITLE,
        help_text="A few words, such as “refunds and chargebacks”. Recent work like this is offered on "
        "the next page.",
    )


class ProposalForm(EditForm):
    """Edits a proposal, with only the parts that its kind of change has."""

    def __init__(self, data: Any, proposal: Proposal) -> None:
        super().__init__(data, saved=lambda: _values_of(proposal))
        if proposal.makes_workspace:
            label = "Name of the new workspace"
            self.fields["new_name"] = forms.CharField(label=label, max_length=limits.NAME)
            self.fields["new_mission"] = long_text("Its mission", limits.MISSION, rows=6)
        if proposal.workspace:
            label = f"Mission of {proposal.workspace}"
            self.fields["revised_mission"] = long_text(label, limits.MISSION, rows=8)
        if proposal.kind != Kind.ADOPT:
            for name, label in _OFFERED.items():
                offered = work_items(proposal.offered.get(name, []))
                self._offer(name, label, [(each.id, each.title) for each in offered])
        self._offer("lesson_ids", *_lesson_choices(proposal))

    def _offer(self, name: str, label: str, choices: list[tuple[str, str]]) -> None:
        if choices:
            self.fields[name] = forms.MultipleChoiceField(
                label=label, choices=choices, required=False, widget=forms.CheckboxSelectMultiple
            )


def _values_of(proposal: Proposal) -> dict[str, object]:
    names = ("kind", "new_name", "new_mission", "request_ids", "task_ids", "lesson_ids")
    mission = proposal.revised_mission or proposal.mission_before
    return {name: getattr(proposal, name) for name in names} | {"revised_mission": mission}


def _lesson_choices(proposal: Proposal) -> tuple[str, list[tuple[str, str]]]:
    def words(lesson: MemoryItem) -> str:
        return one_line(lesson.current.text, _SHOWN)

    if proposal.kind == Kind.SPLIT and proposal.workspace:
        return "Lessons that go along", [(each.id, words(each)) for each in lessons_in(proposal.workspace)]
    return f"Conflicts that {proposal.other} wins", [
        (ours.id, f"Use “{words(ours)}”, and retire “{words(theirs)}”")
        for ours, theirs in conflicts_in(proposal)
    ]


class AutopilotForm(EditForm):
    autopilot_kinds = forms.MultipleChoiceField(
        label="Changes that may apply themselves",
        choices=Kind.choices,
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
    most_a_week = forms.IntegerField(label="Most changes in seven days")
    hours_between = forms.IntegerField(label="Hours between two changes")
    expand_percent = forms.IntegerField(
        label="Approval needed to expand a mission, in percent",
        help_text="The lower end of the interval of a worker's first-pass approval must reach this. It "
        "holds with autopilot off too.",
    )
