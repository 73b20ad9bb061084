"""Tells English from other languages. To an English embedder, all German texts are much alike."""

import re
import unicodedata
from functools import lru_cache

from foundation.llm.embeddings import Embedder
from foundation.llm.similarity.words import STOP_WORDS

# German, French, Spanish, Portuguese, Italian and Dutch, less the words that are English too.
FOREIGN_STOP_WORDS = frozenset(
    """der die das und ich ist nicht ein eine einen einem einer mein meine meinen meinem meiner mir mich
    bitte wie wo für mit von zu zum zur auf dem den des sie wir kann können habe ich bei nach aus auch oder
    le les une je est et vous nous mon mes ma pas pour avec dans sur que qui du de ce cette il où moi sont
    el los las una un mi mis es por para con del qué cómo cuál dónde puedo puedes quiero está se la en favor
    uma meu minha não você com em da na eu os qual como di che mio mia non sono della gli vorrei posso
    het een ik mijn niet voor wat hoe kun kunt naar zijn alstublieft""".split()
)
_WORD = re.compile(r"[^\W\d_]+")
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


def can_read(embedder: Embedder, text: str) -> bool:
    return not is_foreign(text, embedder) or is_multilingual(embedder)


def is_foreign(text: str, embedder: Embedder | None = None) -> bool:
    words = _WORD.findall(unicodedata.normalize("NFKC", text[:_READ]).casefold())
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
    """What texts with nothing in common score: near 0 with some models, and 0.7 with others."""
    vectors = embedder.embed(_UNRELATED)
    pairs = len(vectors) * (len(vectors) - 1)
    return min(0.95, float(((vectors @ vectors.T).sum() - len(vectors)) / pairs))
