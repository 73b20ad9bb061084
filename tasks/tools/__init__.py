"""The built-in agent's tools. A new one is a `BuiltIn` in `catalog.py`."""
