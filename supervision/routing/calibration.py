"""Corrects stated odds by how they have turned out."""

from dataclasses import dataclass

import numpy as np
from django.db.models import QuerySet

from foundation.prepared import prepared
from supervision.models import Guess

# Guesses are calibrated by what made them: an embedding model's name, this, or CHAT and a chat model's name.
WORDS = "Words alone"
CHAT = "chat:"
OUTCOMES_USED = 500
# Beyond this, odds say no more, and one surprise would outweigh many other outcomes.
_LONGEST_ODDS = 8.0
# The slope and shift that change nothing, and how firmly each is believed before there are outcomes.
_PRIOR = np.array([1.0, 0.0])
_FIRMNESS = np.diag([25.0, 1.0])
_LEAST_SLOPE = 0.1
_SUREST = 0.999


@dataclass(frozen=True)
class Calibration:
    slope: float
    shift: float

    def confidence(self, odds: float) -> float:
        chance = 1 / (1 + np.exp(-self.slope * min(odds, _LONGEST_ODDS) - self.shift))
        return min(float(chance), _SUREST)


def log_odds(chance: float) -> float:
    chance = min(max(chance, 1e-9), 1 - 1e-9)
    return float(np.log(chance / (1 - chance)))


def calibration_of(made_with: str) -> Calibration:
    """Platt scaling with a prior, from the latest outcomes. Two numbers are quick enough to fit each time."""
    rows = np.array(list(_latest_outcomes(made_with)), float).reshape(-1, 2)
    inputs = np.column_stack([rows[:, 0].clip(-_LONGEST_ODDS, _LONGEST_ODDS), np.ones(len(rows))])
    fit = _PRIOR.copy()
    for _ in range(50):
        expected = 1 / (1 + np.exp(-inputs @ fit))
        gradient = inputs.T @ (rows[:, 1] - expected) - _FIRMNESS @ (fit - _PRIOR)
        step = np.linalg.solve((inputs.T * expected * (1 - expected)) @ inputs + _FIRMNESS, gradient)
        # A full Newton step overshoots when sure guesses have all been wrong.
        fit += step / max(1, np.abs(inputs @ step).max(initial=0))
        if np.abs(step).max() < 1e-4:
            break
    return Calibration(max(_LEAST_SLOPE, float(fit[0])), float(fit[1]))


@prepared
def _latest_outcomes(made_with: str) -> QuerySet[Guess, tuple[float, bool | None]]:
    checked = Guess.objects.filter(made_with=made_with, was_right__isnull=False).order_by("-id")
    return checked.values_list("odds", "was_right")[:OUTCOMES_USED]
