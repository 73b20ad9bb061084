"""The addresses of the API. Each calls the function that the page and the MCP tool for the same act call."""
