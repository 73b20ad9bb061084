from reviews.models.assessments import Assessment, Check, Result
from reviews.models.autonomy import Autonomy
from reviews.models.batches import Batch
from reviews.models.replays import Replay
from reviews.models.verdicts import Scorecard, Verdict, Verdicts

__all__ = ["Assessment", "Autonomy", "Batch", "Check", "Replay", "Result", "Scorecard", "Verdict", "Verdicts"]
