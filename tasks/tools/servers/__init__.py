"""MCP servers that an admin attaches. Only `connection.py` and its two transports load the SDK."""
