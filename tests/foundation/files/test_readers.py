import io
from datetime import date, datetime, timedelta

import docx
import pytest
import xlsxwriter
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from foundation.errors import Refused
from foundation.files import limits, reader
from foundation.files.formats.cell_styles import shown, value_of
from foundation.files.kinds import Kind
from foundation.files.reader import check_document, in_own_process, read_document, read_sheets
from tests.foundation.files.in_process import in_this_process  # noqa: F401
from tests.foundation.files.samples import (
    BINARY,
    LOCKED_OFFICE,
    PNG,
    bomb,
    pdf,
    saved,
    with_part,
    word,
    workbook,
)

pytestmark = pytest.mark.standalone

SHEET = "xl/worksheets/sheet1.xml"
ENTITIES = b'<!DOCTYPE x [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><x>&b;</x>'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_is_read_in_its_encoding(encoding):
    assert (
        read_document("a", "+ un café\r\n- la crème brûlée".encode(encoding)).text
        == "+ un café\n- la crème brûlée"
    )


def test_padding_does_not_make_a_text_binary():
    assert read_document("a", b"Pay\0 now." + b" Thanks." * 20).text.startswith("Pay now.")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("line", ["\x1b[31m{}\x1b[0m", "\x1b[1m{}\x1b(B\x1b[m"])
@pytest.mark.parametrize("word", ["FAILED", "✓"])
def test_a_log_in_colour_is_its_words(word, line, encoding):
    log = f"{line.format(word)}\n" * 50
    document = read_document("a.log", log.encode(encoding))
    assert (document.text, document.note) == (f"{word}\n" * 50, "")


def test_an_accent_at_the_end_of_a_long_text_is_read():
    assert read_document("a", ("Pay now.\n" * 30_000 + "Café").encode()).text.endswith("Café")


def test_a_diff_with_a_stray_byte_is_still_read():
    document = read_document("a.diff", "+ café crème\n".encode() + b"- caf\xe9")
    assert document.text == "+ café crème\n- caf\ufffd"
    assert "not UTF-8" in document.note


@pytest.mark.parametrize(("data", "kind"), [(PNG, Kind.IMAGE), (BINARY, Kind.OTHER), (b"", Kind.TEXT)])
def test_other_files_are_accepted_without_a_text(data, kind):
    check_document("file.bin", data)
    document = read_document("file.bin", data)
    assert (document.kind, document.text) == (kind, "")


def test_a_pdf_is_read_by_page_and_a_scan_says_so():
    document = read_document("a.pdf", pdf("Terms", "", "Signed"))
    assert document.text.startswith("[Page 1 of 3]\nTerms\n\n[Page 2 of 3]\n(No text")
    assert document.text.endswith("[Page 3 of 3]\nSigned")
    assert document.note == "It has no text on 1 of its 3 pages."
    assert "probably a scan" in read_document("a.pdf", pdf("", "")).note


def test_a_pdf_that_only_forbids_changes_is_read():
    assert "Terms" in read_document("a.pdf", pdf("Terms", password="")).text


def test_a_docx_keeps_its_headings_lists_and_tables_in_order():
    document = docx.Document()
    document.add_heading("Terms", 2)
    for text, style in [("Pay", "List Number"), ("Ship", "List Number"), ("Soon", "List Bullet")]:
        document.add_paragraph(text, style)
    for cell, text in zip(document.add_table(2, 2)._cells, ["Item", "Price", "A|B", "4"], strict=True):
        cell.text = text
    last = document.add_paragraph("Due in ")._p
    last.append(parse_xml(f"<w:del {nsdecls('w')}><w:r><w:delText>30</w:delText></w:r></w:del>"))
    last.append(parse_xml(f"<w:ins {nsdecls('w')}><w:r><w:t>60</w:t></w:r></w:ins>"))
    document.sections[0].footer.paragraphs[0].text = "Draft"

    assert read_document("a.docx", saved(document.save)).text == (
        "## Terms\n\n1. Pay\n2. Ship\n- Soon\n\n| Item | Price |\n|---|---|\n| A\\|B | 4 |\n\n"
        "Due in 60\n\n[Page footer: Draft]"
    )


