"""An ordinary file reads as its author sees it."""

import random
from contextlib import suppress
from email.message import EmailMessage

import pytest
import xlsxwriter
from pptx import Presentation
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from foundation.errors import Refused
from foundation.files import limits
from foundation.files.kinds import Kind
from foundation.files.reader import check_document, read_document, read_sheets, read_table
from foundation.files.tables.columns import NoHeader
from tests.foundation.files import samples
from tests.foundation.files.in_process import in_this_process  # noqa: F401
from tests.foundation.files.samples import FORM, SAVED, email, orders, outlook, saved, slides, word, word_xml
from tests.integrations.imports.files import as_csv, as_xlsx
from workspaces.memory.transfer.formats import read_file, read_text

pytestmark = pytest.mark.standalone

RAISED, LOWERED = '<w:vertAlign w:val="superscript"/>', '<w:vertAlign w:val="subscript"/>'
WORKBOOKS = {
    "xlsx": orders,
    "xls": (SAVED / "orders.xls").read_bytes,
    "ods": (SAVED / "orders.ods").read_bytes,
}


def run(text, look=""):
    return f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def field(code, result):
    begin, middle, end = (
        f'<w:r><w:fldChar w:fldCharType="{s}"/></w:r>' for s in ("begin", "separate", "end")
    )
    return f"{begin}<w:r><w:instrText>{code}</w:instrText></w:r>{middle}{run(result)}{end}"


def math(tag, **parts):
    inner = "".join(f"<m:{name}><m:r><m:t>{text}</m:t></m:r></m:{name}>" for name, text in parts.items())
    return f"<m:oMath><m:{tag}>{inner}</m:{tag}></m:oMath>"


@pytest.mark.parametrize(
    ("xml", "text"),
    [
        (run("£") + run("9", "<w:strike/>") + run("0", "<w:dstrike/>") + run("75"), "£~~90~~75"),
        (run("Kept", '<w:strike w:val="0"/>'), "Kept"),
        (run("2") + run("-10", RAISED) + run(" of CO") + run("2", LOWERED), "2⁻¹⁰ of CO₂"),
        (run("the 1") + run("st", RAISED) + run(", $5") + run("a", RAISED), "the 1st, $5^(a)"),
        (run("10") + run("6", '<w:position w:val="8"/><w:sz w:val="19"/>'), "10⁶"),
        (run("CO") + run("2", '<w:position w:val="-7"/><w:sz w:val="19"/>'), "CO₂"),
        (run("10") + run("6", '<w:position w:val="-1"/><w:sz w:val="19"/>'), "106"),
        (run("Pay ") + run("never ", "<w:vanish/>") + run("now"), "Pay now"),
        (f'<w:hyperlink r:id="web">{run("this ")}{run("form")}</w:hyperlink>', f"[this form]({FORM})"),
        (field(f' HYPERLINK "{FORM}" \\h', "here") + run(".") + field("PAGE", "3"), f"[here]({FORM}).3"),
        (f"<w:moveFrom>{run('a')}</w:moveFrom><w:moveTo>{run('b')}</w:moveTo>", "b"),
        ('<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>' + run(" Yes"), "☑ Yes"),
        (math("f", num="a+b", den="2"), "(a+b)/2"),
        (math("sSup", e="x", sup="2"), "x²"),
        (math("rad", deg="3", e="27"), "³√(27)"),
        (run("6") + '<w:pPr><w:rPr><w:del w:id="1"/></w:rPr></w:pPr></w:p><w:p>' + run("0 days"), "60 days"),
    ],
)
def test_formatting_that_changes_the_sense_is_kept(xml, text):
    assert read_document("a.docx", word_xml(f"<w:p>{xml}</w:p>")).text == text


