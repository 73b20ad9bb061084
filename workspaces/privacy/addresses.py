"""Finds street addresses: a part that can be nothing else, and whatever around it may belong to it."""

import re
from collections.abc import Iterator

import regex

from workspaces.privacy.formats import without_quantities
from workspaces.privacy.names import Name
from workspaces.privacy.vocabulary import WORD, SplitText, facts_of

_STREETS = "street|st|road|rd|avenue|ave|lane|ln|boulevard|blvd|terrace|crescent|highway|hwy|parkway|str"
# Streets only if they have a capital.
_WORDS_TOO = (
    "Drive|Dr|Way|Close|Court|Ct|Place|Pl|Square|Sq|Gardens|Grove|Hill|Park|Row|Walk|Circle|Trail|Mews"
    "|Loop|Plaza|Parade|Quay|Wharf|Alley|Crossing|Heights|Ridge|Rise|Green|Acre|Pike"
)
_LEADING = (
    "rue|avenue|av|avda|avenida|boulevard|bd|chemin|allée|impasse|quai|calle|carrer|paseo|plaza|rua|praça|viale"
    "|travessa|rodovia|camino|vicolo|aleja|plac"
    "|piazza|corso|ul|ulica|улица|ул|вул|проспект|пр|οδός|jalan|شارع|[בל]?רחוב"
)
_ENDINGS = (
    "stra(?:ß|ss)e|str|weg|platz|gasse|allee|damm|ufer|straat|laan|plein|gracht|gatan|vägen|gade|vej|veien|vegen"
    "|gata|katu|tie|kuja|[ ](?:utca|út|u|tér|sokak|caddesi|ulica|cesta|tie)"
)
_UNITS = "apto?|apartment|suite|ste|flat|p[.]?[ ]?o[.]?[ ]box|postfach|psc|кв"
_SHIPS = "USS|USNS|USNV|USCGC"
_LABELS = "street|address|adresse|anschrift|dirección|endereço|indirizzo"
_NUMBER = r"\d{1,6}[A-Za-z]?\b"
_WORD = rf"{WORD}(?:['-]{WORD})?\.?"
_ORDINAL = r"\d{1,3}(?:st|nd|rd|th)"
_STREET_WORD = rf"(?:\p{{Lu}}{_WORD}|{_ORDINAL})"
_CORNER = r"(?:corner|intersection|junction)[ ]of"
_AND = r"\.?[ ](?:and|&)[ ]"
_SURE = regex.compile(
    rf"""(?<![\w.,])(?:
    {_NUMBER},?\ (?P<words>(?:(?:{_WORD}|{_ORDINAL})\ ){{1,3}}?)(?i:{_STREETS})\b
    | {_NUMBER},?\ (?:\p{{Lu}}{_WORD}\ ){{1,3}}(?:{_WORDS_TOO})\b
    | (?:{_STREET_WORD}\ ){{1,2}}(?:Street|Road|Avenue|Lane|Boulevard|Straße|Platz|Weg|Allee)\b
    | (?i:(?:the\ )?{_CORNER})\ {_STREET_WORD}(?:\ {_STREET_WORD}){{0,2}}(?={_AND}[\p{{Lu}}\d])
    | (?:Unit|Plot|Block|House)\ {_NUMBER}(?=,\ (?:\d+\ \p{{Lu}}|(?:Sector|Block|Phase)\ ))
    | (?:{_SHIPS})(?:\ {_WORD}){{1,2}}(?=,?\s{{1,3}}(?i:[adf]po)\ )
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
# Any country's address, by its layout: a street with a house number, and then a town with a postcode.
_BREAK = r"(?:\.?,{0,2}[ ]?\n[ >]{0,4}|\.?[ ]?,{1,2}[ ])"
_PLACE = r"\p{Lu}\p{L}*+(?:(?:[ '-]|(?<!\p{L}{5})\.[ ]|[ ](?:d[aeio]s?|del|la|am)[ ])\p{Lu}\p{L}*+){0,3}"
_HOUSE = rf"{_NUMBER}(?:[/-]{_NUMBER}){{0,2}}"
_CODE = (
    r"(?:\p{Lu}{1,2}[ -])?(?!(?:19|20)\d\d\b)"
    r"(?:\d{4}[ ]?[A-Z]{2}|\d{2,5}-\d{3}|\d{3}[ ]\d\d|\d{4,8}|[A-Z]{1,2}\d[A-Z\d]?[ ]?\d[A-Z][A-Z\d])"
    r"(?![\w%]|[.,]\d)"
)
# With no town after it, a short or a round number is more often an amount.
_LAST_CODE = rf"(?:{_BREAK}|(?<=[A-Z]{{2}})[ ]|[ -](?!\d{{4}}\b))(?!\d+000\b){_CODE}"
_LAID_OUT = regex.compile(
    rf"""(?<![\w.,\#])(?:
    {_PLACE},?[ ]{_HOUSE}(?:[ ]{_PLACE}[ ]{_NUMBER})?(?:{_BREAK}{_PLACE}){{0,2}}
        {_BREAK}{_CODE}(?=,?[ ](?:d\w\w?[ ])?\p{{Lu}})
    | {_PLACE},?[ ]{_HOUSE}(?:{_BREAK}{_PLACE}){{1,2}}{_LAST_CODE}
    | {_HOUSE}(?:[ ]|{_BREAK}){_PLACE}(?:{_BREAK}{_PLACE}){{1,3}}{_LAST_CODE}
    )""",
    regex.VERBOSE | regex.V1,
)
_ADDRESS_WORD = re.compile(
    rf"{_STREETS}|{_LEADING}|{_UNITS}|{_WORDS_TOO}|box|unit|floor|de|del|la|do|da", re.I
)
# Small words inside the name of a place: "Newcastle upon Tyne", "Frankfurt am Main", "near City Mall".
_LINK = regex.compile(
    r"(?:-\p{Ll}{2,5}| (?:upon|under|on|of|am|an|der|im|sur|les?|du|des|di|dos|das|nad|aan|den))"
    r"{1,2}[ -](?P<name>\p{Lu}\p{L}+)|,? (?:near|opposite|behind) (?P<name>\p{Lu}\p{L}+)"
)
_POSTCODE = re.compile(r"(?:,? [a-z]{3,20}){0,2},? [a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}\b")
_OTHER_STREET = regex.compile(rf"{_AND}(?:\d\w{{0,5}}|\p{{Lu}}{WORD}|(?i:{_LEADING})\b)", regex.V1)
_CORNER_BEFORE = regex.compile(
    rf"(?i:(?:the )?{_CORNER}) (?:[\p{{Lu}}\d]\S{{0,20}} ){{0,4}}(?:(?:and|&) )?$", regex.V1
)
_SPOKEN_OF = re.compile(
    r"(?:\b(?:at|live[sd]?|moved|located|corner|deliver\w*|ship\w*|wohne)\b|dress|direcci)[^.!?]{0,40}$"
    r"|\b(?:(?:sen[dt]|return|mail|post|bring|forward)\w*(?: \w+){0,3} to|outside|opposite|billing:) $",
    re.I,
)
_COUNTED = r" (?:time|minute|hour|day|week|month|year)s?\b"
_NUMBER_AFTER = re.compile(rf"(?:\.?,? (?:N[or]\.|N[º°]) ?|[º°] |\.?,? ){_NUMBER}(?![.,:%]\d|%|{_COUNTED})")
_NUMBER_BEFORE = re.compile(r"(?<![\w.,])\d{1,6} (?:[^\W\d]{1,20}\.? ){0,1}$")
_NEXT = regex.compile(
    rf"(?P<gap>\.?[ ,>\n/#'()-]{{1,12}}|\.)(?P<token>\d[\dA-Za-z]{{0,7}}\b|{WORD}(?:\d[\dA-Z]{{0,7}})?)",
    regex.V1,
)
# Before a town or a postcode, even ordinary words are a street: "7 The Green".
_LINES_BEFORE = regex.compile(
    rf"(?<![\w.,#]){_NUMBER}(?:(?<!\w{{5}}\.) \p{{Lu}}{_WORD}){{1,3}}"
    rf"(?:(?:, |,?\n)\p{{Lu}}{_WORD})?(?:, |,? ?\n[ >]{{0,4}})$",
    regex.V1,
)
# Whatever its words, this is a street if a flat's number follows it.
_STREET_BEFORE = regex.compile(
    rf"(?<![\w.,#])(?:{_HOUSE} {_PLACE}|{_PLACE} {_HOUSE})(?:\.? |{_BREAK})$",
    regex.V1,
)
_NUMBERS_BEFORE = re.compile(
    r"(?<![\w.,])(?:(?:[Uu]nit|Studio|Level|Plot|(?:H\.? ?|House )?No\.) (?:\d{1,6}[A-Za-z]?, )?)?"
    r"(?:\d{1,6}[A-Za-z]?[ /-]){0,3}$"
)
_SEGMENT = re.compile(r"[^\s,>](?:[^,\n]*[^\s,])?")
_MOST_TOKENS = 24


def addresses_in(reading: SplitText, names: list[Name]) -> Iterator[tuple[int, int]]:
    """Find street addresses line by line, so that a team's own is known however much of it is given."""
    text = without_quantities(reading.text)
    code = {word.start for word in reading.words if word.is_code}
    seeds = [match.span() for match in _SURE.finditer(text) if _names_a_street(match["words"])]
    places = [name for name in names if name.start not in code]
    seeds += [span for name in places if (span := _numbered(text, name))]
    seeds += [match.span() for match in _LAID_OUT.finditer(text) if _has_a_name(match.span(), places)]
    for start, end in [*seeds, *((name.start, name.end) for name in places)]:
        lines = _LINES_BEFORE.search(text, max(start - 70, 0), start)
        if lines and not any(
            facts_of(word.lower(), ("en",)).is_never_name for word in re.findall(r"\w+", lines[0])
        ):
            seeds.append((lines.start(), end))
    end = 0
    for start, seed_end in sorted(seeds):
        if seed_end > end:
            start, last_end = max(_start(text, start, names), end), end
            end = _end(text, seed_end, reading)
            # A corner is as good as a house number, and takes both streets to say.
            if corner := _CORNER_BEFORE.search(text, max(start - 70, 0), start):
                start = max(corner.start(), last_end)
            if re.search(_CORNER, text[start:end], re.I) and (other := _OTHER_STREET.match(text, end)):
                end = _end(text, other.end(), reading)
            yield from (match.span() for match in _SEGMENT.finditer(text, start, end))


def _names_a_street(words: str | None) -> bool:
    """Tell a street's name from words such as "2 miles down the road"."""
    last = words.split()[-1] if words else ""
    return last not in ("the", "a", "this", "that", "my", "our", "your", "of", "by", "on")


def _has_a_name(span: tuple[int, int], names: list[Name]) -> bool:
    """Say whether a name is in the span or just after it. "Room 4, Second Floor, 1200" has none."""
    return any(name.end > span[0] and name.start <= span[1] + 2 for name in names)


def _numbered(text: str, name: Name) -> tuple[int, int] | None:
    """Find a name with a number, if something more says that it is a place and not a product."""
    before = _NUMBER_BEFORE.search(text, max(name.start - 30, 0), name.start)
    after = _NUMBER_AFTER.match(text, name.end)
    start, end = before.start() if before else name.start, after.end() if after else name.end
    is_postcode = any(re.fullmatch(r",? ?\d{5} ?", each[0]) for each in (before, after) if each)
    has_town = after and re.match(r"\.?(?:, | ?\n\s*)(?:\d{4,5} )[^\W\d]", text[end : end + 20])
    is_spoken_of = _SPOKEN_OF.search(text, max(start - 60, 0), start)
    is_place = (before and after) or is_postcode or has_town or ((before or after) and is_spoken_of)
    return (start, end) if is_place else None


def _start(text: str, start: int, names: list[Name]) -> int:
    """Move the start back over a street, numbers, and the rest of a name that it lies in."""
    is_flat = re.match(_UNITS, text[start : start + 12], re.I)
    if is_flat and (street := _STREET_BEFORE.search(text, max(start - 60, 0), start)):
        start = street.start()
    for name in names:
        if name.start < start <= name.end + 1 and text[name.end : start] in ("", " "):
            start = name.start
    numbers = _NUMBERS_BEFORE.search(text, max(start - 32, 0), start)
    return numbers.start() if numbers else start


def _after_small_words(text: str, end: int) -> int:
    """Move the end past a part that opens in lower case, which would otherwise end the address."""
    link = _LINK.match(text, end)
    if link and not facts_of(link["name"].lower(), ("en",)).is_never_name:
        return link.end()
    postcode = _POSTCODE.match(text, end)
    return postcode.end() if postcode else end


def _end(text: str, end: int, reading: SplitText) -> int:
    place, last = end, text[:end].rpartition(" ")[2]
    for _ in range(_MOST_TOKENS):
        if place == end:
            place = end = _after_small_words(text, end)
        if not (match := _NEXT.match(text, place)):
            break
        gap, token, rest = match["gap"], match["token"], text[match.end() : match.end() + 40]
        is_number, is_address_word = any(map(str.isdecimal, token)), bool(_ADDRESS_WORD.fullmatch(token))
        facts = facts_of(token.lower(), reading.languages)
        is_short_form = len(last) <= 4 and not last.isdecimal()
        is_address_word |= token.isupper() and bool(re.match(r"-\d{4}", rest))
        goes_on = is_address_word or (is_number and is_short_form) or gap[1:2] == ","
        if gap[0] == "." and not goes_on and (facts.is_ordinary or not (is_short_form or "\n" in gap)):
            break
        if is_number or not facts.is_ordinary:
            if rest.startswith((":", "%")) or (reading.is_foreign and token.islower()):
                break
            end = match.end()
        elif (token.isupper() and len(token) > 1) or (gap == " " and re.fullmatch(_STREETS, token)):
            end = match.end()
        elif token[0].isupper() and not facts.is_never_name and not rest.startswith((":", "'")):
            # An ordinary word that opens a line belongs to it only if more of the address follows.
            is_on_its_line = "\n" not in text[end : match.end()] and len(token) > 1
            end = match.end() if is_on_its_line else end
        elif not is_address_word and not re.match(r",? \d{5}|\n ?\d{4}", rest):
            break
        place, last = match.end(), token
    return end
