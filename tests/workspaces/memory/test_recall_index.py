"""Recall reads only what has changed, yet must answer as if it had read everything."""

import random
import zlib
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field
from unittest.mock import patch

import numpy as np
import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from foundation.accounts.actors import COMMAND_LINE as BY
from foundation.errors import Refused
from foundation.llm.similarity.ranking import passages
from tests.team import at_once
from workspaces.memory import index
from workspaces.memory import recall as memory_recall
from workspaces.memory import recall as recalling
from workspaces.memory.bulk import Example, ExampleWriter
from workspaces.memory.index import embed_next_examples, tokens_of
from workspaces.memory.models import MemoryChange, MemoryItem, MemoryVersion
from workspaces.memory.recall import recall, search_lessons
from workspaces.memory.services import add_example, add_lesson, reword, set_active, set_pinned, undo_change
from workspaces.models import lock_workspace
from workspaces.services import create_workspace

WORDS = "card parcel invoice refund password address coupon courier balance receipt limit fee".split()
BUDGET = 200


@dataclass(eq=False)
class WordCounter:
    """An embedder that costs nothing. Few texts are possible, so many tie."""

    name: str
    dimensions: int
    read: list = field(default_factory=list)

    def embed(self, texts):
        self.read += texts
        counts = np.full((len(texts), self.dimensions), 0.01, np.float32)
        for row, text in enumerate(texts):
            for word in text.split():
                counts[row, zlib.crc32(f"{self.name}{word}".encode()) % self.dimensions] += 1
        return counts / np.linalg.norm(counts, axis=1, keepdims=True)


@pytest.fixture
def embed_with(monkeypatch):
    def switch(model):
        for module, name in [(recalling, "embedder"), (recalling, "loaded_embedder"), (index, "embedder")]:
            monkeypatch.setattr(module, name, lambda: model)
        return model

    return switch


@pytest.fixture
def workspace(transactional_db):
    return new_workspace("Support")


def new_workspace(name):
    return create_workspace(name, mission="Help.", by=BY, recall_tokens=BUDGET)


def answer(workspace, text, without=()):
    memory = recall(workspace, text, without=without)
    assert sum(map(tokens_of, [*memory.lessons, *memory.examples])) <= BUDGET
    return memory, search_lessons(workspace, text, 5, without=without)


def fresh_answer(workspace, text, without=()):
    """As another process would give it."""
    with patch.object(index, "_slots", OrderedDict()):
        return answer(workspace, text, without)


@transaction.atomic
def blank(item):
    lock_workspace(item.workspace_id)
    item.versions.update(text="", output="", embedding=None, embedded_with="")
    MemoryItem.objects.filter(pk=item.pk).change(is_active=False)


def change_at_random(workspace, chance):
    def text():
        return " ".join(chance.choices(WORDS, k=chance.choice([1, 2, 12])))

    item = chance.choice(workspace.memory.order_by("current"))
    change = chance.choice(MemoryChange.objects.all())
    moves = [
        lambda: add_lesson(workspace, text(), by=BY, is_provisional=chance.random() < 0.3),
        lambda: add_example(workspace, text(), text(), by=BY),
        lambda: ExampleWriter(workspace, by=BY).add([Example(text(), text()) for _ in range(3)]),
        lambda: reword(item, text(), output=text(), by=BY),
        lambda: set_active(item, not item.is_active, by=BY),
        lambda: set_pinned(item, not item.is_pinned, by=BY),
        lambda: undo_change(change, by=BY),
        lambda: blank(item),
    ]
    with suppress(Refused):
        chance.choice(moves)()


