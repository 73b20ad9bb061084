"""Ranks candidates against a text. `vectors` holds the candidates' embeddings, row by row."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from foundation.llm.similarity.embeddings import Embeds, Vectors
from foundation.llm.similarity.words import Postings, Rows, Scores, content_words, plain_words, rarity
from foundation.text import estimate_tokens

# What shared words count for beside a cosine.
_WORD_WEIGHT = 0.4
# One place in this many goes to the candidates that suit the text as a whole.
_WHOLE_TEXT_TURN = 4
# About three seconds of embedding. Passages beyond it are matched by their words only.
_EMBEDDED_TOKENS = 10_000
_TYPICAL_PASSAGES = 32
# Costs are in eighths of a token, and high enough to cover base64, minified code and Chinese.
_BUDGET = 180 * 8
_ASCII_COSTS = np.array(
    [1 if chr(code).isspace() else 4 if chr(code).isalpha() else 8 for code in range(128)]
)
_OTHER_COST = 8
# A Hangul syllable, a voiced kana or a two-part Indic vowel is read as several letters.
_COMPOSED = ((0x0980, 0x0DFF, 12), (0x3040, 0x30FF, 12), (0xAC00, 0xD7A3, 24))
_BREAKS = ("\n", ". ", "。", " ")
# A new file in a diff, or a Markdown heading. A short section would be drowned by the end of the last.
_SECTION_START = re.compile(r"^(?=diff -|#{1,3} )", re.MULTILINE)
_PLAIN_DIFF_FILE = re.compile(r"^(?=--- .*\n\+\+\+ )", re.MULTILINE)
_SHORTEST_SECTION = 60


def likeness_by_words(text: str, candidates: Postings, sizes: NDArray[np.int32], rows: Rows) -> Scores:
    """For each candidate, in no unit: the rarity among `rows` of the words that it shares with the text.

    `sizes` counts each one's words. A cosine would need all their lengths anew whenever one is added.
    """
    is_counted, scores = np.zeros(len(sizes), bool), np.zeros(len(sizes))
    is_counted[rows] = True
    for having in candidates.find(content_words(text)).values():
        scores[having] += math.log((len(rows) + 1) / (np.count_nonzero(is_counted[having]) or 1))
    return np.asarray(scores / np.sqrt(np.maximum(sizes, 1)), np.float32)


def relevance(
    text: str, candidates: Postings, count: int, vectors: Vectors | None, embedder: Embeds | None
) -> Scores:
    """How much each of `count` candidates matters to any part of the text, as a standing among them.

    The best scores 1, the next 1/2, then 1/3 and so on; 0 means that nothing connects it to the text.
    Similarity alone would give every place to the text's main subject, so two rankings take turns:
    one for what a single passage calls for, and one for the text as a whole.
    """
    pieces = passages(text)
    if not pieces or not count:
        return np.zeros(count, np.float32)
    words = [content_words(piece) for piece in pieces]
    in_text = rarity(words)
    oddness = np.array([sum(in_text[w] ** 2 for w in sorted(own)) / (len(own) or 1) for own in words])
    rare_words, all_words = _shared_words(words, in_text, candidates, count)
    by_passage, overall = _WORD_WEIGHT * rare_words, _WORD_WEIGHT * all_words
    if vectors is not None and embedder is not None:
        meaning = _shared_meaning(pieces, oddness.astype(np.float32), vectors, embedder)
        by_passage, overall = by_passage + meaning, overall + meaning.mean(axis=0)
    particular = (oddness[:, None] ** 2 * _standing_out(by_passage.astype(np.float32))).max(axis=0)
    return _take_turns(particular.astype(np.float32), overall.astype(np.float32))


def _shared_words(
    words: list[set[str]], in_text: dict[str, float], candidates: Postings, count: int
) -> tuple[Scores, Scores]:
    """Score shared words: for each passage and candidate the rare ones, and for each candidate all."""
    lengths, rows = candidates.lengths(count), _positions(words)
    rare, overall = np.zeros((len(words), count), np.float32), np.zeros(count, np.float32)
    for word, columns in candidates.find(rows).items():
        weights = (math.log((count + 1) / len(columns)) / math.log(count + 1)) ** 2 / lengths[columns]
        rare[np.array(rows[word])[:, None], columns] += in_text[word] ** 2 * weights
        overall[columns] += len(rows[word]) / len(words) * weights
    return rare, overall


def _positions(documents: list[set[str]]) -> dict[str, list[int]]:
    positions = defaultdict(list)
    for index, document in enumerate(documents):
        for word in document:
            positions[word].append(index)
    return positions


def _shared_meaning(pieces: list[str], oddness: Scores, vectors: Vectors, embedder: Embeds) -> Scores:
    """Compute cosines for each passage and candidate. A passage left unread is taken to be average."""
    texts = pieces if len(pieces) <= _TYPICAL_PASSAGES else [_gist(piece) for piece in pieces]
    priority = oddness.copy()
    priority[:: math.ceil(len(pieces) / _TYPICAL_PASSAGES)] = np.inf
    order = np.argsort(-priority, kind="stable")
    read = order[np.cumsum([_embedding_cost(texts[index]) for index in order]) <= _EMBEDDED_TOKENS]
    # `@` would wake a pool of threads, which on a busy machine takes longer than the sums.
    cosines = np.einsum("pk,ck->pc", embedder.embed([texts[index] for index in read]), vectors)
    meaning = np.tile(cosines.mean(axis=0), (len(pieces), 1)).astype(np.float32)
    meaning[read] = cosines
    return meaning


def _embedding_cost(text: str) -> float:
    """Estimate the cost in tokens. Base64 takes more than its length suggests, and each run has overhead."""
    return max(estimate_tokens(text), 1.75 * text.count(" ")) + 8


def _gist(passage: str) -> str:
    """Keep a passage's distinct words. For code that is a quarter of the tokens."""
    if len(passage.encode(errors="replace")) > 2 * len(passage):
        return passage  # Mostly a script whose words we cannot tell apart.
    return " ".join(dict.fromkeys(word for word in plain_words(passage) if not word.isdigit()))


