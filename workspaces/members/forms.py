"""The forms for passwords, invitations and access."""

from typing import Any

from django import forms

from foundation.accounts.actors import Role
from foundation.accounts.models import User
from foundation.pages.forms import EditForm
from workspaces.models import Workspace


def _password(label: str, autocomplete: str, help_text: str = "") -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": autocomplete})
    return forms.CharField(label=label, strip=False, max_length=1000, help_text=help_text, widget=widget)


def _username() -> forms.CharField:
    widget = forms.TextInput({"autocomplete": "username", "autocapitalize": "none"})
    return forms.CharField(max_length=150, help_text="A short name or an e-mail address.", widget=widget)


class NewPasswordForm(forms.Form):
    password = _password("New password", "new-password", "At least 8 characters, and not a common one.")
    again = _password("New password again", "new-password")

    def clean_again(self) -> None:
        if self.cleaned_data["again"] != self.data.get("password"):
            raise forms.ValidationError("The two passwords differ.")


class FirstAdminForm(NewPasswordForm):
    username = _username()
    field_order = ["username"]


class ChangePasswordForm(NewPasswordForm):
    current = _password("Current password", "current-password")
    field_order = ["current"]


class _WorkspacesField(forms.ModelMultipleChoiceField):  # type: ignore[type-arg]
    """A choice of workspaces. Closed ones are offered too, since their history can still be read."""

    def label_from_instance(self, obj: Workspace) -> str:
        return f"{obj} (merged)" if obj.is_merged else f"{obj} (archived)" if obj.archived_at else obj.name


class AccessForm(EditForm):
    role = forms.ChoiceField(
        initial=Role.REVIEWER,
        widget=forms.RadioSelect,
        choices=[
            (Role.VIEWER, "Viewer: reads everything, changes nothing"),
            (Role.REVIEWER, "Reviewer: also adds tasks, judges outputs and edits memory"),
            (Role.ADMIN, "Admin: also writes missions and changes settings"),
        ],
    )
    sees_all_workspaces = forms.BooleanField(label="Every workspace, future ones too", required=False)
    workspaces = _WorkspacesField(
        Workspace.objects.all(),
        label="Or only these",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="With nothing ticked, they see no workspace.",
    )

    def clean_workspaces(self) -> list[Workspace]:
        workspaces = list(self.cleaned_data["workspaces"])
        if workspaces and self.cleaned_data["sees_all_workspaces"]:
            raise forms.ValidationError("Tick either “Every workspace” or some of these, not both.")
        return workspaces

    def access(self) -> dict[str, Any]:
        return {
            "role": Role(self.cleaned_data["role"]),
            "workspaces": None
            if self.cleaned_data["sees_all_workspaces"]
            else self.cleaned_data["workspaces"],
        }


class InvitationForm(AccessForm):
    username = _username()
    field_order = ["username"]


class PersonForm(AccessForm):
    is_active = forms.BooleanField(label="Can log in", required=False)

    @staticmethod
    def values_of(user: User) -> dict[str, Any]:
        workspaces = list(user.memberships.values_list("workspace_id", flat=True))
        return {
            "role": user.role,
            "is_active": user.is_active,
            "sees_all_workspaces": user.sees_all_workspaces,
            "workspaces": workspaces,
        }