@pytest.mark.parametrize("seed", range(2))
def test_after_random_changes_the_index_answers_as_a_fresh_one(workspace, embed_with, monkeypatch, seed):
    monkeypatch.setattr(index, "BLOCK", 4)
    monkeypatch.setattr(memory_recall, "NEAREST_EXAMPLES_TRIED", 6)
    chance, models = random.Random(seed), [WordCounter("one", 16), None, WordCounter("two", 8)]
    for _ in range(12):
        add_lesson(workspace, " ".join(chance.choices(WORDS, k=8)), by=BY)
        add_example(workspace, " ".join(chance.choices(WORDS, k=2)), "Noted.", by=BY)

    for step in range(45):
        embed_with(models[step // 15])
        for _ in range(chance.randint(1, 3)):
            change_at_random(workspace, chance)
        if chance.random() < 0.3:
            embed_next_examples()
        text = " ".join(chance.choices(WORDS, k=3))
        ids = list(workspace.memory.order_by("current").values_list("id", flat=True))
        without = chance.sample(ids, chance.choice([0, 5]))

        assert answer(workspace, text, without) == fresh_answer(workspace, text, without), step


@pytest.mark.parametrize("model", [None, WordCounter("one", 16)], ids=["by words", "by meaning"])
def test_leaving_items_out_is_like_never_having_had_them(workspace, embed_with, model):
    embed_with(model)
    chance = random.Random(0)
    for _ in range(15):
        add_lesson(workspace, " ".join(chance.choices(WORDS, k=6)), by=BY)
        add_example(workspace, " ".join(chance.choices(WORDS, k=3)), "Noted.", by=BY)
    memory = recall(workspace, "card fee")
    items = [version.item for version in [*memory.lessons[::2], *memory.examples[::2]]]

    left_out = answer(workspace, "card fee", [item.id for item in items])

    assert recall(workspace, "card fee") == memory
    for item in items:
        set_active(item, False, by=BY)
    assert answer(workspace, "card fee") == left_out


def test_a_change_that_was_rolled_back_leaves_no_trace(workspace):
    kept = add_lesson(workspace, "Be brief.", by=BY)
    with transaction.atomic():
        set_active(kept.item, False, by=BY)
        assert recall(workspace, "Hello").lessons == []
        transaction.set_rollback(True)
    add_lesson(workspace, "Be kind.", by=BY)

    assert [lesson.text for lesson in recall(workspace, "Hello").lessons] == ["Be brief.", "Be kind."]


def test_a_task_is_embedded_once_though_it_then_becomes_an_example(workspace, embed_with):
    model = embed_with(WordCounter("one", 16))
    add_example(workspace, "parcel", "Noted.", by=BY)
    recall(workspace, "card fee")
    add_example(workspace, "card fee", "Noted.", by=BY)

    assert recall(workspace, "fee").examples[-1].text == "card fee"
    assert model.read == ["parcel", "card fee", "fee"]


def test_passages_are_embedded_only_once_the_lessons_outgrow_the_budget(workspace, embed_with):
    model = embed_with(WordCounter("one", 16))
    task = "".join(f"Parcel {number} is late, and the card was charged for it.\n" for number in range(75))
    add_example(workspace, "parcel", "Noted.", by=BY)
    add_lesson(workspace, "Be brief.", by=BY)

    assert len(recall(workspace, task).lessons) == 1
    assert model.read == ["parcel", task]

    for number in range(30):
        add_lesson(workspace, f"Ask about order {number} first.", by=BY)
    assert recall(workspace, task).lessons_left_out
    assert [text for text in model.read[2:] if "late" in text] == passages(task)


def test_vectors_from_the_job_are_used_and_not_made_again(workspace, embed_with, monkeypatch):
    monkeypatch.setattr(memory_recall, "EMBEDDED_WHILE_WAITING", 1)
    model = embed_with(WordCounter("one", 16))
    ExampleWriter(workspace, by=BY).add([Example(word, "Noted.") for word in WORDS])
    assert [example.text for example in recall(workspace, "my card").examples] == ["card"]

    embed_next_examples()
    model.read.clear()

    assert len(recall(workspace, "my fee").examples) == 4
    assert model.read == ["my fee"]


def test_a_text_erased_while_it_is_embedded_gets_no_vector(workspace, embed_with):
    model = embed_with(WordCounter("one", 16))
    item = add_example(workspace, "card", "Noted.", by=BY).item
    embed = model.embed
    model.embed = lambda texts: blank(item) or embed(texts)

    assert recall(workspace, "fee").examples == []
    assert MemoryVersion.objects.get().embedding is None


def test_after_one_change_only_that_item_is_read_again(workspace):
    ExampleWriter(workspace, by=BY).add([Example(word, "Noted.") for word in WORDS])
    recall(workspace, "card")
    added = add_example(workspace, "zebra", "Noted.", by=BY).item

    with CaptureQueriesContext(connection) as queries:
        assert recall(workspace, "zebra").examples[-1].text == "zebra"

    ids = workspace.memory.values_list("id", flat=True)
    assert [item_id for item_id in ids if any(item_id in query["sql"] for query in queries)] == [added.id]


def test_the_least_recently_used_workspaces_make_room(transactional_db, monkeypatch):
    monkeypatch.setattr(index, "MOST_BYTES", 60_000)
    index.forget_all()
    workspaces = [new_workspace(word) for word in WORDS[:6]]
    for workspace in workspaces:
        add_lesson(workspace, workspace.name, by=BY)

    for workspace in workspaces * 2:
        assert [lesson.text for lesson in recall(workspace, "Hello").lessons] == [workspace.name]
        assert 0 < index.bytes_held() <= 60_000


@pytest.mark.postgres
def test_threads_that_teach_and_recall_at_once_each_find_their_own(workspace, embed_with):
    embed_with(WordCounter("one", 256))

    def teach_and_recall(name):
        for word in WORDS[:4]:
            add_example(workspace, f"{name} {word}", "Noted.", by=BY)
            assert recall(workspace, f"{name} {word}").examples[-1].text == f"{name} {word}"
        return True

    assert at_once(*(lambda name=name: teach_and_recall(name) for name in WORDS[4:8])) == [True] * 4
    assert answer(workspace, "card") == fresh_answer(workspace, "card")
