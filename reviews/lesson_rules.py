"""Reads a lesson as rules, so that two can be compared without a model.

It knows English only. A word that it does not know stays a term, which keeps two lessons apart.
"""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from foundation.llm.similarity.words import stem
from reviews.lesson_slips import spelled
from reviews.lesson_trimmings import without_frame, without_trimmings


def _stems(words: str) -> frozenset[str]:
    return frozenset(map(stem, words.split()))


def _any(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b", re.I)


_NUMBERS = "one two three four five six seven eight nine ten".split()
_QUOTED = re.compile(r"\"[^\"\n]+\"|`[^`\n]+`|(?<!\w)'[^'\n]+'(?!\w)")
_TOKEN = re.compile(rf"{_QUOTED.pattern}|\d+(?:[.,]\d+)*|[^\s!-/:-@\[-`{{-~]+|[$%&*+<=>@#/_|~^]")
_SENTENCE_END = re.compile(r"[.!?;]+(?:\s+|$)|\n+|\s-+\s|\s*[\u2013\u2014]\s*")
_PIECE_END = re.compile(r"[,:]\s+|[()\[\]]")
_PERSON = re.compile(r"\b(?:(?:for|to|with)\s+)?(?:Mrs?|Ms|Miss|Dr)\s+\w+")
_NAME = re.compile(r"(?<=[a-z] )(?!I\b)[A-Z]\w+")
_PAST = _any(r"was|were|had|did|forgot|missed|got|said|wrote|rang|came|went|\w{2,}[^e\W]ed")
_POINTING = _any(r"this (?:one|time|customer|task|ticket|reply)|here|s?he|the customer|e g|for example")
_INSTRUCTING = _any(
    r"always|never|should|must|need|needs|do not|avoid|stop|use|also|but|too|wrong|incorrect|rude|instead"
    r"|if|when|unless|except|only|tone|spelling|misspel\w+|typos?|so|and|forgot|missing"
)
_WANTED = _any(r"forgot|forgotten|missed|missing|left out|omitted|did not|where is")
_REPHRASED = [
    (_any(pattern), plain)
    for pattern, plain in {
        r"(?:do not|never) (?:forget|omit|leave out|skip)|remember|(?:make|be) sure|ensure": "",
        r"(?:could|can|would) you|i (?:would like|want|need)(?: you)?|(?:need|needs|have|has) to": "",
        r"(?:no|not) (?:more|longer) than|at most|(?:a )?max(?:imum)?(?: of)?": "atmost",
        r"(?:under|below|within|up to|(?:less|fewer|shorter) than)(?= \d)": "atmost",
        r"(?:do not|never) (?:exceed|go over|(?:use|write) more than)": "atmost",
        r"(?:no|not) (?:less|fewer) than|at least|(?:a )?minimum(?: of)?": "atleast",
        r"instead of|rather than": "not",
        r"no more|leave out|get rid of": "never",
        r"bullet(?:ed)?[ -]?(?:points?|lists?)": "bullets",
        r"e-mail": "email",
        r"exclamation points?": "exclamation marks",
        r"(?:in|for|on|with) (?:(?:every|each|all|any|your|the) )*(?:reply|replies|answers?)$": "",
        r"brief|briefer|concise|succinct|shorter": "short",
        r"(?:(?<=never )|(?<=not )|(?<=stop ))keep(?:ing)?": "retain",
        r"begin|lead": "start",
        r"finish": "end",
        r"casual": "informal",
        r"apologize": "apologise",
        r"quote|cite|state": "mention",
    }.items()
]
_LIMIT_AFTER = re.compile(r"(\d+ \w+) (?:or (?:less|fewer)|atmost)$")
_NEGATIONS = frozenset("never not no avoid stop omit".split())
_CONDITIONS = frozenset("for when whenever if unless during while except".split())
_EMPTY = frozenset(
    """a an the always ever please you your it its is are be been do does should must to that any every each
    all just really also and of them""".split()
) | _stems(
    "use using used include give add put provide write written keep make reply replies answer response"
)
# Mentioning one of these is giving it, which is not so for a refund.
_FACTS = _stems("number name date id link source reference address time code")
_MENTION = stem("mention")


@dataclass(frozen=True)
class Rule:
    # In order: "tabs, not spaces" is not "spaces, not tabs".
    terms: tuple[str, ...]
    # When it applies, from the word that says so: "for refunds".
    situation: tuple[str, ...]
    person: str
    forbids: bool
    # "No greeting" may be a ban or a complaint.
    is_ambiguous: bool


@lru_cache(maxsize=8192)
def rules_in(text: str) -> tuple[Rule, ...]:
    """One for each sentence, without courtesies and remarks on the task at hand."""
    sentences = [pieces for sentence in _SENTENCE_END.split(_plain(text)) if (pieces := _pieces(sentence))]
    first = next((piece for pieces in sentences for piece in pieces if not _is_story(piece)), None)
    if first is not None:
        subject = set(_terms(_words(first)))
        sentences = [
            [piece for piece in pieces if piece is first or not _is_aside(piece, subject)]
            for pieces in sentences
        ]
    return tuple(_rule(pieces) for pieces in sentences if pieces)


def names_in(text: str) -> set[str]:
    return set(_NAME.findall(_PERSON.sub("", _plain(text))))


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).translate(str.maketrans("\u2018\u2019“”", "''\"\""))
    text = re.sub(r"\b(Mrs?|Ms|Dr)\.", r"\1", re.sub(r"\be\.g\.,?", "e g", text))
    text = re.sub(r"\w+(?='t\b)", lambda word: spelled(word[0]), without_frame(text))
    text = re.sub(r"\b(do|did|does|should|must|was|is|are)n'?t\b", r"\1 not", text, flags=re.I)
    return re.sub(r"(?<=\w)'s\b", "", text)


