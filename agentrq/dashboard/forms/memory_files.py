from typing import Any

from django import forms

from workspaces.memory.entries import ENTRIES_A_FILE, FILE_BYTES, STYLE_GUIDE_CHARACTERS, STYLE_GUIDE_LINES


class MemoryFileForm(forms.Form):
    file = forms.FileField(
        label="An export, or a style guide in Markdown, DOCX, PPTX, PDF or an e-mail",
        help_text=f"Up to {FILE_BYTES // 1_000_000} MB and {ENTRIES_A_FILE:,} lessons and examples. "
        f"A style guide can have {STYLE_GUIDE_CHARACTERS:,} characters and {STYLE_GUIDE_LINES:,} lines.",
    )

    def clean_file(self) -> Any:
        if (upload := self.cleaned_data["file"]).name.lower().endswith(".zip"):
            raise forms.ValidationError("This is a ZIP file. Unpack it, and import its parts one by one.")
        return upload
