"""The corrections benchmark measures fairly only if its scripted reviewer is consistent."""

import random

import pytest

from benchmarks.corrections import replies, summaries
from benchmarks.corrections.reviewer import Case, review

PIECES = (
    *("Dear Olga,", "Thanks for getting in touch.", "TL;DR:", "In short:", "Source: OpenReview", "**Steps**"),
    *("Best, Harbour Support", "Warm regards, the Harbour team", "\n1. Open the app.", "\n- Tap it.", "\n\n"),
    *("I'm sorry, but it is late.", "We apologize.", "Please freeze your card.", "It was cut off in the"),
    *(
        "Our paper (a draft) is new.",
        "Tell the security team.",
        "See a) and (b.",
        "It goes on" + " and on" * 30 + ".",
    ),
)


@pytest.mark.parametrize("job", [replies, summaries])
def test_the_reviewer_approves_its_own_edit(job):
    chance = random.Random(1)
    for _ in range(500):
        case = Case("A brief.", chance.random() < 0.5, ("It is being looked into.",))
        standard = job.standard(case, has_changed=chance.random() < 0.5)
        output = " ".join(chance.choices(PIECES, k=chance.randrange(8)))

        verdict = review(output, case, standard, chance)

        assert bool(verdict.broken) == bool(verdict.note) == bool(verdict.edit)
        assert review(verdict.edit or output, case, standard, chance).broken == [], output
