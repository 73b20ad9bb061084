"""Finds street addresses: a part that can be nothing else, and whatever around it may belong to it."""

import re
from collections.abc import Iterator

import regex

from workspaces.privacy.formats import without_quantities
from workspaces.privacy.names import Name
from workspaces.privacy.vocabulary import facts_of
from workspaces.privacy.words import WORD, Reading

_STREETS = "street|st|road|rd|avenue|ave|lane|ln|boulevard|blvd|terrace|crescent|highway|hwy|parkway|str"
# Streets only if they have a capital.
_WORDS_TOO = (
    "Drive|Dr|Way|Close|Court|Ct|Place|Pl|Square|Sq|Gardens|Grove|Hill|Park|Row|Walk|Circle|Trail|Mews"
)
_LEADING = (
    "rue|avenue|av|avda|avenida|boulevard|bd|chemin|allée|impasse|quai|calle|carrer|paseo|plaza|rua|praça|viale"
    "|piazza|corso|ul|ulica|улица|ул|вул|проспект|пр|οδός|jalan|شارع|[בל]?רחוב"
)
_ENDINGS = (
    "stra(?:ß|ss)e|str|weg|platz|gasse|allee|damm|ufer|straat|laan|plein|gracht|gatan|vägen|gade|vej|veien|vegen"
    "|gata|katu|tie|kuja|[ ](?:utca|út|u|tér|sokak|caddesi)"
)
_UNITS = "apto?|apartment|suite|ste|flat|p[.]?[ ]?o[.]?[ ]box|postfach|psc|кв"
_LABELS = "street|address|adresse|anschrift|dirección|endereço|indirizzo"
_NUMBER = r"\d{1,6}[A-Za-z]?\b"
_WORD = rf"{WORD}(?:['-]{WORD})?\.?"
_SURE = regex.compile(
    rf"""(?<![\w.,])(?:
    {_NUMBER},?\ (?P<words>(?:(?:{_WORD}|\d{{1,3}}(?:st|nd|rd|th))\ ){{1,3}}?)(?i:{_STREETS})\b
    | {_NUMBER},?\ (?:\p{{Lu}}{_WORD}\ ){{1,3}}(?:{_WORDS_TOO})\b
    | (?:\p{{Lu}}{_WORD}\ ){{1,2}}(?:Street|Road|Avenue|Lane|Boulevard|Straße|Platz|Weg|Allee)\b
    | {_NUMBER}(?:\ bis|\ ter)?,?\ (?i:{_LEADING})\b\.?(?:\ {_WORD}){{1,4}}?(?<=\p{{L}}{{4}})
    | (?:(?:(?i:{_LEADING})|Via)\b\.?|C/)(?:\ {_WORD}){{1,4}},?\ (?:(?:д\.|дом|буд\.|n[º°])\ ?)?{_NUMBER}
    | (?:via|Am|Im|Zu[mr]|(?:An|Auf|In|Unter)\ de[mnr])(?:\ \p{{Lu}}{_WORD}){{1,2}}\ {_NUMBER}(?=,\ \p{{Lu}})
    | {_NUMBER},?(?:\ {_WORD}){{1,3}}\ (?:मार्ग|रोड|नगर)
    | \p{{Lu}}(?<=\b(?i:{_LABELS})"?:\ "?.){_WORD}(?:\ \p{{Lu}}{_WORD}){{1,3}}
    | (?:\p{{Lu}}{_WORD}-)?{WORD}(?i:{_ENDINGS})\.?(?:\ No[.:])?\ {_NUMBER}
    | (?:\p{{Lu}}{_WORD}\ ){{1,3}}{_NUMBER}(?:,\ |\n|\ in\ )(?!19|20\d\d\ )\d{{4,5}}\ \p{{Lu}}{WORD}
    | (?i:{_UNITS})\.?\ \#?{_NUMBER} | (?i:unit\ \d+,?\ box\ \d+) | (?i:[adf]po\ a[aep])\ \d{{5}}
    | [A-Z]{{1,2}}\d[A-Z\d]?\ \d[A-Z]{{2}}\b | [A-Z]\d[A-Z]\ \d[A-Z]\d\b | (?<=,\ )[A-Z]{{2}}\ \d{{5}}\b
    )""",
    regex.VERBOSE | regex.V1,
)
_ADDRESS_WORD = re.compile(
    rf"{_STREETS}|{_LEADING}|{_UNITS}|{_WORDS_TOO}|box|unit|floor|de|del|la|do|da", re.I
)
_SPOKEN_OF = re.compile(
    r"(?:\b(?:at|live[sd]?|moved|located|corner|deliver\w*|ship\w*|wohne)\b|dress|direcci)[^.!?]{0,40}$", re.I
)
_NUMBER_AFTER = re.compile(rf"\.?,? {_NUMBER}(?![.,:%]\d|%)")
_NUMBER_BEFORE = re.compile(r"(?<![\w.,])\d{1,6} (?:[^\W\d]{1,20}\.? ){0,1}$")
_NEXT = regex.compile(
    rf"(?P<gap>\.?[ ,>\n/#'()-]{{1,12}}|\.)(?P<token>\d[\dA-Za-z]{{0,7}}\b|{WORD}\d*[A-Z]?\d?)", regex.V1
)
# Before a town or a postcode, even ordinary words are a street: "7 The Green".
_LINES_BEFORE = regex.compile(
    rf"(?<![\w.,#]){_NUMBER}(?:(?<!\w{{5}}\.) \p{{Lu}}{_WORD}){{1,3}}"
    rf"(?:(?:, |,?\n)\p{{Lu}}{_WORD})?(?:, |,?\n)$",
    regex.V1,
)
_SEGMENT = re.compile(r"[^\s,>](?:[^,\n]*[^\s,])?")
_MOST_TOKENS = 24


