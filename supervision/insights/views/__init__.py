"""The Insights pages."""
