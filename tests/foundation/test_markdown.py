import re
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foundation.pages.filters import gist
from foundation.pages.markdown import MAX_CHARACTERS, render_markdown

pytestmark = pytest.mark.standalone
PIECES = [
    "<script>",
    "<img src=x ",
    "onerror=",
    ">",
    "![a](",
    "[a](",
    "javascript:",
    "//x",
    ")",
    "```",
    "\n",
    '"',
    "# ",
]


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_text_becomes_a_script_an_image_or_a_handler(text):
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))

    parser.feed(render_markdown(text))

    for tag, attributes in tags:
        assert tag in ("p", "a", "br", "pre", "code", "blockquote")
        assert set(attributes) <= {"href", "rel", "class"}
        assert not attributes.get("href", "").startswith("javascript")


@pytest.mark.parametrize(
    "text",
    [
        f"[a]: http://example.com/{'x' * 20_000}\n\n" + "[a] " * 7000,
        ("|a" * 250 + "\n" + "|-" * 250 + "\n" + "a\n" * 250 + "\n") * 30,
        ("|a" * 250 + "\r" + "|-" * 250 + "\r" + "a\r" * 250 + "\r") * 30,
        ("> " + "|a" * 250 + "\n> " + "|-" * 250 + "\n" + "> a\n" * 250 + ">\n") * 20,
        ">" * MAX_CHARACTERS,
    ],
    ids=["references", "tables", "tables with returns", "quoted tables", "nesting"],
)
def test_a_small_text_cannot_make_a_huge_page(text):
    assert len(text) <= MAX_CHARACTERS
    assert len(render_markdown(text)) < 5 * len(text)


def test_ordinary_markdown_is_rendered():
    html = render_markdown(
        "# Title\n\n**Bold** [link](https://example.com)\n\n| A |\n|---|\n| 1 |\n\n```py\nimport x\n```"
    )

    assert {"strong", "a", "table", "pre", "span"} <= set(re.findall(r"<(\w+)", html))


@pytest.mark.parametrize(
    "text",
    [
        '[docs](https://example.com "planted")',
        '![logo](https://example.com/a.png "planted")',
        "[](https://example.com/planted)",
        "[ ](https://example.com/planted)",
        "```py planted\nx = 1\n```",
        "| A |\n|---|\n| 1 | planted |",
        "> | A |\n> |---|\n> | 1 | planted |",
        "[planted]: https://example.com",
    ],
)
def test_a_reviewer_can_read_every_word_that_they_approve(text):
    assert "planted" in re.sub("<[^>]+>", "", render_markdown(text))


def test_a_gist_keeps_the_words_of_code_and_tables_but_not_their_frames():
    brief = "## Goal\nCheck it.\n```sql\nSELECT 1\n```\n| a | b |\n|---|--:|\n| 1 | 2 |"

    assert gist(brief, 200) == "Goal: Check it. SELECT 1 | a | b | | 1 | 2 |"
