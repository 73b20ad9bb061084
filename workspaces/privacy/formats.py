"""Finds the details that have a fixed form. Every repeat is bounded or anchored, so the time is linear."""

import re
from collections.abc import Iterator
from enum import StrEnum


class DetailKind(StrEnum):
    """The kinds of personal detail. The values are the words in placeholders."""

    NAME = "NAME"
    ADDRESS = "ADDRESS"
    EMAIL = "EMAIL"
    PHONE = "PHONE"
    CARD = "CARD"
    ACCOUNT = "ACCOUNT"
    BIRTH = "BIRTHDATE"
    ID = "ID"


Span = tuple[int, int, DetailKind]

# Full-width forms, and spaces, dashes and apostrophes of other kinds. Each keeps its place.
PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "\u00a0\u2009\u202f\u3000\u2010\u2011\u2012\u2013\u2212\u2019", "    -----'"
)

# Latin, Greek and Cyrillic. Scripts that are written without spaces must not count as part of an address.
_LETTER = r"A-Za-z\u00c0-\u024f\u0370-\u052f"
_START = rf"(?<![\d{_LETTER}])(?<!\d[.,-])"
_END = rf"(?![\d{_LETTER}])(?![.-]\d)"
_CURRENCY = r"(?:[$€£¥₹円元원]|(?:USD|EUR|GBP|CHF|JPY|INR|CAD|AUD|kr|zł|euros?|dollars|pounds)\b)"
_BETWEEN = r"(?:\W{1,4}(?:number|num|no|nr|id|code|date|is|was|ist|est|es)\b){0,4}[\s:#=.*\"'`|は-]{0,6}"