def test_every_sheet_is_read_as_people_see_it():
    data = workbook(
        Sales=[["Day", "Share", "Sum"], [date(2024, 3, 1), (0.256, "0.0%"), (1234.5, '"$"#,##0.00')]],
        Notes=[[0.1 + 0.2, "=1+1", True]],
    )
    document = read_document("a.xlsx", data)
    assert document.text == (
        '[Sheet: Sales]\nDay,Share,Sum\n2024-03-01,25.6%,"$1,234.50"\n\n[Sheet: Notes]\n0.3,=1+1,TRUE'
    )
    assert "no saved result" in document.note
    assert read_sheets("a.xlsx", data)[0].rows == [["2024-03-01", 0.256, 1234.5]]


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (501, "00000", "00501"),
        (5011234, "00000\\-0000", "00501-1234"),
        (2.675, "0.00", "2.68"),
        (-5, "#,##0.00_);(#,##0.00)", "(5.00)"),
        (-5, "0;[Red]0", "-5"),
        (9.5, "#,##0.00\\ [$€-407]", "9.50 €"),
        (1500, '_("$"* #,##0_)', "$1,500"),
        (1234567, "#,##0,", "1234567"),
        (0.00012, "0.00E+00", "0.00012"),
        (datetime(2024, 3, 1, 9, 30), "", "2024-03-01 09:30:00"),  # noqa: DTZ001
        (timedelta(hours=26), "", "26:00:00"),
    ],
)
def test_a_number_is_shown_in_its_format(value, number_format, text):
    assert shown(value_of(value), number_format) == text


@pytest.mark.parametrize(
    "data",
    [
        b"zip,city,sum\n00501,Ayr,1200.5\n10001,Bath,\n",
        b'Sales, by city\nPeriod:,March,2024\n\nzip,city,sum\n00501,Ayr,"1,200.50"\n\n10001,Bath,N/A\n',
        b"sep=;\r\nzip;city;sum;\r\n00501;Ayr;1.200,5;\r\n10001;Bath;;\r\nTotal;;1.200,5;\r\n",
        "zip\tcity\tsum\n00501\tAyr\t1200.5\nzip\tcity\tsum\n10001\tBath".encode("utf-16"),
        b'{"zip": "00501", "city": "Ayr", "sum": 1200.5}\n{"city": "Bath", "zip": "10001"}',
        b'[{"zip": "00501", "city": "Ayr", "sum": 1200.5},\n {"zip": "10001", "city": "Bath"}]',
        workbook(
            S=[
                ["Sales"],
                [],
                [None, "zip", "city", "sum"],
                [None, "00501", "Ayr", 1200.5],
                [None, "10001", "Bath"],
            ]
        ),
    ],
    ids=["plain", "title", "european", "joined", "json lines", "json", "xlsx"],
)
def test_a_table_is_found_however_it_was_saved(data):
    [sheet] = read_sheets("sales", data)
    assert sheet.columns == ["zip", "city", "sum"]
    assert sheet.rows == [["00501", "Ayr", 1200.5], ["10001", "Bath", None]]


def test_amounts_are_read_as_accountants_write_them():
    [sheet] = read_sheets("a.csv", b'units,sum,mixed\n"1,500","($1,200.50)",$1\n3,$4.10-,2%\n')
    assert sheet.rows == [[1500, -1200.5, "$1"], [3, -4.1, "2%"]]
    assert sheet.notes == ["“sum” is in $.", "“mixed” is left as text, since it mixes $ and %."]


def test_numbers_that_a_workbook_stores_as_text_are_numbers():
    rows = [["sum", "gap", "rate", "share"], ["1,200.50", 1, 2, 0.25], [7, "n/a", "#DIV/0!", "30%"]]
    [sheet] = read_sheets("a.xlsx", workbook(S=rows))
    assert sheet.rows == [[1200.5, 1, 2, 0.25], [7, None, "#DIV/0!", "30%"]]
    assert sheet.notes == [
        "“sum” has numbers stored as text, which are read as numbers.",
        "In “gap”, “n/a” is read as empty.",
        "“rate” has text among its numbers, such as “#DIV/0!”.",
        "“share” is left as text, since it mixes % and plain numbers.",
    ]


