"""MCP servers that an admin attaches. Only `connection.py` and `transports.py` load the SDK."""
