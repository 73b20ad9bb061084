"""The forms of a comment. The services check what they hold."""

from django import forms


class CommentForm(forms.Form):
    text = forms.CharField(label="Comment", required=False, widget=forms.Textarea({"rows": 4}))
    teaches = forms.BooleanField(label="Remember this", required=False, initial=True)


class PassageForm(CommentForm):
    quote = forms.CharField(label="Passage", widget=forms.Textarea({"rows": 2}))
    field_order = ["quote"]


class LinesForm(CommentForm):
    first_line = forms.IntegerField(label="From line")
    last_line = forms.IntegerField(label="To line", required=False)
    field_order = ["first_line", "last_line"]
