import csv
import gzip
import random
import re
from contextlib import suppress
from datetime import datetime

import pytest

from foundation.errors import Refused
from foundation.files import limits
from foundation.files.reader import read_table
from tests.foundation.files.in_process import in_this_process  # noqa: F401
from tests.integrations.imports.files import as_csv, as_json_lines, as_xlsx, edited

pytestmark = pytest.mark.standalone

HEADER = ["text", "output"]
PIECES = ["a", "Zoë", "日本", "🙂", " ", ",", ";", "\t", "|", '"', "'", "\n", "\\", "{", "#", "\u2028", "007"]


def table_of(data, **options):
    return read_table(data.encode() if isinstance(data, str) else data, ["text"], ["output"], **options)


def read(data, **options):
    return [(row.values["text"], row.values["output"]) for row in table_of(data, **options).rows]


def saved_somehow(pairs, chance):
    names = [chance.choice([name, name.upper(), f" {name.title()} "]) for name in HEADER]
    order = chance.sample(range(3), 3)
    header, *rows = [[(*row, "extra")[index] for index in order] for row in [names, *pairs]]
    kind = chance.choices(["csv", "json", "xlsx"], [12, 3, 1])[0]
    if kind == "json":
        return as_json_lines(dict(zip(header, row, strict=True)) for row in rows)
    for _ in range(chance.randrange(3)):
        rows.insert(chance.randrange(len(rows) + 1), chance.choice([[], ["", "", ""]]))
    rows = [*chance.choice([[], [["Text"]], [["[Old] work; 2024, all"], []]]), header, *rows]
    if kind == "xlsx":
        return as_xlsx(rows)
    data = as_csv(
        rows, delimiter=chance.choice(",;\t|"), quoting=chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    )
    text = re.sub("\r?\n", chance.choice(["\n", "\r\n", "\r"]), data.decode())
    return text.encode(chance.choice(["utf-8", "utf-8-sig", "utf-16", "utf-32"]))


def random_pairs(chance):
    def text():
        return "".join(chance.choices(PIECES, k=chance.randrange(8)))

    return [(f"{text()}x{text()}".strip(), text().strip()) for _ in range(chance.randint(1, 5))]


def test_rows_come_back_however_they_were_saved():
    for seed in range(300):
        chance = random.Random(seed)
        pairs = random_pairs(chance)

        assert read(saved_somehow(pairs, chance)) == pairs, seed


def test_a_damaged_file_is_read_or_refused_but_never_crashes():
    for seed in range(150):
        chance = random.Random(seed)
        data = bytearray(saved_somehow(random_pairs(chance), chance))
        at = chance.randrange(len(data))
        data[at : at + chance.randrange(4)] = chance.randbytes(chance.randrange(3))

        with suppress(Refused):
            read(bytes(data))


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Café"),
        ("cp1252", "Où est ma commande ? J\u2019ai payé 20 € à Noël, señor Müller."),
        ("cp1250", "Proszę o zwrot pieniędzy, zamówienie nie dotarło. Dziękuję, Łukasz Śląski"),
        ("cp1251", "Здравствуйте, мой заказ до сих пор не пришёл. Верните деньги, пожалуйста."),
        ("cp932", "注文した商品がまだ届いていません。返金をお願いします。"),
        ("utf-16-le", "Where is my café order?"),
    ],
)
def test_an_encoding_is_found_without_a_mark(encoding, text):
    data = as_csv([HEADER, ("Order 1", ""), (text, "ok")], encoding)

    assert read(data)[-1] == (text, "ok")
    assert any("was read as" in note for note in table_of(data).notes) == encoding.startswith("cp")


def test_a_named_encoding_settles_a_doubt():
    assert read("text\nDvořák".encode("cp1250"), encoding="windows-1250") == [("Dvořák", "")]
    for name in ("klingon", "hex", "a\0"):
        with pytest.raises(Refused, match="is not an encoding"):
            read("text\na", encoding=name)


@pytest.mark.parametrize(
    ("data", "rows"),
    [
        ("text\nHello, you; there\n", [("Hello, you; there", "")]),
        ('text\n"Hello,\nyou"\n', [("Hello,\nyou", "")]),
        ("sep=;\ntext;output\na, b;c\n", [("a, b", "c")]),
        ('text, output\na, "b, c"\nd\n', [("a", "b, c"), ("d", "")]),
        ('text,output\nA 5" nail,b,,' + "\n" * 100 + "\x1a", [('A 5" nail', "b")]),
        ("text,output\na,b\n\ufefftext,output\nc,d", [("a", "b"), ("c", "d")]),
        ("text,output\nZoë\0\0,b", [("Zoë", "b")]),
        ("```csv\ntext\na\n```\n", [("a", "")]),
        ('// Exported today\n{"text": "a"}', [("a", "")]),
        ("output,text\ntext,a\n", [("a", "text")]),
        (
            '{"Text": 7, "output": {"a": [true]}}\n\n{"text": "b", "output": null}',
            [("7", '{"a": [true]}'), ("b", "")],
        ),
    ],
)
def test_habits_of_people_and_programs(data, rows):
    assert read(data) == rows


