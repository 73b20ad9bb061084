"""Reads and checks a file's rows. It needs no database."""

from collections.abc import Iterable, Mapping, Sequence

from foundation import limits
from foundation.errors import Refused, checked_text
from foundation.links import checked_link
from foundation.tables import BadRows, NoHeader, Row, Table, read_table
from foundation.tables.columns import listed, plain_name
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
PRIORITIES = ("low", "normal", "high", "urgent")
_ESSENTIAL = ("title", "brief")
_LIMITS = {"brief": limits.BRIEF, "criteria": limits.CRITERIA, "reference": limits.REFERENCE}


def read_rows(data: bytes, chosen: Mapping[str, str], encoding: str = "") -> Table:
    """`chosen` has the column of any field, or "" to leave it out. A row has the fields that the file has."""
    if not is_enough(chosen):
        raise Refused("Choose the column that has the title, the brief or both.")
    wanted = _wanted(chosen)
    essential = [name for field in _ESSENTIAL for name in wanted[field]]
    table = read_table(data, [], _distinct(wanted.values()), one_of=essential, encoding=encoding)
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
    _check(table)
    return table


def columns_in(data: bytes, encoding: str = "") -> list[str]:
    """The names to choose among, also where none is one of ours."""
    try:
        names: Sequence[str] = read_table(data, [], _ESSENTIAL, one_of=_ESSENTIAL, encoding=encoding).columns
    except NoHeader as missing:
        if not (names := missing.likely_columns):
            raise
    return list(dict.fromkeys(" ".join(storable(name).split()) for name in names if plain_name(name)))


def first_row(data: bytes, columns: Sequence[str], encoding: str = "") -> dict[str, str]:
    """Under the file's own names, to choose by."""
    return dict(read_table(data, [], columns, one_of=columns, encoding=encoding).rows[0].values)


def is_enough(chosen: Mapping[str, str]) -> bool:
    return any(_wanted(chosen)[field] for field in _ESSENTIAL)


def usual_choice(columns: Sequence[str]) -> dict[str, str]:
    by_plain_name = {plain_name(column): column for column in columns}
    return {
        field: next(filter(None, (by_plain_name.get(plain_name(name)) for name in names)), "")
        for field, names in FIELDS.items()
    }


def title_and_brief(values: Mapping[str, str]) -> tuple[str, str]:
    """A title alone is the brief, from whose start the title is then made."""
    title, brief = values.get("title", ""), values.get("brief", "")
    return (title, brief) if brief else ("", title)


def request_text(values: Mapping[str, str]) -> str:
    """A request has no field for criteria."""
    brief, criteria = title_and_brief(values)[1], values.get("criteria")
    return f"{brief}\n\nAcceptance criteria:\n{criteria}" if criteria else brief


def _wanted(chosen: Mapping[str, str]) -> dict[str, list[str]]:
    """In one spelling for each column, since two fields may share one."""
    spellings: dict[str, str] = {}
    return {
        field: [
            spellings.setdefault(plain_name(name), name)
            for name in ([chosen[field]] if field in chosen else usual)
            if name
        ]
        for field, usual in FIELDS.items()
    }


def _distinct(groups: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(name for names in groups for name in names))


def _check(table: Table) -> None:
    bad = BadRows(table)
    for row in table.rows:
        try:
            _check_row(row.values)
        except Refused as refusal:
            bad.add(row.line, str(refusal))
    bad.refuse_if_any()


def _check_row(values: Mapping[str, str]) -> None:
    title, brief = title_and_brief(values)
    if not brief:
        raise Refused("It has neither a title nor a brief.")
    checked_text(title, "title", limits.TITLE, required=False)
    for field, limit in _LIMITS.items():
        checked_text(values.get(field, ""), field, limit, required=False)
    checked_text(request_text(values), "brief, with its criteria,", limits.BRIEF)
    if (priority := values.get("priority")) and priority.lower() not in PRIORITIES:
        raise Refused(f"Its priority is {listed([priority])}. Use one of: {', '.join(PRIORITIES)}.")
    if link := values.get("source_url"):
        checked_link(link, "source_url")
