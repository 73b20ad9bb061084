"""The words that carry a text's meaning, and how far two texts share them."""

import math
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from foundation.llm.similarity.embeddings import Embedder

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
# German, French, Spanish, Portuguese, Italian and Dutch, less the words that are English too.
FOREIGN_STOP_WORDS = frozenset(
    """der die das und ich ist nicht ein eine einen einem einer mein meine meinen meinem meiner mir mich
    bitte wie wo für mit von zu zum zur auf dem den des sie wir kann können habe ich bei nach aus auch oder
    le les une je est et vous nous mon mes ma pas pour avec dans sur que qui du de ce cette il où moi sont
    el los las una un mi mis es por para con del qué cómo cuál dónde puedo puedes quiero está se la en favor
    uma meu minha não você com em da na eu os qual como di che mio mia non sono della gli vorrei posso
    het een ik mijn niet voor wat hoe kun kunt naar zijn alstublieft""".split()
)
_LETTERS = re.compile(r"[^\W\d_]+")
_READ = 1_000
_LAST_LATIN = "\u024f"
# An English vocabulary holds most English words whole, and spells others out in scraps.
_FOREIGN_TOKENS_A_WORD = 2.0
_SAME_MEANING = (
    ("Where is my parcel?", "Wo ist mein Paket?"),
    ("The weather is cold today.", "Hoy hace frío."),
    ("I need a new password.", "我需要一个新密码。"),
)
_UNRELATED = (
    "Where is my parcel?",
    "The weather is cold today.",
    "Fix the failing unit test.",
    "Boil the pasta for ten minutes.",
    "Quarterly revenue rose by four percent.",
    "Who painted this portrait?",
    "The goalkeeper saved a penalty.",
    "Ask a doctor about the dose.",
)
Rows = NDArray[np.intp]
Codes = NDArray[np.uint32]

_SHIFT, _ROW = np.uint64(32), np.uint64(2**32 - 1)


def content_words(text: str) -> set[str]:
    """Collect a text's words, stemmed and without stop words."""
    return {stem(word) for word in plain_words(text)}


def plain_words(text: str) -> Iterator[str]:
    """Give the words in lower case, with identifiers split. Unspaced scripts give pairs of characters."""
    for match in _WORD.finditer(_CAMEL_JOINT.sub(" ", unicodedata.normalize("NFKC", text))):
        word = match[0].casefold()
        if match[1]:
            yield from (word[index : index + 2] for index in range(max(1, len(word) - 1)))
        elif 1 < len(word) <= _LONGEST_WORD and word not in STOP_WORDS:
            yield word


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    """Stem a word lightly: it only has to be the same for migrate, migrating and migrations."""
    if not word.isascii():
        word = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", word)))
    for ending in (_PLURAL, _ENDING, _SILENT_E, _DOUBLED):
        word = ending.sub("", word)
    return f"{word[:-1]}i" if len(word) > 2 and word.endswith("y") else word


def rarity(documents: Sequence[set[str]]) -> dict[str, float]:
    """Weigh words by inverse document frequency, from 1 for one in one document towards 0 for one in all."""
    counts = Counter(word for document in documents for word in document)
    size = len(documents) + 1
    return {word: math.log(size / count) / math.log(size) for word, count in counts.items()}


def word_overlap(text: str, candidates: Sequence[str]) -> Scores:
    """Compute the cosine, from 0 to 1, of the text's words and each candidate's. Rare words weigh more."""
    own, others = content_words(text), [content_words(candidate) for candidate in candidates]
    weights = rarity([own, *others])

    def mass(words: Iterable[str]) -> float:
        return math.fsum(weights[word] ** 2 for word in words)

    own_mass = mass(own)
    return np.array([mass(own & o) / (math.sqrt(own_mass * mass(o)) or 1) for o in others], np.float32)


def can_read(embedder: Embedder, text: str) -> bool:
    """Whether it knows the language. To an English embedder, all German texts are much alike."""
    return not is_foreign(text, embedder) or is_multilingual(embedder)


def is_foreign(text: str, embedder: Embedder | None = None) -> bool:
    words = _LETTERS.findall(unicodedata.normalize("NFKC", text[:_READ]).casefold())
    letters = "".join(words)
    if 3 * sum(letter > _LAST_LATIN for letter in letters) > len(letters):
        return True
    english = sum(word in STOP_WORDS for word in words if len(word) > 1)
    if sum(word in FOREIGN_STOP_WORDS for word in words) > max(english, 1):
        return True
    if embedder is None or len(words) < 4 or 5 * english >= len(words):
        return False
    return embedder.count_tokens(" ".join(words[:40])) >= _FOREIGN_TOKENS_A_WORD * len(words[:40])


