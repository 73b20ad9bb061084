"""Reads that several pages share."""

from django.db.models import Case, OuterRef, Subquery, When

from reviews.comments.models import Comment


def or_first_comment(field: str) -> Case:
    """Select a verdict's words in this field or, where it has only comments, the first of those."""
    first = Comment.objects.filter(verdict=OuterRef("pk")).order_by("-teaches", "path", "first_line")
    return Case(
        When(**{field: ""}, comment_count__gt=0, then=Subquery(first.values("text")[:1])), default=field
    )
