from reviews.models import autonomy, replays
from reviews.models.assessments import Assessment, Check, Result
from reviews.models.verdicts import Scorecard, Verdict, Verdicts

__all__ = ["Assessment", "Check", "Result", "Scorecard", "Verdict", "Verdicts", "autonomy", "replays"]
