"""Diffs from the real git, read back."""

import random

import pytest

from foundation.diffs import files_of, lines_of
from tests.repositories import Repo

pytestmark = pytest.mark.standalone
NAMES = ["plain.py", "with space.txt", "é/ü ñ.md", 'quo"te\\.txt', "tab\there", "new\nline", "a b/c b/d"]


def diff_of(tmp_path, before, after):
    repo = Repo(tmp_path, before)
    return repo.diff(repo.git("rev-parse", "HEAD"), repo.commit(after))


@pytest.mark.parametrize("content", ["one\n", "", b"\0\1"])
def test_any_name_is_read_back(tmp_path, content):
    files = files_of(diff_of(tmp_path, {}, dict.fromkeys(NAMES, content)))

    assert {(file.path, file.status) for file in files} == {(name, "added") for name in NAMES}
    assert {file.is_binary for file in files} == {isinstance(content, bytes)}


def test_renames_and_deletions(tmp_path):
    text = "".join(f"line {number}\n" for number in range(20))
    after = {"old name": None, 'new "name"': text + "more\n", "gone": None}

    files = files_of(diff_of(tmp_path, {"old name": text, "gone": "x\n"}, after))

    assert [(each.old_path, each.path, each.status, each.added, each.removed) for each in files] == [
        ("gone", "gone", "deleted", 0, 1),
        ("old name", 'new "name"', "renamed", 1, 0),
    ]


def test_lines_have_their_numbers_even_if_they_look_like_a_diff(tmp_path):
    chance = random.Random(1)
    lines = ["diff --git a/x b/x", "@@ -1 +1 @@", "++ b/y", "-- a/y", "", "form\ffeed", "\\ No", *"abcdef"]
    before, after = ({f"f{n}": chance.choices(lines, k=40) for n in range(30)} for _ in range(2))
    diff = diff_of(
        tmp_path, *({name: "\n".join(rows) for name, rows in each.items()} for each in (before, after))
    )

    assert {file.path for file in files_of(diff)} == set(before)
    for file in files_of(diff):
        read = list(lines_of(diff, file))
        assert all(line.text == before[file.path][line.old - 1] for line in read if line.old)
        assert all(line.text == after[file.path][line.new - 1] for line in read if line.new)
        assert [file.added, file.removed] == [sum(line.sign == sign for line in read) for sign in "+-"]
