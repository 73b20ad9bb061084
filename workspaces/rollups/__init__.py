"""Figures over long periods, added up from stored subtotals of whole days."""