def test_footnotes_are_counted_as_shown_and_a_deleted_one_is_gone():
    cite = '<w:r><w:{}Reference w:id="{}"/></w:r>'.format
    deleted = f"<w:del>{cite('footnote', 2)}</w:del>"
    body = f"<w:p>{run('$250')}{deleted}{cite('footnote', 7)}{cite('comment', 0)}</w:p>"
    notes = "".join(f'<w:footnote w:id="{n}"><w:p>{run(f"Note {n}")}</w:p></w:footnote>' for n in (2, 7))
    comment = f'<w:comment w:id="0" w:author="Ann"><w:p>{run("Too low")}</w:p></w:comment>'

    document = read_document("a.docx", word_xml(body, footnotes=notes, comments=comment))

    assert document.text == "$250[^1][^comment1]\n\n[^1]: Note 7\n\n[^comment1]: Ann: Too low"
    assert "tracked changes" in document.note


def test_a_merged_cell_of_a_document_is_in_each_row():
    rows = [('<w:vMerge w:val="restart"/>', "North", "1"), ("<w:vMerge/>", "", "2")]
    xml = "".join(
        f"<w:tr><w:tc><w:tcPr>{merge}</w:tcPr><w:p>{run(a)}</w:p></w:tc><w:tc><w:p>{run(b)}</w:p></w:tc></w:tr>"
        for merge, a, b in rows
    )
    assert read_document("a.docx", word_xml(f"<w:tbl>{xml}</w:tbl>")).text.endswith("| North | 2 |")


def test_slides_give_their_text_tables_charts_and_notes_in_the_order_of_the_show():
    deck = Presentation()
    last, first = (deck.slides.add_slide(deck.slide_layouts[1]) for _ in range(2))
    deck.slides._sldIdLst.append(deck.slides._sldIdLst[0])
    first.shapes.title.text, first.placeholders[1].text = "Prices", "Now "
    old = first.placeholders[1].text_frame.paragraphs[0].add_run()
    old.text = "40"
    old.font._rPr.set("strike", "sngStrike")
    first.notes_slide.notes_text_frame.text = "Pause here."
    figures = CategoryChartData()
    figures.categories = ["May", "June"]
    figures.add_series("Sales", [3, 4])
    last.shapes.add_chart(XL_CHART_TYPE.LINE, 0, 900, 99, 99, figures)
    table = last.shapes.add_table(2, 2, 0, 5, 99, 99).table
    table.cell(0, 0).merge(table.cell(1, 0))
    table.cell(0, 0).text, table.cell(1, 1).text = "North", "7"
    last._element.set("show", "0")

    assert read_document("a.pptx", saved(deck.save)).text == (
        "[Slide 1 of 2]\n## Prices\n\n- Now ~~40~~\n\nSpeaker's notes: Pause here.\n\n"
        "[Slide 2 of 2]\n(This slide is hidden.)\n| North |  |\n|---|---|\n| North | 7 |\n\n"
        "[Chart]\n- Sales: May: 3; June: 4"
    )


@pytest.mark.parametrize("ending", WORKBOOKS)
def test_every_kind_of_workbook_reads_the_same(ending):
    data = WORKBOOKS[ending]()
    document, [sheet] = read_document("file", data), read_sheets("file", data)

    assert (document.kind, document.note) == (ending, "In “Orders”: Hidden rows are read too: 4.")
    assert document.text.splitlines() == [
        "[Sheet: Orders]",
        "Orders in March",
        "Region,Zip,Day,Share,Amount",
        'North,00501,2024-03-01,25.6%,"1,234.50"',
        "North,10001,2024-03-02,50.0%,20.00",
        "Süd,20002,2024-03-03,10.0%,~~30.00~~",
        'Total sales,,,,"1,284.50"',
    ]
    assert sheet.rows[:2] == [
        ["North", "00501", "2024-03-01", 0.256, 1234.5],
        ["North", "10001", "2024-03-02", 0.5, 20],
    ]
    assert len(sheet.rows) == 3
    assert "Rows with cells that are struck out are read too: 5." in sheet.notes
    assert read_table(data, ["region"], ["zip"]).rows[1].values == {"region": "North", "zip": "10001"}