_EMAIL = re.compile(
    rf"(?<![\d{_LETTER}])(?!git@)[\d{_LETTER}][\d{_LETTER}._%+'-]{{0,63}}"
    rf"(?:@(?!\dx\.)(?:[\d{_LETTER}-]{{1,63}}\.){{1,8}}"
    r"| ?(?: at |[(\[]at[)\]]) ?(?:[a-z\d-]{1,63} ?(?: dot |[(\[]dot[)\]]) ?){1,3}"
    rf"| ?[(\[]at[)\]] ?(?:[a-z\d-]{{1,63}}\.){{1,3}})[{_LETTER}]{{2,24}}"
)
_IBAN = re.compile(
    rf"{_START}[A-Z]{{2}}\d\d(?:[ -]?[A-Z\d]{{4}}){{2,7}}(?:[ -]?[A-Z\d]{{1,3}})?(?![A-Z\d])", re.IGNORECASE
)
# A person's page, a link's token, and a handle that is not at the start of a line, where decorators are.
_HANDLE = re.compile(
    r"\b(?:linkedin\.com/in|(?:facebook|instagram|twitter|x)\.com|t\.me|paypal\.me)/([\w.-]{2,60}\w)"
    r"|[?&](?:token|key|code|session|sig|id)=([\w%-]{8,200})|(?<=[^\s] )@(\w{3,30})(?![\w(/])"
)
_MONTH = rf"[{_LETTER}]{{3,10}}\.?"
_DATE = (
    r"\d{4}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)"
    rf"|\d\d?(?:st|nd|rd|th|er|\.)?(?: of| de)? {_MONTH},?(?: de)? \d{{4}}"
    rf"|{_MONTH} \d\d?(?:(?:st|nd|rd|th)?,? \d{{4}}|st|nd|rd|th)"
)
_BIRTH = re.compile(
    r"(?:birth|\bborn\b|\bd\.?o\.?b\b|geb(?:oren|urt|\.)|naissance|\bnée?\b|naci[dm]|nasci|\bnat[oa]\b|рожд|родил"
    rf"|生年月日|誕生日|出生|生日|생년월일)[^\d\n]{{0,30}}?(?<![{_LETTER}])({_DATE})(?!\d)"
    # Without a label, a day in the last century is seldom anything else.
    rf"|{_START}(\d\d?[-/.]\d\d?[-/.]19\d\d|19\d\d-\d\d-\d\d){_END}",
    re.IGNORECASE,
)
_QUANTITY = re.compile(
    rf"""
    [0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}                             # a UUID
    | {_CURRENCY}\ ?\d{{1,15}}(?:(?:[ ,.']\d{{3}}){{1,5}}+(?![\d-]|[ .]\d{{3}}))?   # money
    | \b(?:ISO|IEC|RFC|CVE|DIN)[ -]?\d{{3,5}}(?:-\d{{1,7}})?(?!\d)                  # a standard
    | \bindex\ [0-9a-f]{{7,40}}\.\.[0-9a-f]{{7,40}}(?:\ \d{{6}})?                # a diff's header
    | {_START}(?:
        (?:\d{{1,3}}(?:[ ,.']\d{{3}}){{1,5}}|\d{{1,10}})(?:[.,]\d\d)?\ ?{_CURRENCY}(?!\ ?\d)
        | (?:19|20)\d\d[-/.][01]?\d[-/.][0-3]?\d(?:-\d\d-\d\d(?:-\d\d)?|T\d\d)?(?!\d)   # dates and times
        | [0-3]?\d[-/.][0-3]?\d[-/.](?:19|20)\d\d(?!\d)
        | [0-3]?\d/[0-3]?\d/\d\d(?![\d/])
        | 20[0-4]\d(?:0[1-9]|1[0-2])[0-3]\d(?:[0-2]\d[0-5]\d(?:[0-5]\d)?)?(?!\d)
        | [0-2]?\d:[0-5]\d(?!\d)
        | [0-2]?\d\.[0-5]\d-[0-2]?\d\.[0-5]\d{_END}
        | \d{{1,3}}(?:\.\d{{1,3}}){{3}}{_END}                                       # an IP address
    )""",
    re.VERBOSE,
)
_FENCED = re.compile(r"^ {0,3}```(?!(?:te?xt|md|markdown|csv|email)\b).*?(?:^ {0,3}```|\Z)", re.DOTALL | re.M)
_DIGITS = re.compile(
    rf"{_START}(?:\+ ?)?(?:\(\+?\d{{1,5}}\)[ .-]?)?\d{{1,30}}+"
    rf"(?:(?:[ .ー/-]| [/-] | ?\(\d{{1,4}}\)[ -]?)\d{{1,12}}+(?!/\d\d\b)){{0,7}}(?:x\d{{1,5}})?{_END}"
)
# Round numbers and years, a decimal, a version, thousands, and a row of small numbers.
_ORDINARY_NUMBER = re.compile(
    r"(?:(?:(?:19|20)\d\d|[1-9]\d?0|[1-9]\d{0,3}00++)(?:\D{1,3}|$))++|\+?\d+\.\d+|\d\d?\.\d(?:\.\d+)+"
    r"|[1-9]\d?(?:[ .]\d{3})+|[1-9]\d\d?(?:[ .]\d{3})*[ .]000|[1-9]\d?(?:\D[1-9]\d?)*\D\d(?:\D\d\d?)*"
)
_LETTERS_AND_DIGITS = re.compile(
    rf"{_START}(?<!#)(?:[A-Z]{{2}}(?: \d\d){{3}} [A-D]|[A-Z\d]{{1,20}}+(?:-[A-Z\d]{{1,20}}+){{0,5}}){_END}"
)
_ACCOUNT_WORDS = re.compile(
    r"(?:account|acct|a/c|sort|routing|aba|bsb|iban|konto|compte|cuenta|口座|账号)[^\d\n]{0,30}$",
    re.IGNORECASE,
)
_PHONE_WORDS = re.compile(rf"(?<![a-z])(?:(?:tele|cell)?phone|tel|mobile|cell|fax|whatsapp){_BETWEEN}$", re.I)


def _labelled(labels: str, value: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{labels}){_BETWEEN}(?<![a-z])({value}){_END}", re.IGNORECASE)


