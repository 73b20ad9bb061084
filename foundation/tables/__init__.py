"""Reads named columns from a workbook, a CSV or a JSON Lines file, as people really save them."""

from foundation.tables.columns import NoHeader
from foundation.tables.reader import read_table
from foundation.tables.rows import BadRows, Row, Table

__all__ = ["BadRows", "NoHeader", "Row", "Table", "read_table"]