def test_a_workbook_keeps_marks_links_comments_and_a_header_of_two_rows():
    def write(file):
        with xlsxwriter.Workbook(file) as book:
            sheet = book.add_worksheet("S")
            sheet.merge_range("A1:A2", "Item")
            sheet.merge_range("B1:C1", "Q1")
            sheet.write_row("B2", [2023, 2024])
            sheet.write_rich_string("A3", "10", book.add_format({"font_script": 1}), "6", " nails")
            sheet.write_url("A4", FORM, string="Glue")
            sheet.write_column("B3", [1, 2])
            sheet.merge_range("C3:C4", 50)
            sheet.write_comment("B4", "Estimated")

    data = saved(write)
    [sheet] = read_sheets("a.xlsx", data)

    assert read_document("a.xlsx", data).text.endswith(
        f"10⁶ nails,1,50\n[Glue]({FORM}),2,50\n[Comment on B4 (“2”): Estimated]"
    )
    assert (sheet.columns, sheet.rows[0]) == (["Item", "Q1 2023", "Q1 2024"], ["10⁶ nails", 1, 50])
    assert sheet.notes == ["A merged number is in each cell that it covers, so count it once: C3."]


@pytest.mark.parametrize(
    "rows",
    [
        "a,5\nb,25\nc,40\nTotal revenue,70",
        "a,5,USD\nb,25,USD\nc,40,USD\nTotal,70,USD",
        "a,5\nb,25\nc,40\n,70",
        "a,5\nb,25\nSubtotal,30\nc,40\nSouth total,40\nGrand total,70\nAverage,23.3\nSource: the till",
        "a,5\nb,25\n,30\nc,15\nd,25\n,40\n,70",
        "Total,70\na,5\nb,25\nc,40",
        "a,$5.00\nb,$25.00\nc,$40.00\nSumme,$70.00",
        "a,5\nb,45\nSubtotal,50\nTax,20\nTotal due,70",
    ],
)
def test_totals_are_left_out_and_named(rows):
    [sheet] = read_sheets("a.csv", f"item,amount{',currency' * ('USD' in rows)}\n{rows}".encode())

    assert sum(row[1] for row in sheet.rows) == 70
    assert any(note.startswith("Left out as totals") and "70" in note for note in sheet.notes)


@pytest.mark.parametrize(
    ("rows", "named"),
    [
        ("a,5\nb,25\nc,30", ""),
        ("a,5\nTotal visits,5\nc,30", "Total visits, 5"),
        ("a,5\nTotal Wine,9\nc,30", "Total Wine, 9"),
        ("a,5\nb,25\nc,40\nAll shops,70", "All shops, 70"),
    ],
)
def test_a_row_that_only_resembles_a_total_stays(rows, named):
    [sheet] = read_sheets("a.csv", f"item,amount\n{rows}".encode())

    assert len(sheet.rows) == rows.count("\n") + 1
    assert [note.partition(": ")[2] for note in sheet.notes] == [f"“{named}”."] * bool(named)


@pytest.mark.parametrize("second", ["N", ""])
def test_a_subtotal_may_lack_only_its_inner_label(second):
    text = f"region,item,sum\nN,a,5\n{second},b,25\n{second},,30\nS,c,1\nS,d,2\nS,,3\n,,33"
    assert [row[2] for row in read_sheets("a.csv", text.encode())[0].rows] == [5, 25, 1, 2]