def _pieces(sentence: str) -> list[str]:
    pieces = (without_trimmings(spelled(piece)) for piece in _PIECE_END.split(sentence))
    return [piece for piece in pieces if _TOKEN.search(piece)]


def _is_story(piece: str) -> bool:
    """It tells what happened on one task, and asks for nothing."""
    is_particular = _PERSON.search(piece) or _POINTING.search(piece) or re.search(r"\d{3}", piece)
    has_subject = re.match(r"(?:Mrs?|Ms|Miss|Dr|s?he|this|the|here|e g|for example)\b", piece, re.I)
    is_told = is_particular and has_subject and _PAST.search(piece)
    is_named = re.match(r"[A-Z]\w+ (?:had|asked|complained|rang|called|wrote|noticed)\b", piece)
    return bool(is_told or is_named) and not _INSTRUCTING.search(piece)


def _is_aside(piece: str, subject: set[str]) -> bool:
    if _is_story(piece):
        return True
    # "You forgot it here."
    rest = _POINTING.sub("", _WANTED.sub("", _PERSON.sub("", piece)))
    return rest != piece and set(_terms(_words(rest))) <= subject | _stems("was were this as in like")


def _words(piece: str) -> list[str]:
    text = " ".join(_PERSON.sub("", piece).split())
    if not _QUOTED.search(text):
        text = re.sub(r"[a-z]+", lambda word: _digit(word[0]), text.casefold())
        for pattern, plain in _REPHRASED:
            text = pattern.sub(plain, text)
        text = _LIMIT_AFTER.sub(r"atmost \1", text.strip())
    return [f'"{word[1:-1]}"' if _QUOTED.match(word) else word.casefold() for word in _TOKEN.findall(text)]


def _digit(word: str) -> str:
    return str(_NUMBERS.index(word) + 1) if word in _NUMBERS else word


def _terms(words: list[str]) -> tuple[str, ...]:
    stems = ((word, stem(word) if word.isalpha() else word) for word in words)
    terms = [
        "not" if word in _NEGATIONS else term
        for word, term in stems
        if word not in _EMPTY and term not in _EMPTY
    ]
    return tuple(term for term in terms if term != _MENTION or not _FACTS.intersection(terms))


def _rule(pieces: list[str]) -> Rule:
    whole = " ".join(pieces)
    is_complaint = bool(_WANTED.search(whole)) and not _CONDITIONS.intersection(_words(whole)[:1])
    is_complaint &= not re.search(r"\b(?:if|when|always|never)\b", whole, re.I)
    if is_complaint:
        pieces = [_POINTING.sub("", re.sub(r"\bwas\b", "", _WANTED.sub("", piece))) for piece in pieces]
    words, situation = _split([_words(piece) for piece in pieces])
    terms = _terms(words)
    forbids = terms.count("not") == 1 and "not" in (terms[0], terms[-1])
    if re.match(r"you (?:\w+ed|wrote|put|gave)\b", whole, re.I) and not is_complaint:
        # "You used bullets" does not ask for them.
        terms = ("(reported)", *terms)
    person = _PERSON.search(whole)
    return Rule(
        terms=tuple(term for term in terms if term != "not") if forbids else terms,
        situation=_terms(situation),
        person=person[0].split()[-1] if person and not is_complaint else "",
        forbids=forbids,
        is_ambiguous=words[:1] == ["no"],
    )


def _split(pieces: list[list[str]]) -> tuple[list[str], list[str]]:
    """What to do, and when."""
    first, *rest = pieces
    if rest and first and first[0] in _CONDITIONS | {"in", "on", "with"}:
        return [word for piece in rest for word in piece], first
    words = [word for piece in pieces for word in piece]
    at = next((place for place, word in enumerate(words) if place and word in _CONDITIONS), len(words))
    return words[:at], words[at:]
