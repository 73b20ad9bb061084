"""Words that go together, so that a rule against one is not dodged with its sibling."""

import regex

from reviews.notes.cues import STOP_WORDS, cue


def _listed(words: str) -> tuple[str, ...]:
    return tuple(regex.split(r",\s+", words))


APOLOGIES = _listed(
    "sorry, apologise, apologize, apologies, apology, apologising, apologizing, apologised, apologized"
)
GREETINGS = _listed("Hi, Hello, Dear, Hey, Good morning, Good afternoon, Good evening, Greetings")
_SINGULAR, _PLURAL = _listed("I, me, my"), _listed("we, our, ours, us")
# What a note calls a kind of word, and the words. Of several families for one name, the widest is first.
FAMILIES = [
    (cue(r"apolog\w+|(?:say|saying|be|being|the|no) sorry|grovel\w*"), APOLOGIES),
    (cue(r"(?:first|1st|third|3rd).person|impersonal|as (?:if|though) you"), _SINGULAR + _PLURAL),
    (cue(r"(?:first|1st|third|3rd).person"), _SINGULAR),
    (cue(r"(?:first|1st|third|3rd).person"), _PLURAL),
    (cue(r"(?:second|2nd).person|address\w* the reader"), _listed("you, your, yours")),
    (
        cue(r"hedg\w+|wishy.washy|weasel words"),
        _listed("maybe, perhaps, possibly, probably, might, I think, I believe, it seems, seems to"),
    ),
    (
        cue(r"hype\w*|buzz.?words?|superlatives?|marketing (?:\w+)|oversell\w*|puffery|salesy"),
        _listed(
            """novel, groundbreaking, revolutionary, cutting-edge, state-of-the-art, state of the art,
            game-changing, amazing, incredible, remarkable, unprecedented, innovative, world-class,
            best-in-class"""
        ),
    ),
    (cue(r"fillers?|intensifiers?"), _listed("basically, actually, really, very, simply, just, literally")),
    (cue(r"thank(?:ing)? (?:them|the \w+|people|customers)|thanking"), _listed("thank you, thanks")),
    (cue(r"(?:an|the|being) (?:ai|bot|language model)"), _listed("as an AI, an AI, language model")),
]
# Habits of style. A note that names one means the word, where "fee" may mean one task's fee.
STYLE_WORDS = frozenset(word.casefold() for _, words in FAMILIES for word in words) - STOP_WORDS | frozenset(
    _listed(
        """inconvenience, delve, leverage, utilise, utilize, dear, valued, hesitate, rest assured, regret,
        afraid, feel free, reach out, however, moreover, furthermore, seamless, robust, asap, guarantee"""
    )
)


def inflections(phrase: str) -> list[str]:
    """List a forbidden English word with its likely other forms."""
    word = phrase.casefold()
    if word in APOLOGIES[1:]:
        return [phrase, *(each for each in APOLOGIES[1:] if each != word)]
    if regex.fullmatch(r"[a-z]+(?:-[a-z]+){2,}", word):
        return [phrase, phrase.replace("-", " ")]
    if not regex.fullmatch(r"[a-z]{5,}", word) or word in STOP_WORDS or not phrase[1:].islower():
        return [phrase]
    if regex.search(r"(?:il|im|or|al|an|it)i[sz]e$", word):
        return [phrase, *(f"{word[:-2]}{letter}{end}" for letter in "sz" for end in ("e", "es", "ed", "ing"))]
    if regex.search(r"(?:[io][sz]e|ate|age|lve|ure)$", word):
        return [phrase, f"{word}s", f"{word}d", f"{word[:-1]}ing"]
    if word.endswith("ee"):
        return [phrase, f"{word}s", f"{word}d"]
    if regex.search(r"(?:[^aeiou]er|ent|et|ion|or|ue|em)s?$", word) and word not in STYLE_WORDS:
        return [phrase, word[:-1] if word.endswith("s") else f"{word}s"]
    return [phrase]