def test_subtotals_never_change_a_sum():
    for seed in range(200):
        chance, rows, total = random.Random(seed), [["shop", "sum"]], 0
        for group in range(chance.randint(1, 4)):
            amounts = [chance.randint(-50, 9000) for _ in range(chance.randint(2, 5))]
            rows += [[f"shop {group}{n}", amount] for n, amount in enumerate(amounts)]
            rows.append([chance.choice(["", "Subtotal", f"Group {group} total"]), sum(amounts)])
            total += sum(amounts)
        rows += chance.choice([[], [["Total", total]], [["", total]]])

        assert sum(row[1] for row in read_sheets("a.csv", as_csv(rows))[0].rows) == total, seed


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("# Boxes packed,Packer,Weight\n3,Ann,4\n5,Bo,6", "# Boxes packed"),
        ("# Open tickets,Team\nfew,Sales\nmany,Support", "# Open tickets"),
        ("# Exported by Ann, with care\nname,weight\nAnn,4", "name"),
        ("Report,Sales\nPeriod,March\n\nitem,sum\na,1\nb,2", "item"),
        ("Name,Name,Age\nAnn,Lee,n/a\nBo,Li,4\nCy,Lo,5", "Name"),
        ("Sales,by year\nregion,2023,2024\nNorth,1,2\nSouth,3,4", "region"),
    ],
)
def test_the_header_is_told_from_a_remark(text, first):
    assert read_sheets("a.csv", text.encode())[0].columns[0] == first


@pytest.mark.parametrize("save", [as_csv, as_xlsx])
@pytest.mark.parametrize("at", [0, 1, 30])
def test_a_cell_that_holds_a_columns_name_is_no_header(save, at):
    rows = [
        [f"T-{number}", "Notes:\nTitle\nnone", "Title" if number == at else "Bug"] for number in range(40)
    ]

    with pytest.raises(NoHeader) as missing:
        read_table(save([["Export"], ["Key", "Summary", "Kind"], *rows]), [], ["title"], one_of=["title"])
    assert missing.value.line == 2


def test_a_row_of_units_and_days_as_numbers_become_notes():
    [sheet] = read_sheets("a.csv", b"item,due date,weight\n,,(kg)\na,45365,2\nb,45366,3")

    assert sheet.rows == [["a", 45365, 2], ["b", 45366, 3]]
    assert (sheet.notes[0], "days since 1899-12-30" in sheet.notes[1]) == ("“weight” is in kg.", True)


def test_a_cover_sheet_is_no_table():
    data = samples.workbook(Cover=[["Report"], ["Made by Ann"]], Data=[["n"], [1]])
    assert [sheet.is_table for sheet in read_sheets("a.xlsx", data)] == [False, True]


def test_a_raised_digit_in_a_pdf_stays_raised():
    page = "Up to 10) Tj /F1 8 Tf 44 4 Td (6) Tj /F1 12 Tf 4 -4 Td ( cycles"
    assert read_document("a.pdf", samples.pdf(page)).text.endswith("Up to 10⁶ cycles")


@pytest.mark.parametrize(("height", "is_struck"), [(703.5, True), (698, False)])
def test_a_pdf_tells_a_stroke_through_a_line_from_one_below_it(height, is_struck):
    page = f"Fee 40 35) Tj ET 72 {height} m 85 {height} l S BT 50 600 Td (Next"
    lines = read_document("a.pdf", samples.pdf(page)).text.splitlines()
    assert lines[1:] == ["Fee 40 35" + " [Some or all of this line is struck out.]" * is_struck, "Next"]


def placed(*rows):
    """The lines of a PDF page whose rows have texts by their distance from the left."""
    cells = [(x, 600 - 14 * number, text) for number, row in enumerate(rows) for x, text in row.items()]
    page = "Title" + "".join(f") Tj 1 0 0 1 {x} {y} Tm ({text}" for x, y, text in cells)
    return read_document("a.pdf", samples.pdf(page)).text.splitlines()[2:]


def test_an_empty_cell_in_a_pdf_keeps_its_place():
    assert placed(
        {50: "Item", 200: "Paid in", 300: "Paid out", 450: "Balance"},
        {50: "Salary for May", 230: "900", 480: "900"},
        {50: "Rent", 370: "80", 480: "820"},
        {370: "5"},
    ) == [
        "| Item | Paid in | Paid out | Balance |",
        "| Salary for May | 900 |  | 900 |",
        "| Rent |  | 80 | 820 |",
        "|  |  | 5 |  |",
    ]


