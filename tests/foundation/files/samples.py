"""Small documents, sound and otherwise."""

import base64
import io
import struct
import zipfile
from datetime import date
from email.message import EmailMessage
from pathlib import Path

import docx
from django.core.files.uploadedfile import SimpleUploadedFile
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from openpyxl import Workbook
from openpyxl.styles import Font
from pptx import Presentation
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
FORM = "https://example.com/form"
# `orders()`, as LibreOffice 7.4 saves it in the older and the open format. It also saved marks.xls.
SAVED = Path(__file__).with_name("saved")
BINARY = bytes(range(256)) * 4
LOCKED_OFFICE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500) + "EncryptedPackage".encode("utf-16-le")


def upload(name, content):
    return SimpleUploadedFile(name, content.encode() if isinstance(content, str) else content)


def over_mcp(name, content):
    data = content.encode() if isinstance(content, str) else content
    return {"filename": name, "data": base64.b64encode(data).decode()}


def pdf(*pages, password=None, padding=0):
    writer = PdfWriter()
    font = _names(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica")
    for text in pages:
        page = writer.add_blank_page(600, 800)
        page[NameObject("/Resources")] = _names(Font=_names(F1=font))
        stream = DecodedStreamObject()
        stream.set_data(f"BT /F1 12 Tf 50 700 Td ({text}) Tj ET".encode() + b" " * padding)
        page[NameObject("/Contents")] = writer._add_object(stream.flate_encode(1))
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    return saved(writer.write)


def word(*paragraphs):
    document = docx.Document()
    for text in paragraphs:
        document.add_paragraph(text)
    return saved(document.save)


def workbook(**sheets):
    """A cell is a value, or a value and its format."""
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for number, row in enumerate(rows, 1):
            for column, cell in enumerate(row, 1):
                value, number_format = cell if isinstance(cell, tuple) else (cell, None)
                written = sheet.cell(number, column, value)
                written.number_format = number_format or written.number_format
    return saved(book.save)


def orders():
    book = Workbook()
    sheet = book.active
    sheet.title = "Orders"
    for row in [
        ["Orders in March"],
        ["Region", "Zip", "Day", "Share", "Amount"],
        ["North", 501, date(2024, 3, 1), 0.256, 1234.5],
        [None, 10001, date(2024, 3, 2), 0.5, 20],
        ["Süd", 20002, date(2024, 3, 3), 0.1, 30],
        ["Total sales", None, None, None, 1284.5],
    ]:
        sheet.append(row)
    for column, number_format in {"B": "00000", "D": "0.0%", "E": "#,##0.00"}.items():
        for cell in sheet[column][2:]:
            cell.number_format = number_format
    sheet.merge_cells("A1:E1")
    sheet.merge_cells("A3:A4")
    sheet["E5"].font = Font(strike=True)
    sheet.row_dimensions[4].hidden = True
    return saved(book.save)


def with_part(data, name, change):
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as new:
        for part in old.namelist():
            new.writestr(part, change(old.read(part)) if part == name else old.read(part))
    return packed.getvalue()


def bomb(data):
    """Its list of parts says that the last one unpacks to 2 GB."""
    size_at = data.rindex(b"PK\x01\x02") + 24
    return data[:size_at] + (2 * 10**9).to_bytes(4, "little") + data[size_at + 4 :]


def saved(save):
    file = io.BytesIO()
    save(file)
    return file.getvalue()


def _names(**entries):
    return DictionaryObject(
        {
            NameObject(f"/{key}"): NameObject(value) if isinstance(value, str) else value
            for key, value in entries.items()
        }
    )


def word_xml(body, **parts):
    """A DOCX with this XML as its body, and further parts such as its footnotes. Link "web" is a form's."""
    document = docx.Document()
    spaces = nsdecls("w", "m", "r")
    for element in parse_xml(f"<w:body {spaces}>{body}</w:body>"):
        document.element.body.append(element)
    document.part.rels.add_relationship(RELATIONSHIP_TYPE.HYPERLINK, FORM, "web", is_external=True)
    for name, xml in parts.items():
        content = f"<w:{name} {spaces}>{xml}</w:{name}>".encode()
        part = Part(PackURI(f"/word/{name}.xml"), "application/xml", content, document.part.package)
        document.part.relate_to(part, getattr(RELATIONSHIP_TYPE, name.upper()))
    return saved(document.save)


def slides(*titles):
    deck = Presentation()
    for title in titles:
        deck.slides.add_slide(deck.slide_layouts[1]).shapes.title.text = title
    return saved(deck.save)


def email(text="See the file.", **files):
    """A file's name has an underscore for its dot."""
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = (
        "Zoë <zoe@example.org>",
        "help@example.com",
        "Für Sie",
    )
    message.set_content(text, cte="base64")
    for name, data in files.items():
        message.add_attachment(data, "application", "octet-stream", filename=name.replace("_", "."))
    return message.as_bytes()


def outlook(subject, text, **files):
    """A file is its bytes, or the subject and text of an embedded message."""

    def properties(header, values):
        streams, table = {}, bytes(header)
        for number, value in values.items():
            kind, data = (0x1F, value.encode("utf-16-le")) if isinstance(value, str) else (0x102, value)
            streams[f"__substg1.0_{number:04X}{kind:04X}"] = data
            table += struct.pack("<HHIQ", kind, number, 6, len(data))
        return streams | {"__properties_version1.0": table}

    root = properties(32, {0x37: subject, 0x1000: text, 0xC1A: "Zoë", 0xC1F: "zoe@example.org"})
    root["__recip_version1.0_#00000000"] = properties(8, {0x3001: "Help", 0x39FE: "help@example.com"})
    for number, (name, data) in enumerate(files.items()):
        own = {0x3707: name.replace("_", ".")}
        if isinstance(data, bytes):
            attachment = properties(8, own | {0x3701: data})
        else:
            inner = properties(24, {0x37: data[0], 0x1000: data[1]})
            attachment = properties(8, own) | {"__substg1.0_3701000D": inner}
        root[f"__attach_version1.0_#{number:08X}"] = attachment
    return _compound(root)


def _compound(tree):
    """Office's old container, with all its streams in the small sectors of one chain."""
    free, end = 0xFFFFFFFF, 0xFFFFFFFE
    entries, small, small_chain = [], bytearray(), []

    def chain(start, count):
        return [*range(start + 1, start + count), end]

    def add(name, content, kind):
        entries.append(
            entry := {"name": name, "kind": kind, "next": free, "child": free, "at": end, "size": 0}
        )
        number = len(entries) - 1
        if isinstance(content, dict):
            for key, value in content.items():
                child = add(key, value, 1 if isinstance(value, dict) else 2)
                entries[child]["next"], entry["child"] = entry["child"], child
        elif content:
            assert len(content) < 4096
            entry |= {"at": len(small_chain), "size": len(content)}
            small_chain.extend(chain(len(small_chain), -(-len(content) // 64)))
            small.extend(content + bytes(-len(content) % 64))
        return number

    add("Root Entry", tree, 5)
    entries[0] |= {"at": 1, "size": len(small)}
    directory = b"".join(
        struct.pack(
            "<64sHBB3I36xIQ",
            *(each["name"].encode("utf-16-le"), 2 * len(each["name"]) + 2, each["kind"], 1),
            *(free, each["next"], each["child"], each["at"], each["size"]),
        )
        for each in entries
    )
    table, starts, body = [0xFFFFFFFD], [], b""
    for part in (bytes(small), struct.pack(f"<{len(small_chain)}I", *small_chain), directory):
        starts.append(len(table))
        table += chain(len(table), -(-len(part) // 512))
        body += part + bytes(-len(part) % 512)
    header = LOCKED_OFFICE[:8] + struct.pack(
        "<16x5H6x10I",
        0x3E,
        3,
        0xFFFE,
        9,
        6,
        0,
        1,
        starts[2],
        0,
        4096,
        starts[1],
        starts[2] - starts[1],
        end,
        0,
        0,
    )
    return header.ljust(512, b"\xff") + struct.pack(f"<{len(table)}I", *table).ljust(512, b"\xff") + body
