"""Limits on one run of code. docs/python.md lists them."""

CODE_CHARACTERS = 50_000
# Of the processor on Linux, whatever its load, and of the clock elsewhere.
SECONDS = 30
# By the clock, with the time that it takes to read files.
SECONDS_IN_ALL = 180
MEMORY_BYTES = 500_000_000
PRINTED_CHARACTERS = 200_000
WRITTEN_BYTES = 20_000_000
# Files and folders.
WRITTEN_PATHS = 200
# Each write to a file is one.
CALLS_TO_THE_HOST = 500_000
# In one process of ours. Further runs wait.
AT_ONCE = 2