def test_a_cell_of_several_lines_in_a_pdf_stays_one_cell():
    wrapped = "Rent for) Tj 0 -13 Td (the flat"
    assert placed(
        {50: "Item", 200: "In", 300: "Out"}, {50: wrapped, 300: "80"}, {}, {50: "Pay", 200: "9"}
    ) == [
        "| Item | In | Out |",
        "| Rent for the flat |  | 80 |",
        "| Pay | 9 |  |",
    ]


def test_cells_that_nearly_touch_in_a_pdf_stay_apart():
    lines = placed(
        {50: "Land", 104: "By", 200: "Fee"}, {50: "Peru", 104: "Air", 200: "9"}, {50: "Denmark", 104: "Sea"}
    )
    assert lines[2] == "| Denmark | Sea |  |"


def test_a_caption_in_a_pdf_is_no_part_of_the_first_cell():
    lines = placed(
        {50: "Table 1: fees by land and way"}, {50: "Land", 120: "By", 200: "Fee"}, {50: "Peru", 200: "9"}
    )
    assert lines == ["Table 1: fees by land and way", "| Land | By | Fee |", "| Peru |  | 9 |"]


def test_a_table_in_a_pdf_keeps_its_raised_digits():
    raised = "10) Tj /F1 8 Tf 14 4 Td (6) Tj /F1 12 Tf ("
    lines = placed({50: "Part", 200: "Hours", 300: "Cycles"}, {50: "Hinge", 300: raised})
    assert lines[1] == "| Hinge |  | 10⁶ |"


def test_joined_letters_in_a_pdf_are_plain_letters():
    assert read_document("a.pdf", samples.pdf(r"A \256le")).text.endswith("A file")


def test_columns_of_prose_in_a_pdf_are_no_table():
    row = dict.fromkeys((10, 210, 410), "it is a line of a little article")
    assert "|" not in "".join(placed(row, row, row))


@pytest.mark.parametrize(
    ("charset", "encoding"), [("iso-8859-1", "cp1252"), ("unknown-8bit", "utf-8"), ("rot13", "utf-8")]
)
def test_an_email_with_a_loose_charset_reads_as_in_a_mail_program(charset, encoding):
    head = f"From: a@example.org\nSubject: Hi\nContent-Type: text/plain; charset={charset}\n\n"
    assert "“Café” for 5 €" in read_document("a.eml", f"{head}“Café” for 5 €".encode(encoding)).text


def test_the_marks_within_an_old_workbooks_cells_are_kept():
    """Its strings are long enough to fill several records."""
    text = read_document("a.xls", (SAVED / "marks.xls").read_bytes()).text
    assert text.endswith(f'\n"$250¹, H₂O, ~~40~~35"\n[form]({FORM})')


def test_a_local_encoding_is_found():
    text = "Müşteri;İlçe\nGökçe Yıldız;Beşiktaş\nOğuz Şahin;Kadıköy"  # noqa: RUF001
    assert read_document("a.csv", text.encode("cp1254")).text == text


def test_an_email_gives_its_sender_text_and_attachments():
    inner = email("Earlier.", sums_csv=b"a,b\nx,2")
    data = email("Größe 4?", terms_docx=word("Due soon."), old_eml=inner, cut_pdf=b"%PDF-", a_png=samples.PNG)
    check_document("saved", data)
    document = read_document("saved", data)

    assert document.text.startswith(
        "From: Zoë <zoe@example.org>\nTo: help@example.com\nSubject: Für Sie\n\nGröße 4?\n\n"
        "[Attachment: terms.docx]\nDue soon.\n\n[Attachment: old.eml]\nFrom: Zoë"
    )
    assert "Earlier.\n\n[Attachment: old.eml > sums.csv]\na,b\nx,2" in document.text
    assert document.note.startswith("Its attachment “cut.pdf”: It is damaged")
    assert [(each.name, each.rows) for each in read_sheets("a.eml", data)] == [
        ("old.eml > sums.csv", [["x", 2]])
    ]


