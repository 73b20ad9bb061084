"""The built-in agent's tools. A new one is a module with a `BuiltIn`, and a line in `catalog.py`."""
