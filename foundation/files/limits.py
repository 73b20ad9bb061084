"""Limits on reading a file. docs/files.md and docs/importing.md list them."""

CHARACTERS = 10_000_000
PAGES = 2_000
# A PDF's streams, other than its pictures and fonts, once they are unpacked.
STREAM_BYTES = 20_000_000
ALL_STREAMS_BYTES = 100_000_000
# Of all sheets together, counting the empty cells in a table's rows.
CELLS = 3_000_000
# How many times its size a large archive may unpack to.
PACKING_RATIO = 100

# E-mails within e-mails, and the attachments of all of them together.
MAIL_DEPTH = 5
MAIL_ATTACHMENTS = 100

# Of the process that opens a document. The seconds are the processor's, whatever its load.
MEMORY_BYTES = 1_000_000_000
CHECKING_SECONDS = 20
READING_SECONDS = 90
# After these, the text so far is given, with a note.
TEXT_SECONDS = 60
PROCESSES = 4
FILE_BYTES = 50_000_000
LINE_CHARACTERS = 5_000_000
# Of the wanted cells together. A workbook stores a text once, however many cells show it.
TABLE_CHARACTERS = 50_000_000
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
