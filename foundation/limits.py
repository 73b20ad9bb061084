"""Limits on sizes, in characters unless named otherwise. docs/configuration.md lists them."""

NAME = 80
TITLE = 200
BRIEF = 200_000
CRITERIA = 10_000
MISSION = 20_000
MESSAGE = 20_000
NOTE = 4_000
OUTPUT = 200_000
SCHEMA = 20_000
JSON_DEPTH = 32
CHOICES = 500
CHOICE = 100
RUNS_AT_ONCE = 200
REQUEST_BYTES = 5_000_000
