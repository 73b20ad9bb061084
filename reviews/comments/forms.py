"""The forms of a comment. The services check what they hold."""

from django import forms

from reviews.comments.services import NewComment


class CommentForm(forms.Form):
    text = forms.CharField(label="Comment", required=False, widget=forms.Textarea({"rows": 4}))
    teaches = forms.BooleanField(label="Remember this", required=False, initial=True)


class PassageForm(CommentForm):
    quote = forms.CharField(label="Passage", widget=forms.Textarea({"rows": 2}))
    field_order = ["quote"]

    def comment(self) -> NewComment:
        return NewComment(**self.cleaned_data)


class LinesForm(CommentForm):
    first_line = forms.IntegerField(label="From line")
    last_line = forms.IntegerField(label="To line", required=False)
    field_order = ["first_line", "last_line"]

    def comment(self, path: str, side: str, *, is_since: bool) -> NewComment:
        return NewComment(path=path, side=side, is_since=is_since, **self.cleaned_data)
