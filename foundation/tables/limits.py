"""Limits on a table. docs/importing.md lists them."""

FILE_BYTES = 50_000_000
LINE_CHARACTERS = 5_000_000
# Of the wanted cells together. A workbook stores a text once, however many cells show it.
CHARACTERS = 50_000_000
ROWS = 100_000
# A spreadsheet's own limit: one with a formatted column can save that many empty rows.
ROWS_WITH_EMPTY = 1_048_576
COLUMNS = 1_000
# Titles, notes and empty rows.
ROWS_ABOVE_HEADER = 100

# A workbook.
UNPACKED_BYTES = 100_000_000
PARTS = 10_000
SHEETS = 200
XML_DEPTH = 64
XML_ELEMENTS = 5_000_000
# No fewer than Excel can write.
CELLS_A_ROW = 16_384
STYLES = 140_000
