"""Makes files as spreadsheets and scripts save them."""

import csv
import io
import json
from zipfile import ZIP_DEFLATED, ZipFile

from openpyxl import Workbook


def as_csv(rows, encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode(encoding)


def as_json_lines(objects):
    return "\n".join(json.dumps(each, ensure_ascii=False) for each in objects).encode()


def as_xlsx(*sheets, hidden=()):
    book, file = Workbook(), io.BytesIO()
    for number, rows in enumerate(sheets, 1):
        sheet = book.create_sheet(f"Part {number}")
        sheet.sheet_state = "hidden" if number in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def edited(workbook, old, new):
    """With a change to its XML that openpyxl would not make."""
    file = io.BytesIO()
    with ZipFile(io.BytesIO(workbook)) as source, ZipFile(file, "w", ZIP_DEFLATED) as target:
        parts = {name: source.read(name) for name in source.namelist()}
        assert any(old in content for content in parts.values())
        for name, content in parts.items():
            target.writestr(name, content.replace(old, new))
    return file.getvalue()
