"""The built-in forms of identifiers. Every repeat is bounded or anchored, so the time is linear."""

import re
from collections.abc import Iterator
from enum import StrEnum


class Kind(StrEnum):
    """The values are the words in placeholders."""

    EMAIL = "EMAIL"
    PHONE = "PHONE"
    CARD = "CARD"
    ACCOUNT = "ACCOUNT"
    OWN = "ID"


Span = tuple[int, int, Kind]

# Latin, Greek and Cyrillic. Scripts that are written without spaces must not count as part of an address.
_LETTER = r"A-Za-z\u00c0-\u024f\u0370-\u052f"
_START = rf"(?<![\d{_LETTER}])(?<!\d[.,-])"
_END = rf"(?![\d{_LETTER}])(?![.-]\d)"
_CURRENCY = r"(?:[$€£¥₹]|(?:USD|EUR|GBP|CHF|JPY|INR|CAD|AUD|kr|zł)\b)"
_BETWEEN = r"(?:\W{1,4}(?:number|num|no|nr|id|code|is|was|me|us|on|at)\b){0,4}[\s:#=.*\"'`|-]{0,6}"
# Spaces and dashes of other kinds, one for one so that places stay the same.
_PLAIN = str.maketrans("\u00a0\u2009\u202f\u2010\u2011\u2012\u2013\u2212", "   -----")

_EMAIL = re.compile(
    rf"(?<![\d{_LETTER}])(?!git@)[\d{_LETTER}][\d{_LETTER}._%+'-]{{0,63}}@(?!\dx\.)"
    rf"(?:[\d{_LETTER}-]{{1,63}}\.){{1,8}}[{_LETTER}]{{2,24}}"
)
_IBAN = re.compile(
    rf"{_START}[A-Z]{{2}}\d\d(?:[ -]?[A-Z\d]{{4}}){{2,7}}(?:[ -]?[A-Z\d]{{1,3}})?(?![A-Z\d])", re.IGNORECASE
)
_CARD = re.compile(
    rf"{_START}(?:\d{{4}}([ .-])(?:\d{{4}}\1\d{{4}}\1\d{{4}}(?:\1\d{{3}}(?![\d/]))?|\d{{6}}\1\d{{4,5}})"
    rf"|[2-6]\d{{12,18}}){_END}"
)
_NOT_IDENTIFIERS = re.compile(
    rf"""
    [0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}                             # a UUID
    | {_CURRENCY}\ ?\d{{1,15}}(?:[ ,.']\d{{3}}(?!\d)){{0,5}}                        # money
    | {_START}(?:
        (?:\d{{1,3}}(?:[ ,.']\d{{3}}){{1,5}}|\d{{1,10}})(?:[.,]\d\d)?\ ?{_CURRENCY}(?!\ ?\d)
        | (?:19|20)\d\d[-/.][01]?\d[-/.][0-3]?\d(?:-\d\d-\d\d(?:-\d\d)?)?(?!\d)     # dates and times
        | [0-3]?\d[-/.][0-3]?\d[-/.](?:19|20)\d\d(?!\d)
        | 20[0-4]\d(?:0[1-9]|1[0-2])[0-3]\d[0-2]\d[0-5]\d(?:[0-5]\d)?(?!\d)
        | [0-2]?\d:[0-5]\d(?!\d)
        | \d{{1,3}}(?:\.\d{{1,3}}){{3}}{_END}                                       # an IP address
    )""",
    re.VERBOSE,
)
_CODE = re.compile(r"^ {0,3}```.*?(?:^ {0,3}```|\Z)", re.DOTALL | re.MULTILINE)
_LONG_NUMBER = re.compile(rf"{_START}(?:\d{{9,}}+(?<!00000)|\d{{2,8}}(?:-\d{{2,10}}){{2,6}}){_END}")


def _number(pattern: str) -> re.Pattern[str]:
    return re.compile(f"{_START}({pattern}){_END}")


def _labelled(labels: str, pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{labels}){_BETWEEN}(?<![a-z])({pattern}){_END}", re.IGNORECASE)


