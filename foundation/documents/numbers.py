"""Turns a CSV column into numbers, where all of it can be read in only one way."""

import re

from foundation.documents.sheets import Sheet

_SPACES = " \u00a0\u202f'\u2019"
_SIGNS = "-+\u2212"
_MISSING = {"na", "n/a", "#n/a", "nan", "null", "none", "-"}
# Longer ones are card numbers and ids, as is whatever starts with 0.
_MOST_DIGITS = 15


def _pattern(point: str, group: str) -> re.Pattern[str]:
    whole = rf"0|[1-9]\d{{0,{_MOST_DIGITS - 1}}}|[1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{3}}){{1,4}}"
    fraction = rf"[{point}]\d+"
    return re.compile(
        rf"[{_SIGNS}]?(?:(?:{whole})(?:{fraction})?|{fraction})(?:(?<=\d)[eE][-+]\d\d?)?", re.ASCII
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_PLAIN = {
    point: str.maketrans({point: ".", group: None, "\u2212": "-"} | dict.fromkeys(_SPACES))
    for point, group in (".,", ",.")
}


def read_numbers(sheet: Sheet, separator: str) -> None:
    for at, name in enumerate(sheet.columns):
        texts = dict.fromkeys(str(row[at]) for row in sheet.rows if row[at] is not None)
        values = [text for text in texts if text.lower() not in _MISSING]
        points = [point for point, pattern in _PATTERNS.items() if all(map(pattern.fullmatch, values))]
        if not (values and points):
            _note_mixture(sheet, name, values)
            continue
        unclear = next((text for text in values if "," in text or "." in text), "") if points[1:] else ""
        # Where commas part the cells, a point is a decimal point.
        if unclear and not (separator == "," and "." in unclear):
            sheet.notes.append(f"“{name}” is left as text: {unclear} may have decimals or thousands.")
            continue
        plain = {text: text.translate(_PLAIN[points[0]]) for text in values}
        kind = int if all(text.lstrip("-+").isdigit() for text in plain.values()) else float
        numbers = {text: kind(each) for text, each in plain.items()}
        for row in sheet.rows:
            row[at] = numbers.get(str(row[at]))
        if missing := [text for text in texts if text not in plain]:
            sheet.notes.append(f"In “{name}”, “{missing[0]}” is read as empty.")


def _note_mixture(sheet: Sheet, name: str, values: list[str]) -> None:
    odd = [text for text in values if not _PATTERNS["."].fullmatch(text)]
    if odd and 2 * len(odd) < len(values):
        sheet.notes.append(f"“{name}” is left as text, since it holds “{odd[0][:40]}”.")