def test_a_cell_can_be_as_long_as_a_brief():
    assert read(as_csv([HEADER, ("a" * 200_000, "b")])) == [("a" * 200_000, "b")]


def test_a_workbook_gives_its_values_from_the_visible_sheet_with_the_header():
    rows = [HEADER, (12, 0.1 + 0.2), (datetime.fromisoformat("2024-02-01"), True), ("a_x000D_\nb", "=1+1")]
    data = as_xlsx([["Read me"]], [HEADER, ("old", "")], rows, hidden=[2])
    data = edited(edited(data, b"<v></v>", b"<v>2</v>"), b'ref="A1:B4"', b'ref="A1:A1"')

    assert read(data) == [("12", "0.3"), ("2024-02-01", "true"), ("a\nb", "2")]


def test_columns_that_were_not_read_are_named():
    assert table_of("text,answer\na,b").notes == [
        "The file has no “output” column.",
        "Columns that were not read: “answer”.",
    ]


REFUSALS = {
    "The file is empty": " \n",
    "no rows below its header": "text,output\n,\n",
    "header row that names “text”.*and has “question”, “answer”": "question;answer\na;b",
    "Line 2: Two columns are called “text”": "Title\nText,TEXT\na,b",
    "Line 5: It has 3 cells.*holds a comma": 'Title\ntext,output\n"a\nb",c\nHello, you,d',
    "Line 2: It has 4 cells": "text,output,\nHello, you,d,",
    "Line 2: It has no “text”.\nLine 4: It has no": "text,output\n,a\nb,c\n ,d",
    "There are more, from line 12 on": "text,output\n" + ",a\n" * 50,
    "Line 3: A cell opens with a quotation mark": 'text,output\na,b\n"c,d\ne,f\n',
    "Line 3: It is not utf-8": "text\nZoë café\n".encode() + b"caf\xe9",
    "Line 2: It is not valid JSON": '{"text": "a"}\n{"text": "b"',
    "Line 2: It is not a JSON object": '{"text": "a"}\n["b"]',
    "Line 1: It has no “text”, only “prompt”": '{"prompt": "a"}',
    "Line 1: Two keys": '{"text": "a", "Text": "b"}',
    "nested more than 32": '{"text": ' + "[" * 100_000,
    "Line 2: It has more than 5,000,000": "text\n" + "," * 5_000_001,
    "not JSON Lines": '[\n  {"text": "a"}\n]',
    "old format of Office": b"\xd0\xcf\x11\xe0\xa1\xb1",
    "compressed": gzip.compress(b"text\na"),
    "not a CSV": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)),
    "damaged": b"PK\x03\x04 and no more",
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refusal_names_the_line_and_the_cause(message):
    with pytest.raises(Refused, match=message):
        read(REFUSALS[message])


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ([[HEADER, ("a", "b")]] * 2, "Several sheets have the columns: “Part 1”, “Part 2”"),
        ([[["Title"], [], HEADER, ("a", "#N/A")]], "Row 4: Its “output” shows the error “#N/A”"),
        ([[HEADER, ("a", "=A2")]], "Row 2: Its “output” is a formula with no saved result"),
    ],
)
def test_a_doubtful_workbook_is_refused(sheets, message):
    with pytest.raises(Refused, match=message):
        read(as_xlsx(*sheets))


def test_a_workbook_cannot_define_entities():
    entity = b'<!DOCTYPE x [<!ENTITY a "aaaa">]><worksheet'

    with pytest.raises(Refused, match="defines XML entities"):
        read(edited(as_xlsx([HEADER, ("a", "b")]), b"<worksheet", entity))


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("FILE_BYTES", "larger than"),
        ("UNPACKED_BYTES", "unpacks to more"),
        ("TABLE_CHARACTERS", "2 characters"),
        ("ROWS", "2 rows. Split"),
        ("ROWS_WITH_EMPTY", "counting empty ones"),
        ("COLUMNS", "2 columns"),
        ("SHEETS", "2 sheets"),
        ("PARTS", "2 parts"),
        ("XML_DEPTH", "2 levels"),
        ("XML_ELEMENTS", "2 XML elements"),
        ("CELLS_A_ROW", "2 cells in a row"),
    ],
)
def test_a_file_past_a_limit_is_refused(monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, 2)

    with pytest.raises(Refused, match=message):
        read(as_xlsx([[*HEADER, "id"], *[("a", "b")] * 5], []))
