"""Finds names. A list of names would miss many, so a word with a capital stays only if it is ordinary."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import IntEnum

from workspaces.privacy.vocabulary import SplitText, Word, facts_of, known_names

_TITLES = frozenset(
    """mr mrs ms miss mx dr prof herr herrn frau monsieur madame mme mlle señor señora sr sra srta signor
    signora sig dhr mevrouw meneer pan pani господин госпожа السيد السيدة الأستاذ מר גברת श्री श्रीमती آقای
    خانم""".split()
)
_GREETINGS = frozenset(
    """dear hi hello hey thanks regards cheers sincerely hallo liebe lieber grüße bonjour cher chère hola
    estimado estimada ciao gentile olá beste hej cordialement saludos saluti groeten obrigado obrigada
    pozdrawiam merhaba привет привіт مرحبا عزيزي عزيزتي شكرا تحياتي שלום היי תודה בברכה नमस्ते प्रिय
    धन्यवाद""".split()
)
# Family names too, but before a comma and a name they are nearly always said to that person.
_REMARKS = frozenset("best good love fine right well still".split())
_INTRODUCTION = re.compile(
    r"(?:names?(?: is|'s| ist)?[\"']? ?[:=?]|name(?: is|'s| ist)|named|heiße|m'appelle|llamo|chiamo|nome é"
    r"|naam is|nom ?:|nombre(?: es|:)|зовут|اسمي|שמי|मेरा नाम|اسم من)[ \"'*]{1,4}$",
    re.IGNORECASE,
)
_MENTION = re.compile(
    r"\b(?:i am|i'm|im|this is|it's|called|customer|client|ich bin|je suis|soy|أنا|אני|मैं) $|@$", re.IGNORECASE
)
_RELATION = re.compile(
    r"\b(?:my|our|your|his|her|their) (?:\w+[ -])?(?:wife|husband|partner|spouse|fiancée?|(?:girl|boy)?friend"
    r"|(?:grand|step)?(?:son|daughter|child|mother|father)|m[ou]m|dad|brother|sister|aunt|uncle|niece|nephew"
    r"|cousin|colleague|boss|manager|assistant|neighbou?r|landlord|tenant|carer)(?:-in-law)?(?:,? | \()$",
    re.IGNORECASE,
)
# After "my wife will" or "can my son bill", these show that the word is a verb.
_OBJECT = re.compile(r" (?:me|you|him|her|it|us|them|the|an?|my|your|our|this|that)\b")
_SUBJECT = re.compile(r"'s\b| (?:is|was|has|had|and|who)\b")
_HOME = re.compile(
    r"\b(?:(?:li(?:ves?|ved|ving)|resid\w+|based|born|grew up|staying|house|home|flat) (?:in|near|outside)"
    r"|(?:moved|moving|relocat\w+) (?:house )?(?:to|from)|(?:i am|i'm|we are|we're|comes?) from"
    r"|(?:town|city|village)(?: of| is|\"?:)) \"?$",
    re.IGNORECASE,
)
_PARTICLES = frozenset(
    "van von der den de del della di da dos du la le el al bin ben ibn ten ter zu عبد بن أبو בן".split()
)
_ARTICLES = re.compile(r"d(?:e[rnms]|ie|as)|(?:k?ein|mein|ihr|unser|dies)(?:e[rnms]?)?|im|am|zu[rm]|vom|pro")
_AS_A_PERSON = re.compile(
    r"'s\b| (?:is|was|has|had|said|says|wrote|asked|called|wants|will|and [A-Z])|,? *$", re.M
)
_LONGEST_ACRONYM = 4


class Odds(IntEnum):
    NONE = 0
    # A name, but perhaps of a place or a product.
    NAME = 1
    PERSON = 2


@dataclass(frozen=True)
class Name:
    start: int
    end: int
    # Those that make it a name, as they are written.
    words: tuple[str, ...]
    is_person: bool


def names_in(readings: list[SplitText]) -> list[list[Name]]:
    """Find each text's names. A person who is recognised in one place is found in the others too."""
    odds = [[_odds(reading, at) for at in range(len(reading.words))] for reading in readings]
    found = [list(_names(*pair)) for pair in zip(readings, odds, strict=True)]
    people = {word.lower() for some in found for name in some if name.is_person for word in name.words}
    if not people:
        return found
    return [
        list(
            _names(
                reading,
                [Odds.PERSON if _repeats(w, people) else o for w, o in zip(reading.words, some, strict=True)],
            )
        )
        for reading, some in zip(readings, odds, strict=True)
    ]