# Short values, which only their label tells from any other number.
_LABELLED = [
    (DetailKind.CARD, re.compile(r"(?:[*•●·]{3}|[xX]{4}|[•●]{2})[ -]?(?<!\n\*\*\*)(\d{4})(?![\d*])")),
    (
        DetailKind.CARD,
        _labelled(
            r"last ?(?:(?:4|four)(?: digits)?|digits)(?: of [a-z ]{1,20})?(?: are)?|下4桁|末尾|尾号", r"\d{4}"
        ),
    ),
    (DetailKind.CARD, _labelled(r"(?:ending|ends)(?: in| with)?|endet auf|endziffern", r"(?!19|20)\d{4}")),
    (
        DetailKind.CARD,
        _labelled(r"(?:card|visa|amex|account)[a-z ,(]{0,20}end(?:ing|s)(?: in| with)?", r"\d{4,5}"),
    ),
    (DetailKind.CARD, re.compile(r"(?<!\d)(\d{4}(?:[ -]?[*•xX\d]{2}[*•xX]{2}){2}[ -]?\d{4})(?!\d)")),
    (DetailKind.CARD, _labelled(r"card|visa|mastercard|amex", r"(?!19|20)\d{4}")),
    (
        DetailKind.CARD,
        _labelled(r"(?:cart[aeã]o?|tarjeta|(?:kredit)?kaa?rt|карт)[^\d\n.,]{0,24}", r"(?!19|20)\d{4}"),
    ),
    (DetailKind.CARD, _labelled(r"cv[vc]2?|csc|security", r"\d{3,4}")),
    (
        DetailKind.CARD,
        _labelled(r"exp(?:ir[a-z]{1,5})?(?: on)?|valid (?:thru|until)", r"[01]?\d ?/ ?(?:20)?\d\d(?!/)"),
    ),
    (DetailKind.ACCOUNT, _labelled(r"sort|bsb", r"\d\d[ -]?\d\d[ -]?\d\d|\d{3}[ -]\d{3}")),
    (DetailKind.ADDRESS, _labelled(r"zip|postal|postcode|plz|cep|〒", r"\d{3,6}(?:[ -]\d{2,4})?")),
    (DetailKind.ID, _labelled(r"user ?name|login", r"(?=[a-z]{0,30}[\d_])[a-z][\w.]{2,30}\w")),
    (
        DetailKind.ID,
        _labelled(
            r"plates?|reg(?:istration|o)?|kennzeichen|immatriculation|matr[ií]cula|kenteken|targa",
            r"(?!(?:19|20)\d\d\b)(?=[a-z -]{0,7}\d)(?:(?-i:[A-Z\d]{1,7}(?:[ -][A-Z\d]{1,4}){1,3})"
            r"|(?=\d{0,7}[a-z])[a-z\d]{5,8}|[a-z]{2}\d\d [a-z]{3}"
            r"|(?!for|of|in|on|at|by|to)[a-z]{2,3}[ -]\d{3,4})",
        ),
    ),
    (DetailKind.ID, _labelled(r"pin|otp|passcode|ssn", r"\d{4,8}")),
    (
        DetailKind.ID,
        _labelled(r"passwor[dt]|mot de passe|contraseña", r"(?=[^\s(]{0,30}\d)[^\s\"'`,()]{5,40}\w"),
    ),
    (
        DetailKind.ID,
        _labelled(
            r"(?:passport|licen[cs]e|account|customer|member(?:ship)?|policy|patient|order|booking|plate|id"
            r"|kunden|bestell(?:ung)?|cliente?|commande|pedido|ordine|заказа?)"
            r"(?:_?(?:number|nummer|no|nr|id))?",
            r"(?!20\d\d\b)(?:[A-Z]{1,4}-?\d{3,12}[A-Z\d]{0,8}|\d{5})",
        ),
    ),
]
# The British, French and Italian, German, Dutch, Indian and Californian forms.
_PLATE = re.compile(
    rf"{_START}(?<!-)(?:[A-Z]{{2}}\d\d ?(?!USD|EUR|GBP)[A-Z]{{3}}|[A-Z]{{2}}[ -]?\d{{3}}[ -]?[A-Z]{{2}}"
    r"|[A-ZÄÖÜ]{1,3}-[A-Z]{1,2} (?!20[0-4]\d)\d{2,4}[EH]?"
    r"|\d\d?-[A-Z]{3}-\d|[A-Z]{2}[ -]?\d\d[ -]?[A-Z]{1,3}[ -]?\d{4}|\d[A-Z]{3}\d{3})"
    rf"{_END}"
)


