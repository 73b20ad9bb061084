"""Pages of a list that may be too long to count."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet

if TYPE_CHECKING:
    _Paginator = Paginator[Any]
else:
    _Paginator = Paginator

# Beyond this, reading the keys costs more than searching a second time.
MOST_KEYS = 1000


class LongList(_Paginator):
    """Counts only to the first multiple of `step` from the end of the page that is wanted."""

    def __init__(self, rows: QuerySet[Any], size: int, *, wanted: int, step: int) -> None:
        super().__init__(rows, size)
        self._rows, self._most = rows, wanted * size + -(wanted * size) % step

    @cached_property
    def count(self) -> int:
        return len(self._keys) if self._most <= MOST_KEYS else int(self._keys.count())

    def page(self, number: int | str) -> "Page[Any]":
        """Where the count has found the rows, they are not searched for again."""
        if self._most > MOST_KEYS:
            return super().page(number)
        number = self.validate_number(number)
        keys = self._keys[(number - 1) * self.per_page : number * self.per_page]
        return Page(self._rows.filter(pk__in=keys), number, self)

    @cached_property
    def _keys(self) -> Any:
        return self._rows.values_list("pk", flat=True)[: self._most + 1]

    @property
    def size_in_words(self) -> str:
        return f"more than {self._most:,}" if self.count > self._most else f"{self.count:,}"
