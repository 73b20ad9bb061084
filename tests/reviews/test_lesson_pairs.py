from collections import Counter
from pathlib import Path

import pytest

from reviews.lesson_pairs import Relation, relation, relations


def outcomes(name):
    pairs = [line.split(" | ") for line in Path(__file__).with_name(name).read_text().splitlines()[1:]]
    return [(label, relations(new, [old])[0].value, new) for label, new, old in pairs]


def test_each_labelled_pair_stands_as_its_label_says():
    assert [new for label, found, new in outcomes("lesson_pairs.txt") if found != label] == []


def test_the_held_back_pairs_give_the_counts_in_the_docs():
    assert Counter(outcome[:2] for outcome in outcomes("lesson_pairs_held_back.txt")) == {
        ("repeats", "repeats"): 12,
        ("repeats", "unrelated"): 4,
        ("contradicts", "contradicts"): 8,
        ("contradicts", "unrelated"): 4,
        ("unrelated", "repeats"): 1,
        ("unrelated", "unrelated"): 21,
    }


@pytest.mark.parametrize("text", ["", "...", "Thanks!", "👍", "(", "no", "for, ,", '"', "always " * 500])
def test_a_text_that_asks_for_nothing_is_like_no_other(text):
    assert relation(text, "Please.") == relation("Please.", text) == Relation.UNRELATED
