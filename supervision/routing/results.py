"""What the router answers with."""

from dataclasses import dataclass

from supervision.models import Decision
from workspaces.models import Workspace


@dataclass(frozen=True)
class Candidate:
    workspace: Workspace
    # The chance that it is the right worker.
    confidence: float
    # Why it is unavailable now, or "".
    held: str = ""


@dataclass(frozen=True)
class Guess:
    """Kept with a decision, so that its outcome can calibrate later ones."""

    workspace_id: str
    odds: float
    made_with: str


@dataclass(frozen=True)
class Routed:
    workspace: Workspace | None
    candidates: list[Candidate]
    confidence: float | None
    rationale: str
    decider: Decision.Decider
    needs_plan: bool = False
    guess: Guess | None = None