def _repeats(word: Word, people: Collection[str]) -> bool:
    if word.lower not in people or len(word.text) < 2 or word.lower in _PARTICLES:
        return False
    if word.facts.is_function_word:
        return word.text.istitle() and not word.opens_sentence
    return word.is_capitalised or word.is_caseless or not word.facts.is_ordinary


def _odds(reading: SplitText, at: int) -> Odds:
    word = reading.words[at]
    facts, before = word.facts, reading.words[at - 1] if at else None
    is_plain = facts.is_ordinary and not facts.is_listed
    if (is_plain and not word.is_capitalised and not word.is_caseless) or len(word.text) < 2:
        return Odds.NONE
    if word.lower in _TITLES or word.lower in _GREETINGS:
        return Odds.NONE
    if _is_introduced(reading, word, before) or _is_relative(reading, word) or _is_inverted(reading, at):
        return Odds.PERSON
    if facts.is_never_name or facts.is_function_word or facts.is_product:
        return Odds.NONE
    if _is_home(reading, word):
        return Odds.NAME
    if word.is_code:
        is_alone = not re.search(r"[\w.]", word.gap[-1:]) and not reading.text.startswith(
            ("(", ".", "_"), word.end
        )
        is_name = facts.is_plainly_name or (facts.is_given_name and not facts.is_ordinary)
        # Two words with capitals and a space between are no identifier.
        is_name |= bool(before and before.text.istitle() and word.gap == " " and not facts.is_ordinary)
        return Odds.PERSON if is_name and is_alone and word.text.istitle() else Odds.NONE
    if word.is_caseless:
        is_name = facts.is_plainly_name or not facts.is_ordinary or _is_pair(reading, at)
        return Odds.PERSON if (facts.is_listed and is_name) or word.text == "عبد" else Odds.NONE
    return _odds_with_capital(reading, at) if word.is_capitalised else _odds_in_lower_case(reading, at)


def _is_introduced(reading: SplitText, word: Word, before: Word | None) -> bool:
    facts, start = word.facts, max(word.start - 24, 0)
    if before is None or (
        word.is_code and (not word.text.istitle() or (not facts.is_listed and facts.is_ordinary))
    ):
        return False
    may_be = facts.is_listed or not facts.is_ordinary or (facts.may_be_given_name and word.is_capitalised)
    is_titled = before.lower in _TITLES and word.gap in (" ", ". ", ".")
    if is_titled or _INTRODUCTION.search(reading.text, start, word.start):
        if facts.is_function_word:
            return may_be and word.is_capitalised
        # "Name: Quarterly report" is no person's.
        return may_be or word.is_caseless or (word.is_capitalised and not re.search("[:=]", word.gap))
    if before.lower in _GREETINGS and word.gap == " ":
        return may_be and (word.is_capitalised or not facts.is_function_word)
    is_signed = before.lower in _GREETINGS and not word.gap.strip(",،!- \n")
    if is_signed or _MENTION.search(reading.text, start, word.start):
        is_alone = is_signed and word.is_capitalised and reading.text[word.end : word.end + 1] in "\n"
        is_small = not word.is_capitalised and not _is_caseless_given_name(word)
        is_word = (facts.is_function_word and not is_alone) or (facts.is_ordinary and is_small)
        return may_be and not is_word and not word.is_code and not _is_acronym(word)
    return False


def _is_relative(reading: SplitText, word: Word) -> bool:
    """Say whether it names a relative, as in "my wife sue", where only its place tells it from a word."""
    facts, text = word.facts, reading.text
    if word.is_code or not _RELATION.search(text, max(word.start - 48, 0), word.start):
        return False
    if word.text.istitle():
        return facts.may_be_given_name or not (facts.is_function_word or facts.is_never_name)
    if facts.is_function_word:
        return facts.is_given_name and bool(_SUBJECT.match(text, word.end))
    return facts.is_given_name and not _OBJECT.match(text, word.end)


