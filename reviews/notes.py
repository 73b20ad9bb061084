"""Reviewers' notes: their own words apart from what they quote, and the notes worth offering again."""

import re
from collections import Counter

from django.db.models import QuerySet

from foundation.prepared import prepared
from foundation.text import sameness_key, with_plain_line_ends
from reviews.models import Verdict

VERDICTS_READ = 500
MOST_OFFERED = 9
MOST_FREQUENT = 6
# ">500 euros" and ">= 3 days" are comparisons. Quote always leaves a space after the mark.
_QUOTED_LINE = re.compile(r"^[ \t]*>(?![=\d$€£]).*$", re.MULTILINE)


def without_quotes(note: str) -> str:
    """A `>` line is the worker's untrusted text and may hold a customer's details: no lesson may keep it."""
    own = _QUOTED_LINE.sub("", with_plain_line_ends(note))
    return re.sub(r"\n{3,}", "\n\n", own).strip()


def usual_notes(workspace_id: str) -> list[str]:
    """The most frequent, then the most recent. Those meant for one task only are not offered for another."""
    wordings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for note in filter(None, map(without_quotes, _latest_notes(workspace_id))):
        key = sameness_key(note)
        wordings.setdefault(key, note)
        counts[key] += 1
    frequent = [key for key, count in counts.most_common(MOST_FREQUENT) if count > 1]
    return [wordings[key] for key in dict.fromkeys([*frequent, *wordings])][:MOST_OFFERED]


@prepared
def _latest_notes(workspace_id: str) -> QuerySet[Verdict, str]:
    latest = Verdict.objects.filter(workspace_id=workspace_id).values("pk")[:VERDICTS_READ]
    verdicts = Verdict.objects.on_the_worker().filter(
        pk__in=latest, kind__in=(Verdict.Kind.REVISE, Verdict.Kind.REJECT), this_task_only=False
    )
    return verdicts.values_list("note", flat=True)
