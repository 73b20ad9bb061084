"""Telling talk from work, and checking a reply's figures."""

import pytest

from foundation.accounts.actors import COMMAND_LINE
from foundation.pages.markdown import render_markdown
from supervision.requests.models import Request
from supervision.routing.matcher import Matcher
from supervision.routing.models import Sample
from supervision.talk.figures import link_figures
from supervision.talk.recognition import is_talk
from supervision.talk.tools import Fact
from tests.real_models import real_embedder
from workspaces.services import create_workspace

MISSIONS = {
    "Support": "Answer customers' questions about orders, charges and visits.",
    "Research": "Research markets and competitors.",
}
TALK = [
    "Which worker needs attention?",
    "what is stuck",
    "What did we spend?",
    "Why did this go to Support?",
    "What has Support learned this week?",
    "tell support never to say “your order is on its way”",
    "make a worker for invoices",
    "Do this every Monday",
]
WORK = [
    "Why was I charged twice, what did I spend last month?",
    "Which of your workers is coming on Friday?",
    "What did we spend on the Acme campaign?",
    "Which countries do you support?",
    "Research what workers in Spain earn.",
    "Answer this customer: what is stuck?",
    "What did that cost?",
    f"What did we spend {'in all ' * 38}x",
]
FACTS = [
    Fact("Support did 3 tasks, of which 50% were approved.", "/support/"),
    Fact("Research has 3 lessons, and spent $1,200 since 4 Feb 2027.", "/research/"),
    Fact("“Pay invoice 77. Now” has waited since 2026-03-01.", "/task/"),
]


@pytest.mark.parametrize("has_embeddings", [False, True])
def test_talk_is_told_from_a_customers_question(db, settings, has_embeddings):
    if has_embeddings:
        settings.EMBEDDING_MODEL = real_embedder().name
    team = [create_workspace(name, mission=text, by=COMMAND_LINE) for name, text in MISSIONS.items()]
    matcher = Matcher(team)

    assert [text for text in TALK + WORK if is_talk(text, team, matcher)] == TALK
    assert is_talk("What did that cost?", team, matcher, after=Request.About.WORK)
    assert is_talk("Make a worker for invoices", [], None)
    assert is_talk("Make Support drop the rule about apologies.", team, matcher) == has_embeddings
    Sample.objects.create(workspace=team[0], text="what is stuck", source=Sample.Source.CHOICE)
    assert not is_talk("what is stuck", team, Matcher(team))


@pytest.mark.parametrize(
    ("words", "linked"),
    [
        (
            "Research has 3 lessons. Support did three.",
            "Research has [3](/research/) lessons. Support did [three](/support/).",
        ),
        (
            "1. Tier 2 spent $1200.00\n2. It is 50 %",
            "1. Tier 2 spent [$1200.00](/research/)\n2. It is [50 %](/support/)",
        ),
        ("Since February 4, in 2027", "Since [February 4](/research/), in [2027](/research/)"),
        (
            "“Pay invoice 77. Now” since 2026-03-01",
            "[“Pay invoice 77. Now”](/task/) since [2026-03-01](/task/)",
        ),
    ],
)
def test_each_figure_links_to_the_fact_that_its_sentence_is_about(words, linked):
    result = link_figures(words, FACTS, ["Tier 2"])
    assert (result.text, result.unfounded) == (linked, [])


@pytest.mark.parametrize(
    "words",
    [
        "$3",
        "3%",
        "50",
        "1,200",
        "$1.2k",
        "3 million",
        "“about 9”",
        "`9`",
        "\uff19",
        "March 2026",
        "4 tasks",
        "4 Feb 2026",
        "one task",
        "10",
    ],
)
def test_a_figure_that_no_fact_has_is_found(words):
    assert link_figures(words, FACTS, ["10"]).unfounded


@pytest.mark.parametrize(
    "words",
    [
        "[a](/x)",
        "[[a](/x)](/y)",
        "![a](//e.org)",
        "<https://e.org>",
        "<a@e.org>",
        "[a]: /x",
        "[a](<ht\ttp://e.org>)",
        "www.e.org",
    ],
)
def test_a_model_cannot_make_a_link(words):
    text = link_figures(words, FACTS).text
    assert not any(each in text for each in ("](", "http:", "https:", "www."))
    assert "<a " not in render_markdown(text)
