"""Limits on reading a file, beside those on a workbook in `tables.limits`. docs/files.md lists them."""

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