# Each with the fewest and the most digits that it may have.
_NUMBERS = [
    (
        Kind.ACCOUNT,
        _labelled(
            r"(?:account|acct|a/c|sort|routing|aba|bsb|iban|konto(?:nummer)?|compte|cuenta)"
            r"(?:_?(?:number|code|no|id))?",
            r"(?!20\d\d-20\d\d\b)[A-Z]{0,4}-?(?:\d{6,30}(?:-\d{1,10}){0,4}|\d{2,5}(?:[ -]\d{2,10}){1,5})",
        ),
        6,
        34,
    ),
    (Kind.CARD, _labelled(r"ending(?: in| with)?|ends (?:in|with)", r"(?!19|20)\d{4}"), 4, 4),
    (Kind.CARD, re.compile(r"(?:[*•xX]{4}[ -]?){2,3}(\d{4})(?!\d)"), 4, 4),
    (
        Kind.PHONE,
        _number(
            r"\(?(?:\+|00)(?!\d+\.\d{1,9}(?![\d.]))[1-9]\d{0,14}"
            r"(?:[ ().-]{1,3}\d{2,12}|[ (.-]{1,2}\d(?=[ ).-]{1,2}\d)){0,6}"
        ),
        8,
        17,
    ),
    (Kind.PHONE, _number(r"(?:1[ .-])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[ .-])\d{3}[ .-]\d{4}"), 10, 11),
    (
        Kind.PHONE,
        _number(r"(?:\(0\d{1,4}\) ?|0[1-9]\d{0,3}(?: ?/ ?|[ .-]))\d{2,8}(?:[ .-]\d{2,8}){0,3}"),
        9,
        13,
    ),
    (Kind.PHONE, _number(r"0[1-9]\d{8,9}|\(\d{2,4}\) ?\d{3,5}[ -]\d{4}|1[3-9]\d[ -]\d{4}[ -]\d{4}"), 9, 13),
    (
        Kind.PHONE,
        _labelled(
            r"(?:(?:tele|cell)?phone|tel|tel[eé]fono?|téléphone|mobile|cell|fax|call|whatsapp)(?:_?number)?",
            r"\d{2,12}(?:[ .-]\d{2,8}){0,4}",
        ),
        7,
        15,
    ),
]


def built_in_spans(text: str) -> Iterator[Span]:
    """The surest first. They may overlap."""
    if "@" in text:
        yield from ((*match.span(), Kind.EMAIL) for match in _EMAIL.finditer(text))
    if not re.search(r"\d\d", text):
        return
    text = text.translate(_PLAIN)
    yield from _ibans(text)
    text = _NOT_IDENTIFIERS.sub(_blank, text)
    yield from ((*match.span(), Kind.CARD) for match in _CARD.finditer(text) if _is_card(match[0]))
    for kind, pattern, fewest, most in _NUMBERS:
        for match in pattern.finditer(text):
            if fewest <= len(_digits(match[1])) <= most:
                yield (*match.span(1), kind)
    # In a block of code, a long number with nothing else to go by is a constant or a time.
    for match in _LONG_NUMBER.finditer(_CODE.sub(_blank, text)):
        if len(_digits(match[0])) >= 9:
            yield (*match.span(), Kind.ACCOUNT)


def _blank(match: re.Match[str]) -> str:
    return "~" * len(match[0])


def _digits(text: str) -> list[int]:
    return [int(character) for character in text if character.isdecimal()]


def _is_card(text: str) -> bool:
    """Groups of four need no right check digit, since people mistype; but they may be a row of years."""
    if not text.isdecimal():
        return not re.fullmatch(r"(?:(?:19|20)\d\d\D?|\d\d00\D?)+", text)
    digits = _digits(text)[::-1]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _ibans(text: str) -> Iterator[Span]:
    place = 0
    while match := _IBAN.search(text, place):
        # The pattern also takes in any short words that follow.
        ends = [group.end() for group in re.finditer(r"[^ -]+", match[0])]
        starts = [match[0][:end] for end in reversed(ends)]
        mistyped = (start for start in starts if re.fullmatch(r"[A-Z]{2}\d\d[ -]?\w{4}[\d -]{9,}", start))
        iban = next(filter(_is_iban, starts), None) or next(mistyped, "")
        if iban:
            yield match.start(), match.start() + len(iban), Kind.ACCOUNT
        place = match.start() + (len(iban) or 4)


def _is_iban(text: str) -> bool:
    plain = re.sub("[ -]", "", text)
    if len(plain) < 15 or not plain.isascii():
        return False
    return int("".join(str(int(character, 36)) for character in plain[4:] + plain[:4])) % 97 == 1
