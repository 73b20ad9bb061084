"""Reads and checks a file's rows. It needs no database."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from foundation import limits
from foundation.addresses import checked_link
from foundation.errors import Refused, checked_text
from foundation.files.reader import read_table
from foundation.files.tables.columns import BadRows, NoHeader, Row, Table, listed, plain_name
from foundation.text import storable

# Each field, and the columns that fill it unless another is chosen.
FIELDS = {
    "title": ["title"],
    "brief": ["brief"],
    "criteria": ["criteria", "acceptance criteria"],
    "priority": ["priority"],
    "reference": ["reference"],
    "source_url": ["source_url", "sourceUrl", "source link"],
}
# With what trackers and help desks call them. A bare number is not among them: 1 may be either end.
PRIORITIES = {
    "low": "lowest, very low, minor, trivial, nice to have, p3, p4, p5, niedrig, basse, baja, baixa",
    "normal": "medium, med, mid, moderate, average, standard, regular, default, routine, none, no, "
    "not set, unset, undefined, n/a, p2, mittel, moyenne, normale, media, média",
    "high": "higher, major, important, p1, hoch, haute, alta",
    "urgent": "highest, very high, top, critical, blocker, showstopper, immediate, emergency, asap, p0, "
    "dringend, kritisch, urgente, critique, crítica",
}
_BY_WORD = {word: name for name, words in PRIORITIES.items() for word in (name, *words.split(", "))}
# As in “2 - High”, “P1: High”, “High (2)” and “High priority”.
_AROUND_A_PRIORITY = re.compile(r"^\W*(p?\d\W+(?=[^\W\d]))?|( priority)?\W*(\(\d\))?$")
_ESSENTIAL = ("title", "brief")
_LIMITS = {"brief": limits.BRIEF, "criteria": limits.CRITERIA, "reference": limits.REFERENCE}


@dataclass(frozen=True)
class Heading:
    """A file's header, and the rows that could be chosen instead."""

    line: int
    top: dict[int, list[str]]
    columns: list[str]


def read_rows(data: bytes, chosen: Mapping[str, str], encoding: str = "", header_line: int = 0) -> Table:
    """Read and check the rows. `chosen` has the column of any field, or "" to leave the field out."""
    if not is_enough(chosen):
        raise Refused("Choose the column that has the title, the brief or both.")
    wanted = _wanted(chosen)
    essential = [name for field in _ESSENTIAL for name in wanted[field]]
    columns = list(dict.fromkeys(name for names in wanted.values() for name in names))
    table = read_table(data, [], columns, one_of=essential, encoding=encoding, header_line=header_line)
    present = set(map(plain_name, table.columns))
    if absent := [name for name in chosen.values() if name and plain_name(name) not in present]:
        raise Refused(f"The file has no column {listed(absent)}. It has {listed(table.columns)}.")
    sources = {}
    for field, names in wanted.items():
        if len(found := [name for name in names if plain_name(name) in present]) > 1:
            raise Refused(f"The columns {listed(found)} mean the same. Choose one, or remove one.")
        if found:
            sources[field] = found[0]
    table.rows = [Row(row.line, {f: row.values[name] for f, name in sources.items()}) for row in table.rows]
    bad = BadRows(table)
    for row in table.rows:
        try:
            _check_row(row.values)
        except Refused as refusal:
            bad.add(row.line, str(refusal))
    bad.refuse_if_any()
    _translate_priorities(table)
    return table


def heading_of(data: bytes, encoding: str = "", header_line: int = 0) -> Heading:
    """Find a file's header and the columns to choose among, also where none is one of ours."""
    try:
        table = read_table(
            data, [], _ESSENTIAL, one_of=_ESSENTIAL, encoding=encoding, header_line=header_line
        )
        line, top, names = table.header_line, table.top, table.columns
    except NoHeader as missing:
        line, top = missing.line, missing.top
        if not (names := top.get(line, [])):
            raise
    columns = dict.fromkeys(" ".join(storable(name).split()) for name in names if plain_name(name))
    return Heading(line, top, list(columns))


def first_row(data: bytes, heading: Heading, encoding: str = "") -> dict[str, str]:
    """Return the first row under the file's own column names, to choose by."""
    names = heading.columns
    table = read_table(data, [], names, one_of=names, encoding=encoding, header_line=heading.line)
    return table.rows[0].values


def is_enough(chosen: Mapping[str, str]) -> bool:
    return any(_wanted(chosen)[field] for field in _ESSENTIAL)


def usual_choice(columns: Sequence[str]) -> dict[str, str]:
    by_plain_name = {plain_name(column): column for column in columns}
    return {
        field: next(filter(None, (by_plain_name.get(plain_name(name)) for name in names)), "")
        for field, names in FIELDS.items()
    }


def title_and_brief(values: Mapping[str, str]) -> tuple[str, str]:
    """Return a row's title and brief. A title alone is the brief, from which a title is then made."""
    title, brief = values.get("title", ""), values.get("brief", "")
    return (title, brief) if brief else ("", title)


def request_text(values: Mapping[str, str]) -> str:
    """Join a row's brief and criteria, since a request has no field for criteria."""
    brief, criteria = title_and_brief(values)[1], values.get("criteria")
    return f"{brief}\n\nAcceptance criteria:\n{criteria}" if criteria else brief


def _wanted(chosen: Mapping[str, str]) -> dict[str, list[str]]:
    """List each field's possible columns, in one spelling each, since two fields may share one."""
    spellings: dict[str, str] = {}
    return {
        field: [
            spellings.setdefault(plain_name(name), name)
            for name in ([chosen[field]] if field in chosen else usual)
            if name
        ]
        for field, usual in FIELDS.items()
    }


def _priority(text: str) -> str:
    """Translate a tracker's word into a priority, or into nothing if it is not known."""
    word = _AROUND_A_PRIORITY.sub("", plain_name(text))
    return _BY_WORD.get(word, "") if word else "normal"


def _translate_priorities(table: Table) -> None:
    meanings = {}
    for row in table.rows:
        if (text := row.values.get("priority")) and text.lower() not in PRIORITIES:
            row.values["priority"] = meanings[text] = _priority(text)
    if said := [f"{listed([text])} as {name}" for text, name in meanings.items()]:
        table.notes.append(f"Priorities are read so: {', '.join(said[:10])}.")


def _check_row(values: Mapping[str, str]) -> None:
    title, brief = title_and_brief(values)
    if not brief:
        raise Refused("It has neither a title nor a brief.")
    checked_text(title, "title", limits.TITLE, required=False)
    for field, limit in _LIMITS.items():
        checked_text(values.get(field, ""), field, limit, required=False)
    checked_text(request_text(values), "brief, with its criteria,", limits.BRIEF)
    if (priority := values.get("priority")) and not _priority(priority):
        raise Refused(f"Its priority is {listed([priority])}. Use one of: {', '.join(PRIORITIES)}.")
    if link := values.get("source_url"):
        checked_link(link, "source_url")
