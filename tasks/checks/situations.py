"""Judges by likeness whether a task is in a lesson's situation. `benchmarks/scopes.py` measures it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import numpy as np

from foundation.llm.similarity.embeddings import Embedder, Vectors, cosines, remembering
from foundation.llm.similarity.words import can_read, content_words, word_overlap

# A task is inside from this score. It takes more while the workspace has few other tasks to compare with.
INSIDE, MORE_WHILE_NEW = 0.35, 0.24
# It is outside below this score, which is lower where one or two tasks are all that is known.
OUTSIDE, LESS_WHILE_UNNAMED = 0.06, 0.11
# From this score, the situation's name settles it.
PLAINLY_NAMED = 0.6
# What it adds to a cosine that the task has all the words of the situation's name.
WORDS_WEIGHT = 0.3
# What the name counts for, beside the tasks that taught the lesson.
NAME_WEIGHT = 0.6
UNLIKE_ITS_TASKS = 0.04
# A task whose plain cosine with the name, or with one of those tasks, reaches these is never outside.
NEAR_THE_NAME, NEAR_A_TASK = 0.3, 0.6
# With fewer other tasks, nothing says how alike tasks are here anyway.
FEWEST_OTHERS = 3
ALIKE_ANYWHERE = 0.7
# Without an embedder: the share of the name's words, and the overlap with a task, that put a task inside.
MOST_WORDS, SAME_WORDS = 0.6, 0.4

_FILLER = content_words(
    """customer client user someone somebody people person ask question request message email ticket task
    paper problem issue want need something anything reply answer write mention regarding related concern
    involve case topic say talk one"""
)
# Likeness sees what a task is about, and not its tone, its size, its sender or what it leaves out.
_NOT_A_TOPIC = re.compile(
    r"""\b(?:angr|anger|upset|annoy|frustrat|furious|irate|irritat|unhapp|happy|rude|polite|hostile|abusive
    |swear|threaten|sarcas|worried|anxious|distress|stressed|confused|disappoint|dissatisf|impatient|grateful
    |complain|emotional|vulnerable|urgen|hurry|tone\b|mood|formal\b|informal|casual|vague|unclear|ambiguous
    |unsure|beginner|expert\b|vip\b|(?:first|second)[ -]time|weekend
    |(?:new|returning|repeat|regular|business)\ (?:customer|client|user)
    |(?:long|short|brief)(?:er)?\ (?:message|e-?mail|text|question|task|abstract|paper|document|input)
    |(?:is|are)\ (?:very\ |too\ )?(?:long|short)\b|(?:writes?|written|asks?)\ in\b|(?:an)?other\ language
    |unless|except\b|other\ than|anything\ but|non-|not\ (?:about|related|in)\b|unrelated|without
    |(?:\w+n't|not)\ (?:mention|give|say|include|name|state|ask|know)|(?:more|less|fewer)\ than
    |several|multiple|(?:over|under|above|below)\ \W?\d)""",
    re.IGNORECASE | re.VERBOSE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?:])\s+|\n+")


class Place(Enum):
    INSIDE = "inside"
    UNSURE = "unsure"
    OUTSIDE = "outside"


@dataclass(frozen=True)
class Situation:
    """What is known of where a lesson applies. Tasks are given as their texts."""

    # "" where nobody has named it.
    name: str = ""
    taught_by: Sequence[str] = ()
    # People approved what its check failed.
    overruled_on: Sequence[str] = ()

    @cached_property
    def is_topic(self) -> bool:
        return not _NOT_A_TOPIC.search(self.name)

    @cached_property
    def words(self) -> set[str]:
        return content_words(self.name) - _FILLER


class Likeness:
    """Places tasks, given some others of their workspace. It reads no database, but it embeds."""

    def __init__(self, others: Sequence[str], model: Embedder | None) -> None:
        self._others, self._model = list(dict.fromkeys(others)), model
        self._vectors: dict[str, Vectors] = {}
        self._words: dict[str, set[str]] = {}
        self._is_readable: dict[str, bool] = {}

    def place(self, task: str, situation: Situation) -> Place:
        if task in situation.taught_by:
            return Place.INSIDE
        if not situation.is_topic or not (situation.name or situation.taught_by):
            return Place.UNSURE
        known = {task, *situation.taught_by, *situation.overruled_on}
        others = [each for each in self._others if each not in known]
        if self._can_read(task) and self._can_read(situation.name):
            return self._by_meaning(task, situation, others)
        return self._by_words(task, situation, others)

    def _by_words(self, task: str, situation: Situation, others: list[str]) -> Place:
        """Never say "outside", since the task may say the same in other words."""
        share = self._share(task, situation, others)
        taught = overruled = 0.0
        if situation.overruled_on or not situation.name:
            overlaps = word_overlap(task, [*situation.taught_by, *situation.overruled_on, *others])
            count = len(situation.taught_by)
            taught = overlaps[:count].max(initial=0)
            overruled = overlaps[count : count + len(situation.overruled_on)].max(initial=0)
        if share < 1 and overruled >= max(taught, SAME_WORDS):
            return Place.UNSURE
        is_inside = share >= MOST_WORDS if situation.name else taught >= SAME_WORDS
        return Place.INSIDE if is_inside else Place.UNSURE

    def _by_meaning(self, task: str, situation: Situation, others: list[str]) -> Place:
        share = self._share(task, situation, others)
        named = self._named(task, situation.name, others) + WORDS_WEIGHT * share if situation.name else None
        if named is not None and named >= PLAINLY_NAMED:
            return Place.INSIDE
        taught = self._like(task, situation.taught_by, others)
        if named is None or taught is None:
            score = taught if named is None else named
        else:
            # One task is a narrow sample of a situation, so being unlike it says little.
            score = max(NAME_WEIGHT * named + (1 - NAME_WEIGHT) * taught, named - UNLIKE_ITS_TASKS)
        if score is None:
            is_alike = any(self._is_alike_anywhere(task, each) for each in situation.taught_by)
            return Place.INSIDE if is_alike and task not in situation.overruled_on else Place.UNSURE
        if score >= INSIDE + _doubt(others):
            overruled = max(
                (self._like(task, [each], others) or 0 for each in situation.overruled_on), default=0
            )
            is_doubted = task in situation.overruled_on or overruled > max(score, taught or 0)
            return Place.UNSURE if is_doubted else Place.INSIDE
        limit = _doubt(others) / 2 if situation.name else -LESS_WHILE_UNNAMED / len(situation.taught_by)
        is_far = score < OUTSIDE + limit and share < 1 / 3
        return Place.OUTSIDE if is_far and not self._is_near(task, situation) else Place.UNSURE

    def _share(self, task: str, situation: Situation, others: list[str]) -> float:
        """Weigh how many of the name's words the task has. One that most tasks have counts for little."""
        theirs = [self._words_of(each) for each in others]
        weights = {
            word: (1 - sum(word in each for each in theirs) / (len(theirs) + 1)) ** 2
            for word in situation.words
        }
        own = self._words_of(task)
        return sum(weight for word, weight in weights.items() if word in own) / (sum(weights.values()) or 1)

    def _named(self, task: str, name: str, others: list[str]) -> float:
        """Compare a task with a name, less what the workspace's tasks have in common."""
        own, named = self._vector(task), self._vector(name)
        theirs = self._matrix(others) if others else None
        # Where most tasks are in the situation, it is what they have in common.
        if theirs is None or 2 * (cosines(theirs, named) >= INSIDE + MORE_WHILE_NEW / 2).sum() > len(others):
            return float(own @ named) - (MORE_WHILE_NEW - _doubt(others)) * 3 / 4
        usual = theirs.sum(axis=0) / (len(others) + 2)
        return float(_unit(own - usual) @ _apart_from(named, _unit(usual)))

    def _like(self, task: str, tasks: Sequence[str], others: list[str]) -> float | None:
        """Compare a task with some, less what all have in common. None if that is not known."""
        if not tasks or len(others) < FEWEST_OTHERS:
            return None
        usual = _unit(self._matrix(others).sum(axis=0))
        own = _apart_from(self._vector(task), usual)
        scores = [float(own @ _apart_from(self._vector(each), usual)) for each in tasks]
        # Any two tasks differ alike from a mean of few.
        return (max(scores) + sum(scores) / len(scores)) / 2 - 0.5 / (len(others) + 1)

    def _is_alike_anywhere(self, task: str, other: str) -> bool:
        """Compare two tasks without the sentences that both have, which may be a form's."""
        first, second = _SENTENCE_END.split(task), _SENTENCE_END.split(other)
        shared = set(first) & set(second)
        own, theirs = (" ".join(each for each in text if each not in shared) for text in (first, second))
        return bool(own and theirs) and float(self._vector(own) @ self._vector(theirs)) >= ALIKE_ANYWHERE

    def _is_near(self, task: str, situation: Situation) -> bool:
        own = self._vector(task)
        if situation.name:
            return float(own @ self._vector(situation.name)) >= NEAR_THE_NAME
        return bool(cosines(self._matrix(situation.taught_by), own).max() >= NEAR_A_TASK)

    def _matrix(self, texts: Sequence[str]) -> Vectors:
        return np.array([self._vector(text) for text in texts])

    def _vector(self, text: str) -> Vectors:
        if text not in self._vectors:
            model = remembering(self._model)
            assert model
            self._vectors[text] = model.embed([text])[0]
        return self._vectors[text]

    def _words_of(self, text: str) -> set[str]:
        if text not in self._words:
            self._words[text] = content_words(text)
        return self._words[text]

    def _can_read(self, text: str) -> bool:
        if text not in self._is_readable:
            self._is_readable[text] = self._model is not None and can_read(self._model, text)
        return self._is_readable[text]


def _doubt(others: Sequence[str]) -> float:
    return MORE_WHILE_NEW * 2 / (len(others) + 2)


def _unit(vector: Vectors) -> Vectors:
    return vector / np.float32(np.linalg.norm(vector) or 1)


def _apart_from(vector: Vectors, direction: Vectors) -> Vectors:
    return _unit(vector - (vector @ direction) * direction)
