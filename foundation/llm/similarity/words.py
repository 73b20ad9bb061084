"""The words that carry a text's meaning, and how far two texts share them."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float32]

STOP_WORDS = frozenset(
    """a about after again all also always am an and any are as at be because been before being both but by
    can cannot could did didn do does doesn don each either every for from had has have he her here him his
    how if in instead into is isn it its just ll may me might more most much must my never no nor not of on
    once only or other our out over own please rather re same shall she should so some such than that the
    their them then there these they this those through to too until up us ve very was we were what when
    where whether which while who why will with without won would you your""".split()
)
# Thai, Lao, Burmese, Khmer, kana, Chinese and Hangul: no spaces between words, or endings stuck to them.
_UNSPACED = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff\uac00-\ud7a3"
# To `re`, combining marks such as Hindi's vowel signs are not word characters.
_MARKS = "".join(chr(code) for code in range(0x300, 0xE00) if unicodedata.category(chr(code))[0] == "M")
SPACED_LETTER = rf"(?:[^\W_{_UNSPACED}]|[{_MARKS}])"
_WORD = re.compile(rf"([{_UNSPACED}]+)|{SPACED_LETTER}+")
_CAMEL_JOINT = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ACCENT = re.compile("[\u0300-\u036f]")
_PLURAL = re.compile(r"(?<=.[^sui])s$")
_ENDING = re.compile(r"(?<=...)(?:ing|(?<!e)ed|(?<=..[st])ion|(?<=..)ly)$")
_SILENT_E = re.compile(r"(?<=...)e$")
_DOUBLED = re.compile(r"(?<=..([b-df-hj-np-tv-z]))\1$")
_LONGEST_WORD = 40


def content_words(text: str) -> set[str]:
    """Stemmed, and without stop words."""
    return {stem(word) for word in plain_words(text)}


def plain_words(text: str) -> Iterator[str]:
    """In order and in lower case, with identifiers split. Unspaced scripts give pairs of characters."""
    for match in _WORD.finditer(_CAMEL_JOINT.sub(" ", unicodedata.normalize("NFKC", text))):
        word = match[0].casefold()
        if match[1]:
            yield from (word[index : index + 2] for index in range(max(1, len(word) - 1)))
        elif 1 < len(word) <= _LONGEST_WORD and word not in STOP_WORDS:
            yield word


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    """Light on purpose: a stem only has to be the same for migrate, migrating and migrations."""
    if not word.isascii():
        word = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", word)))
    for ending in (_PLURAL, _ENDING, _SILENT_E, _DOUBLED):
        word = ending.sub("", word)
    return f"{word[:-1]}i" if len(word) > 2 and word.endswith("y") else word


def rarity(documents: Sequence[set[str]]) -> dict[str, float]:
    """Inverse document frequency, from 1 for a word in one document towards 0 for a word in all."""
    counts = Counter(word for document in documents for word in document)
    size = len(documents) + 1
    return {word: math.log(size / count) / math.log(size) for word, count in counts.items()}


def word_overlap(text: str, candidates: Sequence[str]) -> Scores:
    """The cosine, from 0 to 1, of the text's words and each candidate's. Rare words weigh more."""
    own, others = content_words(text), [content_words(candidate) for candidate in candidates]
    weights = rarity([own, *others])

    def mass(words: Iterable[str]) -> float:
        return math.fsum(weights[word] ** 2 for word in words)

    own_mass = mass(own)
    return np.array([mass(own & o) / (math.sqrt(own_mass * mass(o)) or 1) for o in others], np.float32)
