"""Reads a reviewer's note, with no model and no database: its points, their situations and their checks."""
