"""What every app's MCP tools and REST routes are made with."""
