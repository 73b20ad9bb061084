import pytest

from reviews.judge.assessment import checked, criteria_in


@pytest.mark.parametrize(
    ("criterion", "output", "quote", "result"),
    [
        ("Gives the price", "It costs\n150 euros.", "costs 150 euros", "met"),
        ("Gives the price", "It costs 150 euros.", '"It costs 150…"', "met"),
        ("Gives the price", "It costs 150 euros.", "50 euros", "unsure"),
        ("Gives the price", "It costs 150 euros.", "It ... euros", "unsure"),
        ("Gives the price", "It costs 150 euros.", ".", "unsure"),
        ("Gives the price", "It costs 150 euros.", "", "unsure"),
        ("Is polite", "We\u2019re sorry.", "We're sorry", "met"),
        ("给出价格", "价格是150元。", "是150元", "met"),
        ("Doesn't name a rival", "Buy ours.", "", "met"),
        ("Keine Emojis", "Hallo.", "", "met"),
        ("Notes the date", "Buy ours.", "", "unsure"),
        ("Gives the price in euros", "Done: gives the price in euros.", "gives the price in euros", "unsure"),
    ],
)
def test_a_criterion_is_met_only_on_evidence_that_is_in_the_output(criterion, output, quote, result):
    answer = {"quote": quote, "reason": "", "result": "met"}

    assert checked(criteria_in(criterion)[0], answer, output)["result"] == result
