"""What the router answers with."""

from dataclasses import dataclass

from supervision.models import Decision
from workspaces.models import Workspace


def percent(confidence: float) -> int:
    """Rounded down, so that it never looks certain, or as if it had reached the threshold."""
    return int(100 * confidence)


@dataclass(frozen=True)
class Candidate:
    workspace: Workspace
    # The chance that it is a right worker. Those that fit alike each have their joint chance.
    confidence: float
    # Why it is unavailable now, or "".
    held: str = ""

    @property
    def percent(self) -> int:
        return percent(self.confidence)


@dataclass(frozen=True)
class Guessed:
    """Kept with a decision, so that its outcome can calibrate later ones."""

    workspace_ids: tuple[str, ...]
    made_with: str
    odds: float
    confidence: float


@dataclass(frozen=True)
class Routed:
    workspace: Workspace | None
    candidates: list[Candidate]
    confidence: float | None
    rationale: str
    decider: Decision.Decider
    needs_plan: bool = False
    guesses: tuple[Guessed, ...] = ()
