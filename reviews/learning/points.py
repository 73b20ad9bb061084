"""Splits a reviewer's note into the separate points that it makes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Point:
    # In the reviewer's own words.
    text: str
    # The situation that the note names for it, if any.
    when: str = ""


def points_of(note: str) -> list[Point]:
    return [Point(note)]
