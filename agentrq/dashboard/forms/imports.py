from django import forms

from foundation import limits
from foundation.documents import TABLE_FORMATS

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
