"""Checks each figure in a model's words against the facts, and links it to the page that shows it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from foundation.llm.similarity.words import content_words
from foundation.text import storable
from supervision.talk.tools import Fact

_SMALL = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen twenty""".split()
_LARGE = "thirty forty fifty sixty seventy eighty ninety hundred thousand million billion dozen".split()
_SPELLED = {word: str(value) for value, word in enumerate(_SMALL, 1)}
_MONTHS = "January February March April May June July August September October November December".split()
_MONTH = rf"(?-i:{'|'.join([*_MONTHS, *(month[:3] for month in _MONTHS)])})"
# A date is one figure, or its day would vouch for any count that happens to be the same.
_DATE = rf"\b(?:\d\d?[ ]{_MONTH}|{_MONTH}[ ]\d\d?)\b(?:,?[ ]\d{{4}}\b)?"
# That, or digits with whatever is stuck to them, as in $1,200.50, 14% or 4o, or a number in English words.
_FIGURE = re.compile(
    rf"""{_DATE}|[$€£]?(?<![A-Za-z])[A-Za-z]*\d(?:[A-Za-z\d]|[.,:/-](?=\d))*(?:\ ?%)?
    |\b(?:{"|".join([*_SMALL[1:], *_LARGE])}|one(?=\ (?:task|request|lesson|dollar|cent|day|hour)))\b""",
    re.VERBOSE | re.IGNORECASE,
)
_AMOUNT = re.compile(r"([$€£]?)((?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]+)?)(%?)")
_QUOTED = r"“(?P<curly>[^“”\n]{3,200})”|\"(?P<straight>[^\"\n]{3,200})\""
_LIST_MARK = r"^[ \t]*\d{1,2}[.)][ ]"
_SENTENCE_END = re.compile(r"(?<=[.!?;])(?= )|(?<=\n)")
_LINK = re.compile(r"!?\[([^\[\]]*)\]\([^()\s]*(?: \"[^\"]*\")?\)")
_ADDRESS = re.compile(r"(?:\b[a-z]{2,10}://|\bmailto:|\bwww\.)[^\s<>]*[^\s<>.,;)”\"]", re.IGNORECASE)
_AUTOLINK = re.compile(r"<(?=[^\s<>]+>)")
_INERT = str.maketrans("[]", "()", "`\\")


@dataclass(frozen=True)
class Linked:
    text: str
    # The figures that no fact has.
    unfounded: list[str]


def without_links(text: str) -> str:
    """Leave Markdown that has no link, address or code, and that cannot swallow a link put into it."""
    inert = _LINK.sub(r"\1", storable(text)).translate(_INERT)
    return _AUTOLINK.sub("< ", _ADDRESS.sub("(address left out)", inert))


def link_to(label: str, url: str) -> str:
    return f"[{label}]({url.replace('(', '%28').replace(')', '%29').replace(' ', '%20')})" if url else label


def link_figures(words: str, facts: Sequence[Fact], names: Sequence[str] = ()) -> Linked:
    """Link each figure and each quotation to its fact's page. A digit in one of `names` is no figure."""
    numbered = sorted((name for name in names if _FIGURE.search(name)), key=len, reverse=True)
    exempt = "|".join(
        [_LIST_MARK, *(rf"(?<!\w){re.escape(name)}(?!\w)" for name in numbered if _is_name(name))]
    )
    marks = re.compile(rf"(?P<exempt>{exempt})|{_QUOTED}|(?ix:{_FIGURE.pattern})")
    linker = _Linker(facts, marks)
    text = "".join(map(linker.sentence, _sentences(without_links(words))))
    return Linked(text.replace("![", "! ["), list(dict.fromkeys(linker.unfounded)))


def facts_alone(facts: Sequence[Fact]) -> str:
    return "\n".join(f"- {link_to(' '.join(without_links(fact.text).split()), fact.url)}" for fact in facts)


def _is_name(name: str) -> bool:
    """Whether it has more than figures. A worker that is called "10" would let that number through."""
    return any(map(str.isalpha, _FIGURE.sub("", name))) or name[0].isalpha()


def _sentences(text: str) -> list[str]:
    """Cut a text into sentences, but not after a list's number or inside a quotation."""
    parts: list[str] = []
    for part in _SENTENCE_END.split(text):
        last = parts[-1] if parts else "\n"
        is_open = last.count("“") > last.count("”") or last.count('"') % 2 or re.fullmatch(r"\s*\d+\.", last)
        if is_open and not last.endswith("\n"):
            parts[-1] += part
        else:
            parts.append(part)
    return parts


class _Linker:
    def __init__(self, facts: Sequence[Fact], marks: re.Pattern[str]) -> None:
        self.unfounded: list[str] = []
        self._marks = marks
        self._facts = [(fact, _values_in(fact.text)) for fact in facts]

    def sentence(self, sentence: str) -> str:
        words = content_words(sentence)

        def linked(label: str, sources: list[Fact]) -> str:
            # Several facts can have the same number. The sentence is about the one that it is most like.
            return link_to(label, max(sources, key=lambda fact: len(words & content_words(fact.text))).url)

        def figure(found: re.Match[str]) -> str:
            value = _value_of(found[0])
            if sources := [fact for fact, values in self._facts if value in values]:
                return linked(found[0], sources)
            self.unfounded.append(found[0])
            return found[0]

        def mark(found: re.Match[str]) -> str:
            if found["exempt"]:
                return found[0]
            if quoted := found["curly"] or found["straight"]:
                whole = f"“{quoted.rstrip('.,')}"
                sources = [
                    fact for fact, _ in self._facts if re.search(rf"{re.escape(whole)}[.,]?”", fact.text)
                ]
                return linked(found[0], sources) if sources else _FIGURE.sub(figure, found[0])
            return figure(found)

        return self._marks.sub(mark, sentence)


def _values_in(text: str) -> set[str]:
    """Collect a text's figures. A date can also be given without its year, or as the year alone."""
    values = set(map(_value_of, _FIGURE.findall(text)))
    return values.union(*(value.split(" of ") for value in values))


def _value_of(figure: str) -> str:
    """Write a figure so that $1,200.50 and $1200.5 are the same, but not 14, $14 and 14%."""
    if re.fullmatch(_DATE, figure):
        (day, *year), month = re.findall(r"\d+", figure), re.findall(r"[A-Z]..", figure)[0]
        return " of ".join([f"{int(day)} {month}", *year])
    figure = figure.casefold().replace(" ", "")
    if amount := _AMOUNT.fullmatch(_SPELLED.get(figure, figure)):
        return f"{amount[1]}{Decimal(amount[2].replace(',', '')).normalize():f}{amount[3]}"
    return figure