def addresses_in(reading: Reading, names: list[Name]) -> Iterator[tuple[int, int]]:
    """Line by line, so that a team's own address is known however much of it is given."""
    text = without_quantities(reading.text)
    code = {word.start for word in reading.words if word.is_code}
    seeds = [match.span() for match in _SURE.finditer(text) if _names_a_street(match["words"], reading)]
    seeds += [span for name in names if name.start not in code and (span := _numbered(text, name))]
    for start, end in [*seeds, *((name.start, name.end) for name in names if name.start not in code)]:
        lines = _LINES_BEFORE.search(text, max(start - 70, 0), start)
        if lines and not any(
            facts_of(word.lower(), ("en",)).is_never_name for word in re.findall(r"\w+", lines[0])
        ):
            seeds.append((lines.start(), end))
    end = 0
    for start, seed_end in sorted(seeds):
        if seed_end > end:
            start = max(_start(text, start, names), end)
            end = _end(text, seed_end, reading)
            yield from (match.span() for match in _SEGMENT.finditer(text, start, end))


def _names_a_street(words: str | None, reading: Reading) -> bool:
    """Not "2 miles down the road"."""
    last = words.split()[-1] if words else ""
    return last not in ("the", "a", "this", "that", "my", "our", "your", "of", "by", "on")


def _numbered(text: str, name: Name) -> tuple[int, int] | None:
    """A name with a number may as well be a product, so something more must say that it is a place."""
    before = _NUMBER_BEFORE.search(text, max(name.start - 30, 0), name.start)
    after = _NUMBER_AFTER.match(text, name.end)
    start, end = before.start() if before else name.start, after.end() if after else name.end
    is_postcode = any(re.fullmatch(r",? ?\d{5} ?", each[0]) for each in (before, after) if each)
    has_town = after and re.match(r"\.?(?:, | ?\n\s*)(?:\d{4,5} )[^\W\d]", text[end : end + 20])
    is_spoken_of = _SPOKEN_OF.search(text, max(start - 60, 0), start)
    is_place = (before and after) or is_postcode or has_town or ((before or after) and is_spoken_of)
    return (start, end) if is_place else None


def _start(text: str, start: int, names: list[Name]) -> int:
    """Takes in the numbers before it, and the rest of a name that it starts in."""
    for name in names:
        if name.start < start <= name.end + 1 and text[name.end : start] in ("", " "):
            start = name.start
    numbers = re.compile(r"(?<![\w.,])(?:\d{1,6}[A-Za-z]?[ /-]){1,3}$").search(
        text, max(start - 24, 0), start
    )
    return numbers.start() if numbers else start


def _end(text: str, end: int, reading: Reading) -> int:
    place, last = end, text[:end].rpartition(" ")[2]
    for _ in range(_MOST_TOKENS):
        if not (match := _NEXT.match(text, place)):
            break
        gap, token, rest = match["gap"], match["token"], text[match.end() : match.end() + 40]
        is_number, is_address_word = any(map(str.isdecimal, token)), bool(_ADDRESS_WORD.fullmatch(token))
        facts = facts_of(token.lower(), reading.languages)
        is_short_form = len(last) <= 4 and not last.isdecimal()
        goes_on = is_address_word or (is_number and is_short_form) or gap[1:2] == ","
        if gap[0] == "." and not goes_on and (facts.is_ordinary or not (is_short_form or "\n" in gap)):
            break
        if is_number or not facts.is_ordinary:
            if rest.startswith((":", "%")) or (reading.is_foreign and token.islower()):
                break
            end = match.end()
        elif token.isupper() and len(token) > 1:
            end = match.end()
        elif token[0].isupper() and not facts.is_never_name and not rest.startswith((":", "'")):
            # An ordinary word that opens a line belongs to it only if more of the address follows.
            if "\n" not in text[end : match.end()] and len(token) > 1:
                end = match.end()
        elif not is_address_word and not re.match(r",? \d{5}|\n ?\d{4}", rest):
            break
        place, last = match.end(), token
    return end
