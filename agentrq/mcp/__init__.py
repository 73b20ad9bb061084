"""Both MCP tiers: /mcp for the supervisor, and /mcp/<workspace id> for a worker."""