def _is_inverted(reading: SplitText, at: int) -> bool:
    """Say whether it is either half of "Young, Mark", as lists and forms write a name."""
    for first in range(max(at - 1, 0), min(at + 1, len(reading.words) - 1)):
        family, given = reading.words[first : first + 2]
        if given.gap != ", " or not (family.is_capitalised and given.is_capitalised) or family.is_code:
            continue
        is_family = family.facts.is_listed or not family.facts.is_ordinary
        is_greeting = family.lower in _GREETINGS | _REMARKS or family.facts.is_never_name
        # In "Still, Bill the customer", a sentence goes on.
        is_given = given.facts.is_given_name and not _OBJECT.match(reading.text, given.end)
        if is_family and is_given and not is_greeting:
            return True
    return False


def _is_home(reading: SplitText, word: Word) -> bool:
    """Say whether it names a home, as in "I live in Reading" and "we moved to leeds"."""
    may_be = word.text.istitle() or not (word.facts.is_ordinary or word.is_capitalised or reading.is_foreign)
    return (
        may_be
        and not (word.is_code or word.facts.is_listed)
        and bool(_HOME.search(reading.text, max(word.start - 32, 0), word.start))
    )


def _is_caseless_given_name(word: Word) -> bool:
    """Spot a given name in Arabic, Hebrew or Hindi, where most are words too and few lists have them."""
    return word.is_caseless and word.facts.is_listed and word.lower in known_names().given


def _is_acronym(word: Word) -> bool:
    letters = word.text.removesuffix("s")
    return letters.isupper() and len(letters) <= _LONGEST_ACRONYM


def _odds_with_capital(reading: SplitText, at: int) -> Odds:
    word = reading.words[at]
    facts = word.facts
    if facts.is_plainly_name:
        return Odds.PERSON
    if _is_acronym(word):
        return Odds.PERSON if _is_pair(reading, at) else Odds.NONE
    if not facts.is_ordinary:
        if facts.is_listed:
            return Odds.PERSON
        first, *more = re.split(r"(?<=[a-z])(?=[A-Z])", word.text)
        if not more or first in ("Mc", "Mac", "De", "Di", "La", "Le", "Van"):
            return Odds.NAME
        # DataFrame and PayPal stay, and AnnaWeber does not.
        return Odds.PERSON if facts_of(first.lower(), reading.languages).is_plainly_name else Odds.NONE
    return _odds_of_ordinary_word(reading, at)


def _odds_of_ordinary_word(reading: SplitText, at: int) -> Odds:
    """Judge an ordinary word that has a capital."""
    word = reading.words[at]
    facts, before = word.facts, reading.words[at - 1] if at else None
    # Other languages than these keep capitals for names, and their dictionaries may have those in lower case.
    if reading.languages[-1] not in ("en", "de") and not word.opens_sentence and word.text.istitle():
        return Odds.PERSON if facts.is_listed else Odds.NAME
    if not (facts.is_listed or (facts.may_be_given_name and "de" not in reading.languages)):
        return Odds.NONE
    if "de" in reading.languages and before and _ARTICLES.fullmatch(before.lower) and word.gap == " ":
        return Odds.NONE
    if _is_pair(reading, at):
        return Odds.PERSON
    if word.opens_sentence:
        is_subject = facts.may_be_given_name and _AS_A_PERSON.match(reading.text, word.end)
        return Odds.NAME if is_subject else Odds.NONE
    # In "Unit Price", the capitals are a heading's.
    is_heading = before and before.is_capitalised and word.gap == " " and not before.facts.is_function_word
    return Odds.NONE if word.text.isupper() or (is_heading and not facts.is_given_name) else Odds.NAME


def _odds_in_lower_case(reading: SplitText, at: int) -> Odds:
    word = reading.words[at]
    facts = word.facts
    is_english = reading.languages == ("en",)
    if facts.is_plainly_name and (is_english or not facts.is_ordinary):
        return Odds.PERSON
    if facts.is_ordinary:
        return Odds.NAME if is_english and _is_pair(reading, at) else Odds.NONE
    if reading.is_foreign or len(word.text) < 3:
        return Odds.NONE
    if facts.is_listed:
        return Odds.PERSON if _is_pair(reading, at) else Odds.NAME
    after = reading.words[at + 1 : at + 2]
    if any(each.gap == " " and not each.facts.is_ordinary and not each.is_code for each in after):
        return Odds.NAME
    # Where a writer uses no capitals, a name cannot be told from a slip of the pen.
    start = reading.text.rfind("\n", max(word.start - 200, 0), word.start) + 1 or max(word.start - 200, 0)
    line = reading.text[start : word.end + 200].partition("\n")[0]
    return Odds.NAME if line.islower() and line.count(" ") >= 3 else Odds.NONE


