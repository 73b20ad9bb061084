"""The box that continues a task or a request."""

from django import forms

from foundation import limits
from foundation.pages.forms import long_text
from tasks.forms import FilesField


class FollowUpForm(forms.Form):
    text = long_text("What next?", limits.FOLLOW_UP, rows=4)
    attachments = FilesField()
