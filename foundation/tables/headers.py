"""Tells a table's header from the titles and remarks above it, by the shape of the rows alone."""

import re
from collections import Counter
from collections.abc import Sequence

# An empty cell is None or blank.
Cells = Sequence[object]

_NUMBER = re.compile(r"[-+(]?[$€£¥₹]? ?[-+]?[\d.,]*\d[\d.,]* ?[$€£¥₹%]?\)?")
# "# Exported on …" and "Period:", but not a column called "#" or "# of orders".
_REMARK = re.compile(r"#+ ?(?!of )\w+ .*|//.*|.*:")
_LONGEST_LABEL = 3


def header_position(top: Sequence[Cells]) -> int:
    """Find the first row that is about as full as the table's, and is no remark. No row may be empty."""
    sizes = Counter(size for size in map(filled, top) if size > 1)
    if not sizes:
        return 0
    usual = max(sizes, key=lambda size: (sizes[size], size))
    # One name may be missing, as above the row numbers that pandas writes.
    wide = [at for at, row in enumerate(top) if filled(row) >= usual - (is_empty(row[0]) and usual > 2)]
    wide = [at for at in wide if filled(top[at]) > 1]
    first = next((at for at in wide if not is_remark(top[at])), wide[0])
    if not first or _has_digits(above := top[first - 1]):
        return first
    if is_remark(above):
        # "# Units sold" starts like a remark. It is a name if its row is the only one that can be the header.
        is_data = _has_digits(top[first]) or (_is_labels(above) and not str(above[0]).endswith(":"))
        return first - (filled(above) >= usual and is_data and not _is_years(top[first]))
    # A header that names fewer columns than the rows fill is still a row of words above one with numbers.
    return first - (
        2 * filled(above) > usual and any(map(is_number, top[first])) and not _is_years(top[first])
    )


def filled(row: Cells) -> int:
    return sum(not is_empty(cell) for cell in row)


def is_empty(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def is_number(cell: object) -> bool:
    return len(text := str(cell).strip()) < 40 and bool(_NUMBER.fullmatch(text))


def is_year(cell: object) -> bool:
    return bool(re.fullmatch(r"(19|20)\d\d", str(cell)))


def is_remark(row: Cells) -> bool:
    return bool(_REMARK.fullmatch(str(row[0])[:200])) and not str(row[-1]).endswith(":")


def _has_digits(row: Cells) -> bool:
    """In a number, a date or an id, but not in a name such as “Q1” or “Sales 2024”."""
    return any(is_number(cell) or re.match(r"\s*(\d|[A-Z]+-\d)", str(cell)[:40]) for cell in row)


def _is_labels(row: Cells) -> bool:
    names = [str(cell).lstrip("#/ ") for cell in row if not is_empty(cell)]
    return all(name[:1].isupper() and len(name.split()) <= _LONGEST_LABEL for name in names)


def _is_years(row: Cells) -> bool:
    numbers = [str(cell).strip() for cell in row if is_number(cell)]
    return len(set(numbers)) > 1 and all(map(is_year, numbers))
