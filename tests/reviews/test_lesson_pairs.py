from pathlib import Path

import numpy as np
import pytest

from reviews.lesson_pairs import NEAREST, Relation, relation, relations


def test_each_labelled_pair_stands_as_its_label_says():
    lines = Path(__file__).with_name("lesson_pairs.txt").read_text().splitlines()[1:]
    pairs = [line.split(" | ") for line in lines]

    assert [(new, old) for label, new, old in pairs if relation(new, old) != Relation(label)] == []


@pytest.mark.parametrize("text", ["", "...", "Thanks!", "👍", "(", "no", "for, ,", '"', "always " * 500])
def test_a_text_that_asks_for_nothing_is_like_no_other(text):
    assert relation(text, "Please.") == relation("Please.", text) == Relation.UNRELATED


def test_vectors_choose_which_lessons_are_read_but_do_not_decide():
    olds = ["Use bullets."] + ["Never use bullets."] * NEAREST
    vectors = np.array([[0.0]] + [[1.0]] * NEAREST, np.float32)

    found = relations("Always use bullets.", olds, np.ones(1, np.float32), vectors)

    assert found == [Relation.UNRELATED] + [Relation.CONTRADICTS] * NEAREST