def _standing_out(scores: Scores) -> Scores:
    """Subtract what the candidate scores elsewhere in the text, and most of what its rivals score here."""
    own = scores - _mean_of_best(scores, max(8, len(scores) // 8))
    return np.asarray(own - 0.8 * _mean_of_best(own.T, 5)[:, None], np.float32)


def _mean_of_best(scores: Scores, count: int) -> Scores:
    """Average each column's best. Missing rows count as 0, so little is taken off in a short text or list."""
    return np.asarray(np.sort(np.maximum(scores, 0), axis=0)[-count:].sum(axis=0) / count, np.float32)


def _take_turns(particular: Scores, overall: Scores) -> Scores:
    turns = np.minimum(_places(particular), _places(overall) * (_WHOLE_TEXT_TURN - 1) + 0.5)
    return np.asarray(1 / _places(1 / turns), np.float32)


def _places(scores: Scores) -> Scores:
    """Rank scores: 1 for the highest, the earlier first on a tie, and infinity for 0 or less."""
    ahead = np.argsort(np.argsort(-scores, kind="stable"))
    return np.where(scores > 0, ahead + 1, np.inf).astype(np.float32)


def passages(text: str) -> list[str]:
    """Cut a text into pieces that the embedder reads whole, losing only the blanks between them."""
    return [piece for section in _sections(text) for piece in _cut(section)]


def _sections(text: str) -> Iterator[str]:
    marks = _SECTION_START if "diff --git" in text or "\n+++ " not in text else _PLAIN_DIFF_FILE
    start = 0
    for mark in marks.finditer(text):
        if mark.start() - start >= _SHORTEST_SECTION:
            yield text[start : mark.start()]
            start = mark.start()
    yield text[start:]


def _cut(text: str) -> list[str]:
    spent = np.concatenate([[0], np.cumsum(_costs(text))])
    pieces, start = [], 0
    while start < len(text):
        limit = int(np.searchsorted(spent, spent[start] + _BUDGET, side="right")) - 1
        end = limit if limit == len(text) else _best_break(text, start, limit)
        pieces.append(text[start:end].strip())
        start = end
    return [piece for piece in pieces if piece]


def _costs(text: str) -> NDArray[np.int64]:
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    costs = np.where(codes < 128, _ASCII_COSTS[codes % 128], _OTHER_COST)
    for first, last, cost in _COMPOSED:
        costs[(codes >= first) & (codes <= last)] = cost
    return costs


def _best_break(text: str, start: int, limit: int) -> int:
    earliest = start + (limit - start) // 4
    for mark in _BREAKS:
        if (found := text.rfind(mark, earliest, limit)) >= 0:
            return found + len(mark)
    return limit
