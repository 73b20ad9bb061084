"""The form of a new request."""

from django import forms

from foundation import limits
from foundation.llm.forms import LimitsForm
from foundation.pages.forms import long_text
from supervision.requests.models import Request
from supervision.requests.services import NewRequest
from tasks.forms import FilesField


class RequestForm(LimitsForm):
    text = long_text(
        "What do you need?", limits.BRIEF, rows=8, help_text="Include everything needed to do it."
    )
    # What was typed into the box on the home page comes along.
    text.widget.attrs["data-draft"] = "ask"
    attachments = FilesField()
    planning = forms.ChoiceField(
        choices=Request.Planning.choices,
        initial=Request.Planning.AUTO,
        required=False,
        widget=forms.RadioSelect,
    )

    about = forms.ChoiceField(
        label="What it is",
        choices=Request.About.choices,
        initial=Request.About.AUTO,
        required=False,
        widget=forms.RadioSelect,
    )

    field_order = ["text", "attachments", "about", "planning"]

    def new_request(self) -> NewRequest:
        data = self.cleaned_data
        planning = Request.Planning(data["planning"] or Request.Planning.AUTO)
        about = Request.About(data["about"] or Request.About.AUTO)
        return NewRequest(
            data["text"], data["attachments"], planning, self.limits(), about=about, may_ask=True
        )
