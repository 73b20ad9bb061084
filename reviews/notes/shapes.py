"""The checks of length and form that a point of a note may mean."""

from collections.abc import Iterator

import regex

from foundation import limits
from reviews.notes.cues import CLOSING, FORBIDDING, NEGATIVE, any_case, cue
from workspaces.memory.checked_text import Form, Unit
from workspaces.memory.checks import Check

_SMALL = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
seventeen eighteen nineteen""".split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_VALUES = (
    {word: value for value, word in enumerate(_SMALL, 1)}
    | {word: 10 * value for value, word in enumerate(_TENS, 2)}
    | dict.fromkeys("single einen einem une una".split(), 1)
    | dict.fromkeys("couple zwei deux dos due duas twee".split(), 2)
    | dict.fromkeys("drei trois tres tre três drie".split(), 3)
    | {"dozen": 12, "hundred": 100}
)
_NUMBER_WORD = rf"(?:{'|'.join(_VALUES)})\b"
_NUMBER = (
    rf"(?:\d{{1,3}},\d{{3}}|\d{{1,6}}(?!\d)|{_NUMBER_WORD}"
    rf"(?:[ -](?:(?<=hundred )and )?{_NUMBER_WORD}){{0,3}})"
)
_UNITS: dict[Unit, str] = {
    "words": r"words?|wörtern?|worte|mots|palabras|parole|palavras|woorden|słów|слов\w*|語|词",
    "characters": r"char(?:acter)?s?|zeichen|caractères|caracteres|caratteri|tekens|символ\w*|文字|字",
    "sentences": r"sentences?|satz|sätzen?|phrases?|fras(?:es?|i)|oraci\w+|zin(?:nen)?|предложени\w+|文|句",
    "paragraphs": r"para(?:graph)?e?s?|absatz|absätzen?|párrafos?|段落",
    "lines": r"lines?|liner|zeilen?|lignes?|líneas?|行",
}
_UNIT = rf"(?P<unit>{'|'.join(_UNITS.values())})(?![a-z])"
_AMOUNT = rf"(?<![a-z\d.,])(?:(?P<low>{_NUMBER}) ?(?:(?<!ty)-|\u2013|to|or|and) ?)?(?P<number>{_NUMBER})"
_LENGTHS = [
    any_case(pattern)
    for pattern in (
        rf"{_AMOUNT}[ -]?(?:(?:of|short|full|plain|brief|complete|clear|tight|concise"
        rf"|single),? ){{0,2}}{_UNIT}",
        rf"\b{_UNIT} (?:limit|count|cap|max\w*|budget)\b[^\d.]{{0,25}}?{_AMOUNT}",
        rf"\b(?:to|in|than|just|only) (?P<number>a) {_UNIT}",
        r"\b(?:under|below|limit is|max(?:imum)?(?: is)?|at most|down to) (?P<number>\d{2,3})(?![\d%]| ?\w)",
        rf"\b(?:limit|max(?:imum)?) is (?P<number>{_NUMBER_WORD})(?! \w)|\b(?P<number>{_NUMBER}) is "
        r"(?:the |our )?(?:max|limit|plenty|enough)",
        r"\b(?P<number>\d{2,3}) (?:max|tops|at most)\b",
    )
]
_AT_LEAST = cue(
    r"at least|min(?:imum)?|no (?:fewer|less|shorter)|or more|too short|mindestens|au moins|al menos"
)
_AT_MOST = cue(
    r"under|below|max\w*|most|more than|less|fewer|limit|cap\w*|within|tops|exceed|over|up to|only"
)
_ROUGHLY = regex.compile(r"(?i)(?:about|around|roughly|approx\w*\.?|~) ?$")
# A limit on each part, or an order about some of the sentences, is no limit on the whole.
_OF_A_PART = cue(
    r"(?:per|each|every) (?:sentence|bullet|line|paragraph|item|point|step)|words each|subject"
    r"|titles?|headlines?"
    r"|(?:sentences|bullets|paragraphs|lines) (?:to|under|below|should|must|short|of|over|longer)"
    r"|(?:no|any) sentence|(?:intro\w*|greeting|opening|apology|conclusion|sign-off) (?:to|under|should|must)"
)
_SOME = regex.compile(
    r"(?i)\b(?:first|last|final|add|remove|delete|drop|cut|those|these|(?:end|start|open) with)"
    r" (?:a |the )?$"
)

_FORMS: dict[Form, regex.Pattern[str]] = {
    "lists": cue(
        r"(?<!(?:numbered|bullet|bulleted) )lists?|prose|listas?|listen"
        r"|(?:bullet|number)[\w ]{0,20},? n?or (?:bullet|number)\w*"
    ),
    "numbered": cue(r"numbered|numbering|number (?:the|your|each)|nummerier\w+|numérot\w+|numerad\w+"),
    "bullets": cue(r"bullet\w*|dot points|aufzählung\w*|stichpunkt\w*|puces|viñetas"),
    "headings": cue(r"(?:sub-?)?head(?:ing|er)s?|section titles|überschrift\w*|titres|encabezados"),
    "bold": cue(r"bold\w*|asterisks|fett\w*|gras|negritas?|grassetto"),
    "emoji": regex.compile(r"(?i)[eé]moji|smiley|emoticon|эмодзи|絵文字|表情"),
    "exclamations": regex.compile(
        r"(?i)exclam|ausrufe|esclamativ|uitroep|восклица|感嘆符|感叹号|(?:no|the) !"
    ),
    "links": cue(r"(?:hyper)?links?|urls?|web address(?:es)?|liens?|enlaces?"),
    "tables": cue(r"tables?|tabellen?|tableaux?|tablas?"),
    "code": cue(r"code ?(?:block|fence)s?|fenced|backticks"),
    "questions": cue(
        r"question marks?|rhetorical|(?:ask\w*|no|with|on|avoid)(?: (?!the\b|their\b)[\w'-]+){0,3} questions?"
        r"|(?:don't|never) ask (?:\w+ ){1,2}anything"
    ),
}
_MARKDOWN = Check(kind="pattern", pattern=r"\*\*\S|^ {0,3}(?:#{1,6} |[-*] |```)", present=False)
_SIGNS = {
    r"(?:em|en|long)[ -]?dash(?:es)?|dashes": "—",
    r"semi-?colons?": ";",
    r"ellips[ie]s": "...",
    r"parenthes[ie]s|parentheticals?|brackets": "(",
    r"ampersands?": "&",
    r"percent(?:age)? signs?": "%",
}
_PATTERNS = {
    r"placeholders?|square brackets|template (?:text|fields?)": r"\[[^\]\n]{1,40}\](?!\()",
    r"contractions?": r"\b(?:\w+(?:n['\u2019]t|['\u2019](?:re|ve|ll|m|d))|(?:it|that|there|let)['\u2019]s)\b",
    r"all.caps|capital letters|block capitals|upper.?case|shout\w*": r"(?-i:\b[A-Z]{5,}\b)",
    r"hash.?tags?": r"(?<!\S)#[a-z]",
    r"percentages?": r"\d ?(?:%|per ?cent)",
    r"(?<!(?:phone|order|card|account|reference|ticket) )numbers|digits|figures|numerals|statistics": r"\b\d",
    r"subject lines?": r"^\W{0,3}subject:",
    r"citations?": r"\[\d+\]|\bet al\b",
    r"latex|math notation": r"\$[^$\n]{1,80}\$|\\[a-z]{2,20}\{",
}
_SOME_ALLOWED = cue(
    r"(?:one|two|three|\d+|single|so many|too many|fewer) (?:exclam|emoji|link|question)\w*"
    r"|wrong|broken|dead|made.up|invented|outdated"
)
_FORBIDS = cue(rf"(?:{FORBIDDING}|avoid|stop)(?! forget| leave| omit| skip)")


def lengths_in(bare: str) -> Iterator[Check]:
    """Yield the limits that a point may set, the likeliest first."""
    if _OF_A_PART.search(bare):
        return
    found = [each for pattern in _LENGTHS for each in pattern.finditer(bare)][:8]
    # "This is 90 words, keep it under 60" has its limit where the word for a limit is.
    found.sort(key=lambda each: not _AT_MOST.search(bare[max(each.start() - 15, 0) : each.end() + 10]))
    for each in found:
        if not (unit := _unit_of(each.groupdict().get("unit") or bare)):
            continue
        number, low = _value(each["number"]), _value(each.groupdict().get("low") or "0")
        lead = bare[: each.start()]
        if not 0 < number <= limits.OUTPUT // 2 or _SOME.search(lead):
            continue
        slack = number // 5 if _ROUGHLY.search(lead) else 0
        if 0 < low < number:
            yield Check(kind="length", unit=unit, least=low if low > 1 else None, most=number)
        elif cue("exactly|precisely").search(bare):
            yield Check(kind="length", unit=unit, least=number, most=number)
        if not _AT_LEAST.search(bare) or _AT_MOST.search(bare):
            yield Check(kind="length", unit=unit, most=number + slack)
        if _AT_LEAST.search(bare) or not _AT_MOST.search(bare):
            yield Check(kind="length", unit=unit, least=number - slack)


def _unit_of(words: str) -> Unit | None:
    named = (unit for unit, names in _UNITS.items() if cue(names).search(words))
    return next(named, "words" if cue("long|wordy|length|shorter").search(words) else None)


def _value(number: str) -> int:
    if number[0].isdigit():
        return int(number.replace(",", ""))
    total = 0
    for word in regex.findall(r"\w+", number.casefold()):
        total = (total or 1) * 100 if word == "hundred" else total + _VALUES.get(word, word == "a")
    return total


def forms_in(bare: str, *, english: bool) -> Iterator[Check]:
    """Yield the forms and signs that a point may forbid or ask for, the likeliest first."""
    if _SOME_ALLOWED.search(bare) and not cue("no|never|at all|any").search(bare):
        return
    may_forbid = not english or bool(NEGATIVE.search(bare) or cue(r"prose|sounds?|looks?|spell").search(bare))
    is_asked_for = cue("add|include|put|move|different|another").search(bare)
    named: list[tuple[int, Form]] = [
        (found.start(), form) for form, words in _FORMS.items() if (found := words.search(bare))
    ]
    for place, form in sorted(named, key=lambda each: (each[0], each[1] != "lists")):
        if form == "questions" and CLOSING.search(bare):
            yield Check(kind="pattern", pattern=r"\?\W{0,9}\Z", present=not may_forbid)
        if may_forbid or (form in ("emoji", "exclamations", "bold", "headings") and not is_asked_for):
            yield Check(kind="form", form=form, present=False)
        if not _FORBIDS.search(regex.split(r"[,.;]", bare[:place])[-1]):
            yield Check(kind="form", form=form)
    if may_forbid:
        for words, pattern in _PATTERNS.items():
            if cue(words).search(bare):
                yield Check(kind="pattern", pattern=pattern, present=False)
        spelled = regex.sub(r"\( ?\)", "brackets", bare)
        yield from (
            Check(kind="never", phrases=(sign,))
            for words, sign in _SIGNS.items()
            if cue(words).search(spelled)
        )
        if cue("markdown|plain text|formatting").search(bare):
            yield _MARKDOWN
