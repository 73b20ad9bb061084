"""Splits a text into words, each with what its place says about it."""

import re
from dataclasses import dataclass

import regex

from workspaces.privacy.vocabulary import Facts, facts_of, has_dictionary, languages_of

# Written without spaces, or with endings joined to a name. `scripts.py` reads those.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
WORD = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]+"
_WORD = regex.compile(WORD, regex.V1)
_OPENING = re.compile(r"[.!?:\n|>\"“„«(\[*#•¿¡—…]|(?:^|\s)-\s")
_CODE = re.compile(
    r"""
    ^\ {0,3}```(?!(?:te?xt|md|markdown|csv|email)\b)\w(?s:.*?)(?:^\ {0,3}```|\Z)
    | ^\ {0,3}```.* | `[^`\n]{1,200}` | \b(?:https?://|www\.)\S+ | </?[a-z][^<>\n]{0,200}>
    # A diff's hunk.
    | ^@@\ -\d.*(?:\n[-+\ ].*)*
    # A line of code outside a fence.
    | ^[ \t]*+(?:
        (?:def|class|import|from\ \S+\ import|return|const|let|var|func|fn|elif|except|raise)\ .*
        | (?:SELECT|FROM|WHERE|\$)\ .*
        | [\w.\[\]]{1,80}\ ?[-+:]?=.* | [\w.]{1,80}\(.* | .*(?:[{}]|\);|\):)[ \t]*$
    )
    # Such as snake_case, a.path/name, call() and --option.
    | (?<![\w.])\w{1,60}(?:(?:_|\.(?=[a-z])|::)\w{1,60}){1,9}
    | \b\w{1,60}\((?!s\)) | (?<!\S)(?:--?|~?/)[a-z][\w/.-]*
    """,
    re.VERBOSE | re.MULTILINE,
)


@dataclass(frozen=True, slots=True)
class Word:
    start: int
    end: int
    text: str
    lower: str
    # What stands between the word before and this one.
    gap: str
    facts: Facts
    opens_sentence: bool
    is_code: bool

    @property
    def is_capitalised(self) -> bool:
        return self.text[0].isupper()

    @property
    def is_caseless(self) -> bool:
        return self.lower == self.text.upper()


@dataclass(frozen=True)
class Reading:
    text: str
    words: list[Word]
    languages: tuple[str, ...]
    # Few of its words are in any dictionary that we have, so being in none says nothing.
    is_foreign: bool


def read(texts: list[str]) -> list[Reading]:
    """Texts that belong together are taken to be in one language."""
    found = [list(_WORD.finditer(text)) for text in texts]
    codes = [_CODE.sub(lambda match: "\0" * len(match[0]), text) for text in texts]
    # A name may be a function word of some language.
    prose = {
        match[0].lower()
        for some, code in zip(found, codes, strict=True)
        for match in some
        if code[match.start()] != "\0" and not match[0].istitle()
    }
    languages = languages_of(prose) if prose else ("en",)
    readings = []
    for text, matches, code in zip(texts, found, codes, strict=True):
        words: list[Word] = []
        end = 0
        for match in matches:
            start, lower = match.start(), match[0].lower()
            gap, end = text[end:start], match.end()
            # Of "didn't", "we've" and "3rd", the pieces are no words.
            is_piece = text.startswith("'t", end) or (
                match[0].islower() and gap[-1:] in "'0123456789" and words
            )
            facts = facts_of("i" if is_piece and gap[-2:] != " '" else lower, languages)
            opens = not words or bool(_OPENING.search(gap))
            words.append(Word(start, end, match[0], lower, gap, facts, opens, code[start] == "\0"))
        small = [word for word in words if not word.is_capitalised and not word.is_code]
        unknown = sum(not word.facts.is_ordinary for word in small)
        is_foreign = (unknown > 5 and 2 * unknown > len(small)) or not has_dictionary(languages[-1])
        readings.append(Reading(text, words, languages, is_foreign))
    return readings