def built_in_spans(text: str) -> Iterator[Span]:
    """Find the details in a text that `PLAIN` has translated. The surest come first; they may overlap."""
    if "@" in text or "dot" in text or "at]" in text or "at)" in text:
        yield from ((*match.span(), DetailKind.EMAIL) for match in _EMAIL.finditer(text))
    if "@" in text or "/" in text:
        yield from (
            (*m.span(m.lastindex or 0), DetailKind.ID) for m in _HANDLE.finditer(_FENCED.sub(blank, text))
        )
    if not re.search(r"\d", text):
        return
    yield from _ibans(text)
    yield from ((*match.span(match.lastindex or 0), DetailKind.BIRTH) for match in _BIRTH.finditer(text))
    text = without_quantities(text)
    prose = _FENCED.sub(blank, text)
    for match in _DIGITS.finditer(text):
        if kind := _kind_of(match, is_code=prose[match.start()] == "~"):
            yield *match.span(), kind
    for kind, pattern in _LABELLED:
        yield from ((*match.span(1), kind) for match in pattern.finditer(text))
    yield from ((*match.span(), DetailKind.ID) for match in _PLATE.finditer(prose))
    for match in _LETTERS_AND_DIGITS.finditer(prose):
        digits = sum(map(str.isdecimal, match[0]))
        if re.search("[A-Z]", match[0]) and (digits >= 5 or (digits == 4 and len(match[0]) >= 8)):
            yield *match.span(), DetailKind.ID


def without_quantities(text: str) -> str:
    """Blank prices, dates, times and the like, which are nobody's details."""
    return _QUANTITY.sub(blank, text)


def blank(match: re.Match[str]) -> str:
    return "~" * len(match[0])


def _kind_of(match: re.Match[str], *, is_code: bool) -> DetailKind | None:
    """Say what kind of detail a number is. Any long one is somebody's, unless it reads as a quantity."""
    written, digits = match[0], "".join(str(int(each)) for each in match[0] if each.isdecimal())
    is_bare = written.isdecimal()
    if len(digits) < (6 if is_bare else 7):
        return None
    import phonenumbers
    from stdnum import isbn, luhn
    from stdnum.us import ssn

    label = match.string[max(match.start() - 40, 0) : match.start()]
    is_international = written[0] == "+" and written.count(".") != 1
    if _PHONE_WORDS.search(label) or (
        is_international and phonenumbers.is_possible_number_string(written, "ZZ")
    ):
        return DetailKind.PHONE
    if _ORDINARY_NUMBER.fullmatch(written) or (digits.startswith("97") and isbn.is_valid(digits)):
        return None
    # Groups of four need no right check digit, since people mistype.
    if (12 <= len(digits) <= 19 and luhn.is_valid(digits)) or re.fullmatch(r"(?:\d{4}\D){3}\d{4}", written):
        return DetailKind.CARD
    if _ACCOUNT_WORDS.search(label):
        return DetailKind.ACCOUNT
    if "-" in written and ssn.is_valid(written):
        return DetailKind.ID
    # In code, a long number with nothing else to go by is a constant, a time or a row of data.
    if is_code and not re.search(r"[+(-]|^0\d", written):
        return None
    # Without its country, a number can only be tried as a North American one.
    is_phone = (
        not is_bare or digits[0] == "0" or phonenumbers.is_valid_number(phonenumbers.parse(digits[:17], "US"))
    )
    return DetailKind.PHONE if is_phone else DetailKind.ID


def _ibans(text: str) -> Iterator[Span]:
    place = 0
    while match := _IBAN.search(text, place):
        from stdnum import iban

        # The pattern also takes in any short words that follow.
        starts = [match[0][: group.end()] for group in re.finditer(r"[^ -]+", match[0])][::-1]
        mistyped = (start for start in starts if re.fullmatch(r"[A-Z]{2}\d\d[ -]?\w{4}[\d -]{9,}", start))
        found = next(filter(iban.is_valid, starts), None) or next(mistyped, "")
        if found:
            yield match.start(), match.start() + len(found), DetailKind.ACCOUNT
        place = match.start() + (len(found) or 4)