def _is_pair(reading: SplitText, at: int) -> bool:
    """Say whether it is a given name, and a family name follows."""
    word, after = reading.words[at], reading.words[at + 1 : at + 2]
    return (word.facts.is_given_name or _is_caseless_given_name(word)) and any(
        each.gap == " "
        and each.is_capitalised == word.is_capitalised
        and (each.facts.is_listed or not each.facts.is_ordinary)
        and (not each.facts.is_function_word or (each.text.istitle() and each.facts.is_listed))
        for each in after
    )


def _names(reading: SplitText, odds: list[Odds]) -> Iterator[Name]:
    """Join each name with its neighbours: initials, "van", and ordinary words that have a capital."""
    words, taken = reading.words, 0
    for at, word in enumerate(words):
        if at < taken or not odds[at]:
            continue
        first = last = at
        while first > taken and _is_joined(words, first) and _may_lead(reading, words[first - 1], word):
            first -= 1
        first = _before_particles(words, first, taken)
        reach = at + 1
        while reach < len(words) and _is_joined(words, reach):
            if odds[reach] or _may_follow(words[reach], word):
                last = reach
            elif words[reach].lower not in _PARTICLES and len(words[reach].text) > 1:
                break
            reach += 1
        taken = last + 1
        is_person = Odds.PERSON in odds[first:taken]
        own = (
            words[i].text
            for i in range(first, taken)
            if odds[i] or (is_person and (i > at or words[i].facts.may_be_given_name))
        )
        yield Name(words[first].start, words[last].end, tuple(own), is_person)


def _before_particles(words: list[Word], first: int, taken: int) -> int:
    """Find where "Jan de Boer" starts, given "Boer"."""
    at = first
    while at > taken + 1 and words[at - 1].lower in _PARTICLES and _is_joined(words, at):
        at -= 1
    given = words[at - 1]
    is_name = at < first and _is_joined(words, at) and given.is_capitalised and given.facts.is_given_name
    return at - 1 if is_name else first


def _is_joined(words: list[Word], at: int) -> bool:
    """Say whether a word is joined to the one before it."""
    gap, is_after_initial = words[at].gap, len(words[at - 1].text) == 1
    return gap in (" ", "-") or (is_after_initial and gap in (". ", ".", "'") and words[at - 1].lower != "s")


def _may_lead(reading: SplitText, word: Word, name: Word) -> bool:
    if len(word.text) == 1:
        return word.is_capitalised == name.is_capitalised and word.lower not in "ais"
    if word.lower in _TITLES or word.lower in _GREETINGS or word.is_capitalised != name.is_capitalised:
        return False
    if word.is_capitalised and (word.lower in known_names().given or word.facts.is_product):
        return not (word.opens_sentence and word.facts.is_function_word)
    if not word.is_capitalised:
        return not word.is_caseless and not word.facts.is_ordinary and not word.is_code
    is_noun = word.opens_sentence or "de" in reading.languages or name.facts.is_plainly_name
    return not (is_noun or word.facts.is_never_name or _is_acronym(word))


def _may_follow(word: Word, name: Word) -> bool:
    facts = word.facts
    if len(word.text) == 1:
        return word.is_capitalised and word.text not in "AI"
    if word.is_code and not name.is_code:
        return False
    if word.is_capitalised:
        is_word = (
            facts.is_function_word or facts.is_never_name or (_is_acronym(word) and not name.text.isupper())
        )
        return facts.is_listed or not is_word
    # Many Arabic family names are a word with its article.
    is_name = (
        (facts.is_listed and not name.is_capitalised) or not facts.is_ordinary or word.text.startswith("ال")
    )
    return is_name and not facts.is_function_word and not word.is_code
