"""Reads the files that people attach or import, and writes spreadsheets."""
