"""Reads public web pages as text."""
