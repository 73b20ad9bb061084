"""How alike texts are, with an embedder or by words alone. Every function is pure."""

from foundation.llm.similarity.splitting import passages
from foundation.llm.similarity.words import content_words, word_overlap

__all__ = ["content_words", "passages", "word_overlap"]