@lru_cache(maxsize=4)
def is_multilingual(embedder: Embedder) -> bool:
    pairs = [embedder.embed(pair) for pair in _SAME_MEANING]
    floor = unrelated_cosine(embedder)
    return all((first @ second - floor) / (1 - floor) > 0.45 for first, second in pairs)


@lru_cache(maxsize=4)
def unrelated_cosine(embedder: Embedder) -> float:
    """Measure what unrelated texts score: near 0 with some models, and 0.7 with others."""
    vectors = embedder.embed(_UNRELATED)
    pairs = len(vectors) * (len(vectors) - 1)
    return min(0.95, float(((vectors @ vectors.T).sum() - len(vectors)) / pairs))


def codes_of(words: Iterable[str]) -> Codes:
    """Turn words into checksums, which are small and keep no text in memory."""
    return np.array([zlib.crc32(word.encode(errors="replace")) for word in words], np.uint32)


@dataclass(frozen=True)
class Postings:
    """Which texts have which words. A text is known by its row. Never changed, so threads can share it."""

    # A word's code in the upper half and a row in the lower, in the order of the codes.
    keys: NDArray[np.uint64] = field(default_factory=lambda: np.empty(0, np.uint64))

    def adding(self, texts: Mapping[int, Codes]) -> "Postings":
        parts = [
            codes.astype(np.uint64) << _SHIFT | np.uint64(row) for row, codes in texts.items() if len(codes)
        ]
        if not parts:
            return self
        new = np.sort(np.concatenate(parts))
        return Postings(np.insert(self.keys, np.searchsorted(self.keys, new), new) if len(self.keys) else new)

    def dropping(self, rows: Rows) -> "Postings":
        return Postings(self.keys[~np.isin(self._rows(), rows)]) if len(rows) else self

    def only(self, rows: Rows) -> "Postings":
        """Keep these rows, numbered from 0 in the order given."""
        old = self._rows()
        places = np.full(max(old.max(initial=0), rows.max(initial=0)) + 1, -1)
        places[rows] = np.arange(len(rows))
        is_kept = places[old] >= 0
        return Postings(self.keys[is_kept] & ~_ROW | places[old[is_kept]].astype(np.uint64))

    def find(self, words: Iterable[str]) -> dict[str, Rows]:
        """Find the rows of each word that some text has, in the order of the words' spelling."""
        wanted = sorted(words)
        lowest = codes_of(wanted).astype(np.uint64) << _SHIFT
        spans = zip(
            wanted, np.searchsorted(self.keys, lowest), np.searchsorted(self.keys, lowest | _ROW), strict=True
        )
        return {
            word: (self.keys[start:end] & _ROW).astype(np.intp) for word, start, end in spans if start < end
        }

    def shared(self, rows: Rows, count: int) -> Rows:
        """Count the words that each of `rows` shares with each of all `count` texts."""
        owners, places = self._rows(), np.full(count, -1)
        places[rows] = np.arange(len(rows))
        is_asked = places[owners] >= 0
        lowest = self.keys[is_asked] & ~_ROW
        starts = np.searchsorted(self.keys, lowest)
        sizes = np.searchsorted(self.keys, lowest | _ROW) - starts
        others = owners[np.arange(sizes.sum()) + np.repeat(starts - (sizes.cumsum() - sizes), sizes)]
        pairs = np.repeat(places[owners[is_asked]] * count, sizes) + others
        return np.bincount(pairs, minlength=len(rows) * count).reshape(len(rows), count)

    def lengths(self, count: int) -> NDArray[np.float64]:
        """Measure each of `count` texts, as a vector of its words' rarities."""
        _, sizes = np.unique(self.keys >> _SHIFT, return_counts=True)
        rarities = np.log((count + 1) / sizes) / math.log(count + 1)
        masses = np.bincount(self._rows(), np.repeat(rarities**2, sizes), minlength=count)
        return np.sqrt(np.where(masses > 0, masses, 1))

    def _rows(self) -> Rows:
        return (self.keys & _ROW).astype(np.intp)