def test_a_group_in_a_header_of_two_rows_may_have_one_column():
    rows, file = [["name", "kind", "price"], ["Bolt", "part", 2], ["Saw", "tool", 9]], io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        cells = book.add_worksheet()
        cells.merge_range("A1:B1", "Item")
        cells.write("C1", "Money")
        for line, row in enumerate(rows, 1):
            cells.write_row(line, 0, row)

    [sheet] = read_sheets("a.xlsx", file.getvalue())

    assert (sheet.columns, sheet.rows) == (rows[0], rows[1:])


def test_a_workbook_is_opened_once_while_there_is_room_to_remember_it(monkeypatch):
    opened, real = [], in_own_process
    monkeypatch.setattr(reader, "in_own_process", lambda *job: opened.append(job[2]) or real(*job))
    monkeypatch.setattr(reader, "CHARACTERS", 100)
    one, other = workbook(S=[["n"], [1]]), workbook(S=[["n"], [2]])

    read_sheets("a.xlsx", one)[0].rows.clear()
    assert [read_sheets("a.xlsx", data)[0].rows for data in (one, other, one)] == [[[1]], [[2]], [[1]]]
    assert opened == [one, other, one]


def test_a_table_says_what_it_did_not_guess():
    [sheet] = read_sheets("a.csv", b"n;n\n1.234;1\n5.678;2\n")
    assert (sheet.columns, sheet.rows) == (["n", "n_2"], [["1.234", 1], ["5.678", 2]])
    assert sheet.notes == ["“n” is left as text: 1.234 may have decimals or thousands."]


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.pdf", lambda: b"Hello", "damaged"),
        ("a.pdf", lambda: b"", "empty"),
        ("a.pdf", lambda: pdf("Terms")[:300], "damaged"),
        ("a.pdf", lambda: pdf("Terms", password="secret"), "encrypted"),
        ("a.txt", lambda: pdf("Terms", padding=limits.STREAM_BYTES), "compression bomb"),
        ("a.docx", lambda: word("Terms")[:3000], "damaged"),
        ("a.docx", lambda: LOCKED_OFFICE, "encrypted"),
        ("a.docx", lambda: with_part(word(), "word/document.xml", lambda _: ENTITIES), "XML entities"),
        ("a.docx", lambda: with_part(word(), "word/document.xml", lambda xml: xml[:-50]), "damaged"),
        ("a.xlsx", lambda: bomb(workbook(S=[])), "zip bomb"),
        ("a.zip", lambda: bomb(workbook(S=[])), "zip bomb"),
        ("a.xlsx", lambda: with_part(workbook(S=[[1], [2]]), SHEET, lambda xml: xml[:-9]), "damaged"),
        ("a.xlsx", lambda: with_part(workbook(S=[]), SHEET, lambda _: b"<a>" * 100), "nested"),
    ],
)
def test_a_bad_document_is_refused_with_its_name_and_the_cause(name, make, cause):
    with pytest.raises(Refused, match=f"“{name}” cannot be read.*{cause}"):
        check_document(name, make())


def test_text_and_cells_end_at_their_limits(monkeypatch):
    monkeypatch.setattr(limits, "CHARACTERS", 20)
    document = read_document("a.pdf", pdf("One", "Two", "Three"))
    assert len(document.text) <= 20
    assert "its end is missing" in document.note
    monkeypatch.setattr(limits, "CELLS", 5)
    with pytest.raises(Refused, match="more than 5 cells"):
        read_sheets("a.csv", b"a,b,c\n1,2,3\n")


def test_a_reader_that_runs_out_of_time_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "READING_SECONDS", 1)
    monkeypatch.setattr(reader, "in_own_process", in_own_process)
    slow = pdf("a) Tj (" * 300_000)
    with pytest.raises(Refused, match="too much time or memory"):
        read_document("slow.pdf", slow)
