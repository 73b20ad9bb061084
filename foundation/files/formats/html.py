"""The words of an HTML page, with its headings, lists, rows and links."""

import re
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urljoin

from lxml import etree

from foundation.files.formats.office import Run, marked

_UNSEEN = {"script", "style", "template", "svg", "iframe", "nav"}
_BLOCKS = set("article aside blockquote br dd div dt figcaption footer header p pre section title tr".split())
_OPENINGS = {"li": "\n- ", "td": " | ", "th": " | "} | {f"h{n}": f"\n\n{'#' * n} " for n in range(1, 7)}
_JUST_OPENED = re.compile(r" \| |\n(-|\d+\.) ")
# Each mark copies the text within it.
_DEEPEST_MARK = 64
_HIDDEN = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_SHIFTS = {"sup": 1, "sub": -1}
_SPACES = re.compile(r"\s+")


def text_of_html(html: str, url: str) -> str:
    parser = etree.HTMLParser(target=(writer := _Writer(url)), encoding="utf-8", no_network=True)
    with suppress(etree.LxmlError):
        parser.feed(html.encode())
        parser.close()
    lines = (line.rstrip() for line in "".join(writer.pieces).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


class _Writer:
    """Collects a page's text. lxml calls it for each tag and text, and builds no tree."""

    def __init__(self, url: str) -> None:
        self.pieces: list[str] = [""]
        self._url, self._link = url, ""
        self._unseen = self._preformatted = 0
        # For each open element: where its pieces start, whether it is unseen, and whether it is struck.
        self._open: list[tuple[int, bool, bool]] = []
        # For each open list, its next number. None if it has bullets.
        self._numbers: list[int | None] = []

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        style = attributes.get("style", "")
        # A page hides tabs and answers that a click shows. An e-mail, which has no address, has no clicks.
        is_hidden = not self._url and ("hidden" in attributes or bool(_HIDDEN.search(style)))
        is_unseen = tag in _UNSEEN or is_hidden
        self._unseen += is_unseen
        self._preformatted += tag == "pre"
        if tag == "a":
            self._link = attributes.get("href", "")
        elif tag in ("ol", "ul"):
            first = attributes.get("start", "")[:9]
            self._numbers.append(None if tag == "ul" else int(first) if first.isdecimal() else 1)
        opening = _OPENINGS.get(tag) or "\n" * (tag in _BLOCKS)
        if tag == "li" and self._numbers and (number := self._numbers[-1]) is not None:
            opening, self._numbers[-1] = f"\n{number}. ", number + 1
        # A paragraph that starts a cell or an item stays on its line.
        if (
            opening
            and not self._unseen
            and not (tag in ("p", "div") and _JUST_OPENED.fullmatch(self.pieces[-1]))
        ):
            self.pieces.append(opening)
        self._open.append(
            (len(self.pieces), is_unseen, tag in ("s", "del", "strike") or "line-through" in style)
        )

    def end(self, tag: str) -> None:
        start, is_unseen, is_struck = self._open.pop() if self._open else (0, False, False)
        if (is_struck or tag in _SHIFTS) and len(self._open) < _DEEPEST_MARK and self.pieces[start:]:
            self.pieces[start:] = [
                marked([Run("".join(self.pieces[start:]), is_struck, _SHIFTS.get(tag, 0))])
            ]
        if tag == "a" and self._link and not (self._unseen or self._link.startswith("#")):
            with suppress(ValueError):
                link = urljoin(self._url, self._link)
                is_shown = "".join(self.pieces[start:]).strip() == link
                self.pieces += [f" ({link})"] * (
                    link.startswith("http") and len(link) <= 300 and not is_shown
                )
        elif tag in ("td", "th") and self.pieces[-1] == "\n":
            self.pieces.pop()
        elif not self._unseen and (tag in ("p", "pre", "ul", "ol", "table") or tag[1:].isdecimal()):
            self.pieces.append("\n")
        if tag in ("ol", "ul") and self._numbers:
            self._numbers.pop()
        self._unseen -= is_unseen
        self._preformatted -= tag == "pre"

    def data(self, text: str) -> None:
        if not self._preformatted:
            text = _SPACES.sub(" ", text)
            text = text.lstrip() if self.pieces[-1].endswith(("\n", " ")) else text
        if text and not self._unseen:
            self.pieces.append(text)

    def close(self) -> None:
        pass
