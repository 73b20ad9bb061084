"""A source file's text. What an edit does not touch keeps its bytes: the encoding, and each line's end."""

import codecs
import re
from dataclasses import dataclass
from typing import Self

from foundation.errors import Refused
from foundation.files.decoding import NotText, detected_encoding

# The mark stays in the text, so that it is written again. UTF-32's begins with UTF-16's.
_MARKED = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_MARK = "\ufeff"


@dataclass(frozen=True)
class Source:
    # With its own line ends.
    text: str
    encoding: str = "utf-8"
    mark: str = ""

    @classmethod
    def of(cls, content: bytes) -> Self:
        marked = [name for mark, name in _MARKED.items() if content.startswith(mark)][:1]
        if b"\0" in content and not marked:
            raise Refused("It is a binary file.")
        encoding = next((each for each in [*marked, "utf-8"] if _is_exact(content, each)), "")
        text = content.decode(encoding := encoding or _guessed(content))
        return cls(text.removeprefix(_MARK), encoding, _MARK * text.startswith(_MARK))

    @property
    def lines(self) -> list[str]:
        """Split it as git does, so that the numbers are those of a search and of a diff."""
        return re.split(r"\r?\n", re.sub(r"\r?\n\Z", "", self.text)) if self.text else []

    def rewritten(self, new: str) -> bytes:
        return self._encoded(self._with_line_ends(new.removeprefix(_MARK), self.text))

    def replaced(self, old: str, new: str, *, everywhere: bool) -> bytes:
        sought = re.compile(r"\r?\n".join(map(re.escape, re.split(r"\r?\n", old))))
        count = sum(1 for _ in sought.finditer(self.text))
        if not count:
            raise Refused("That text is not in the file. Copy it exactly, without the line numbers.")
        if count > 1 and not everywhere:
            raise Refused(f"That text is in the file {count} times. Give more of it, or set `everywhere`.")
        return self._encoded(sought.sub(lambda found: self._with_line_ends(new, found[0]), self.text))

    def _with_line_ends(self, new: str, old: str) -> str:
        """End each line as it ended before, and a new one as most do."""
        if not (sample := old if "\n" in old else self.text if "\n" in self.text else ""):
            return new
        usual = "\r\n" if sample.count("\r\n") * 2 > sample.count("\n") else "\n"
        *before, _ = old.split("\n")
        ends = {line.removesuffix("\r"): "\r\n" if line.endswith("\r") else "\n" for line in before}
        *lines, last = re.split(r"\r?\n", new)
        return "".join(line + ends.get(line, usual) for line in lines) + last

    def _encoded(self, text: str) -> bytes:
        try:
            return (self.mark + text).encode(self.encoding)
        except UnicodeEncodeError as error:
            sign = error.object[error.start]
            raise Refused(f"The file is in {self.encoding}, which has no “{sign}”.") from None


def _is_exact(content: bytes, encoding: str) -> bool:
    try:
        return content.decode(encoding).encode(encoding) == content
    except UnicodeError:
        return False


def _guessed(content: bytes) -> str:
    """Guess an encoding. Latin-1 may show the wrong letters, but it gives every byte back."""
    try:
        encoding = detected_encoding(content)
    except NotText:
        return "latin-1"
    return encoding if _is_exact(content, encoding) else "latin-1"
