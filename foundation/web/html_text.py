"""The words of an HTML page, with its headings, lists, rows and links."""

import re
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urljoin

_UNSEEN = {"script", "style", "template", "svg", "iframe", "nav"}
_BLOCKS = set("article aside blockquote br dd div dt figcaption footer header p pre section title tr".split())
_OPENINGS = {"li": "\n- ", "td": " | ", "th": " | "} | {f"h{n}": f"\n\n{'#' * n} " for n in range(1, 7)}
_CHARSET = re.compile(rb"""<meta[^>]{0,200}charset=["']?([\w-]{1,40})""", re.IGNORECASE)
_SPACES = re.compile(r"\s+")


def declared_encoding(content: bytes) -> str:
    return match[1].decode() if (match := _CHARSET.search(content[:2048])) else ""


def text_of_html(html: str, url: str) -> str:
    from lxml import etree

    parser = etree.HTMLParser(target=(writer := _Writer(url)), encoding="utf-8", no_network=True)
    with suppress(etree.LxmlError):
        parser.feed(html.encode())
        parser.close()
    lines = (line.rstrip() for line in "".join(writer.pieces).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


class _Writer:
    """lxml calls it for each tag and text, and builds no tree."""

    def __init__(self, url: str) -> None:
        self.pieces: list[str] = [""]
        self._url, self._link = url, ""
        self._unseen = self._preformatted = 0

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._unseen += tag in _UNSEEN
        self._preformatted += tag == "pre"
        if tag == "a":
            self._link = attributes.get("href", "")
        if not self._unseen and (opening := _OPENINGS.get(tag) or "\n" * (tag in _BLOCKS)):
            self.pieces.append(opening)

    def end(self, tag: str) -> None:
        if tag == "a" and self._link and not (self._unseen or self._link.startswith("#")):
            with suppress(ValueError):
                link = urljoin(self._url, self._link)
                self.pieces += [f" ({link})"] * (link.startswith("http") and len(link) <= 300)
        elif not self._unseen and (tag in ("p", "pre", "ul", "ol", "table") or tag[1:].isdecimal()):
            self.pieces.append("\n")
        self._unseen -= tag in _UNSEEN
        self._preformatted -= tag == "pre"

    def data(self, text: str) -> None:
        if not self._preformatted:
            text = _SPACES.sub(" ", text)
            text = text.lstrip() if self.pieces[-1].endswith(("\n", " ")) else text
        if text and not self._unseen:
            self.pieces.append(text)

    def close(self) -> None:
        pass