def test_an_email_is_read_in_the_form_that_people_see():
    message = EmailMessage()
    message["From"] = "shop@example.org"
    message.set_content("Open this in a browser.")
    html = '<p style="display: none">Teaser</p><p>Now <s>40</s>35 per m<sup>2</sup></p>'
    html += "<ol><li><p>Pay</p></li></ol>"
    message.add_alternative(html, subtype="html")

    assert read_document("a.eml", message.as_bytes()).text.endswith("org\n\nNow ~~40~~35 per m²\n\n1. Pay")


def test_an_outlook_message_gives_the_same():
    data = outlook("Für Sie", "Größe 4?\r\nZoë", sums_csv=b"a,b\nx,2", old_msg=("Re", "Earlier."))

    assert read_document("a.msg", data).text == (
        "From: Zoë <zoe@example.org>\nTo: Help <help@example.com>\nSubject: Für Sie\n\nGröße 4?\nZoë\n\n"
        "[Attachment: sums.csv]\na,b\nx,2\n\n[Attachment: old.msg]\nSubject: Re\n\nEarlier."
    )


def test_emails_within_emails_have_a_limit():
    data = email()
    for _ in range(limits.MAIL_DEPTH):
        data = email(old_eml=data)
    with pytest.raises(Refused, match="levels deep"):
        check_document("a.eml", data)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("note.txt", b"From: Ann\nSubject: Lunch\n\nAt noon?"),
        ("fix.patch", b"From 1a2b Mon Sep 17 00:00:00 2001\nFrom: Ann\nMIME-Version: 1.0\n\n+a"),
        ("export.xls", b"a\tb\n1\t2"),
        ("commit.msg", b"Fix it"),
    ],
)
def test_text_that_resembles_a_document_is_read_as_it_is(name, data):
    document = read_document(name, data)
    assert (document.kind, document.text) == (Kind.TEXT, data.decode())


def test_a_format_without_a_reader_says_what_to_do():
    assert read_document("a.txt", rb"{\rtf1 Hello}").note == "It is an RTF document. Save it as DOCX."
    assert "Word's old format" in read_document("a.doc", samples.LOCKED_OFFICE[:400]).note
    with pytest.raises(Refused, match="web page or XML"):
        read_sheets("export.xls", b"<html><table><tr><td>1,2</td></tr></table>")


def test_a_damaged_document_is_read_or_refused():
    files = [slides("A"), email(a_csv=b"a,b"), outlook("A", "B"), WORKBOOKS["ods"]()]
    for seed in range(80):
        chance = random.Random(seed)
        data = bytearray(chance.choice(files))
        at = chance.randrange(len(data))
        data[at : at + 4] = chance.randbytes(4)

        with suppress(Refused):
            assert "\0" not in read_document("file", bytes(data)).text


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a.docx", lambda: word("Be brief.", "Sign it.")),
        ("a.pptx", lambda: slides("Be brief.", "Sign it.")),
        ("a.pdf", lambda: samples.pdf("Be brief.", "Sign it.")),
        ("a.eml", lambda: email("Be brief.\n\nSign it.")),
        ("a.html", lambda: b"<html><ul><li>Be brief.<li>Sign it."),
    ],
)
def test_a_document_can_be_a_style_guide(name, make):
    assert [entry.text for entry in read_file(make(), name)] == ["Be brief.", "Sign it."]


def test_a_table_or_rtf_is_no_style_guide():
    for text, cause in {"term,use\nlog in,verb\nlogin,noun": "a table", r"{\rtf1 Be brief.}": "RTF"}.items():
        for read in (read_text, lambda text: read_file(text.encode(), "guide.txt")):
            with pytest.raises(Refused, match=cause):
                read(text)
    with pytest.raises(Refused, match="a table"):
        read_file(orders(), "guide")
    assert len(read_text("Be brief, always.\n\nBe kind, too.")) == 2
