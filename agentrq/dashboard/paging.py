"""Pages of a list that may be too long to count."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from django.core.paginator import Paginator
from django.db.models import QuerySet

if TYPE_CHECKING:
    _Paginator = Paginator[Any]
else:
    _Paginator = Paginator


class LongList(_Paginator):
    """Counts only to the first multiple of `step` from the end of the page that is wanted."""

    def __init__(self, rows: QuerySet[Any], size: int, *, wanted: int, step: int) -> None:
        super().__init__(rows, size)
        self._rows, self._most = rows, wanted * size + -(wanted * size) % step

    @cached_property
    def count(self) -> int:
        keys: Any = self._rows.values("pk")
        return int(keys[: self._most + 1].count())

    @property
    def size_in_words(self) -> str:
        return f"more than {self._most:,}" if self.count > self._most else f"{self.count:,}"
