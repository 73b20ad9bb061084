import re
from html import unescape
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


@pytest.mark.parametrize(
    "text",
    [
        r"\( 3*4*5 \) and \[ a_1 * b_2 \]",
        r"$x_1 *y* z$ or $$\{a\}*b*$$",
        "2*3*4, (a+b)*c*(d) and x**2 + y**2",
        "4111****1111 and 5500****0004",
        "src/**/*.py, docs/*/a/* and __init__.py",
        r"C:\data\_old\*.txt, \\server\share and \d+\.\d+",
        "π*r*r, λ*β*δ, цена*5*2 and 2*-3*-4",
        "SELECT COUNT(*), a.*, b.* FROM a HAVING COUNT(*) = x^* + y^*",
        "handlers[0](event) and [the file](sandbox:/a.csv)",
        "Write &amp; or ?a=1&copy;",
    ],
)
def test_what_is_meant_literally_keeps_every_sign(text):
    assert unescape(render_markdown(text)) == f"<p>{text}</p>\n"


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("**$5** or **$6**, *now* \\*", "<strong>$5</strong> or <strong>$6</strong>, <em>now</em> *"),
        ("**Yes**/**No**, 是**的**了", "<strong>Yes</strong>/<strong>No</strong>, 是<strong>的</strong>了"),
        (
            "**/month** and **.env** and **Note:** x",
            "<strong>/month</strong> and <strong>.env</strong> and <s",
        ),
        ("|a|\n|-|\n|b<br>c<BR />`<br>`|", "<td>b<br>\nc<br>\n<code>&lt;br&gt;</code></td>"),
        ("2. a\n5. b", '<li value="5">b'),
        ("- old\n+ new", "<li>+ new"),
    ],
)
def test_formatting_still_works(text, html):
    assert html in render_markdown(text)
