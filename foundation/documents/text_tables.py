"""The table in CSV, JSON Lines or a JSON list of objects."""

import csv
import io
import json
from collections.abc import Iterator
from typing import Any

from foundation.documents.numbers import read_numbers
from foundation.documents.sheets import Allowance, Cell, Sheet, sheet_of
from foundation.errors import Refused
from foundation.llm.json_text import parse_json
from foundation.tables import limits
from foundation.tables.delimited import BAD_QUOTE, likely_separator
from foundation.tables.json_lines import is_json
from foundation.tables.reader import check_text, without_fence
from foundation.text import storable


def sheet_in(text: str, notes: list[str]) -> Sheet | None:
    text = without_fence(text)
    check_text(text)
    if is_json(text):
        sheet = _from_objects(_objects(text))
    else:
        separator = likely_separator(text)
        sheet = sheet_of("", _rows(text, separator), Allowance(), separator)
    if sheet:
        sheet.notes += notes
    return sheet


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            yield row
            line = reader.line_num + 1
    except csv.Error:
        raise Refused(f"Line {line}: {BAD_QUOTE}") from None


def _objects(text: str) -> Iterator[tuple[str, Any]]:
    if text.lstrip().startswith("["):
        yield from ((f"Item {number}", each) for number, each in enumerate(_parsed(text, ""), 1))
        return
    for number, line in enumerate(io.StringIO(text), 1):
        if (content := line.lstrip("\ufeff").strip()) and not content.startswith(("#", "//")):
            yield f"Line {number}", _parsed(content, f"Line {number}: ")


def _parsed(text: str, place: str) -> Any:
    try:
        return parse_json(text)
    except ValueError as error:
        problem = str(error).replace(" at line 1, ", " at ")
        raise Refused(f"{place}It is not valid JSON: {problem}.") from None


def _from_objects(objects: Iterator[tuple[str, Any]]) -> Sheet | None:
    columns: dict[str, None] = {}
    rows: list[list[Cell]] = []
    allowance = Allowance()
    for place, each in objects:
        if not isinstance(each, dict):
            raise Refused(f"{place}: It is not a JSON object.")
        columns |= dict.fromkeys(each)
        if len(columns) > limits.COLUMNS:
            raise Refused(f"It has more than {limits.COLUMNS:,} keys.")
        if each:
            allowance.spend(len(columns))
            rows.append([_cell(each.get(name)) for name in columns])
    for row in rows:
        allowance.spend(len(columns) - len(row))
        row += [None] * (len(columns) - len(row))
    names = list(map(storable, columns))
    return Sheet("", names, *read_numbers(names, rows, "")) if rows else None


def _cell(value: Any) -> Cell:
    cell: Cell = json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
    return storable(cell.replace("\0", "")) if isinstance(cell, str) else cell
