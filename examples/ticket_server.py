"""A small MCP server: a ticket tracker that keeps its tickets in a text file, one a line.

Usage: TICKETS_FILE=/tmp/tickets.txt python examples/ticket_server.py
"""

import os
from pathlib import Path

from mcp.server import MCPServer
from mcp.types import ToolAnnotations

TICKETS = Path(os.environ["TICKETS_FILE"])
server = MCPServer("Tickets")


def read_tickets() -> list[str]:
    return TICKETS.read_text().splitlines() if TICKETS.exists() else []


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def list_tickets() -> str:
    """List the open tickets."""
    return "\n".join(read_tickets()) or "There are no tickets."


@server.tool()
def open_ticket(title: str) -> str:
    """Open a ticket, and return its number."""
    number = len(read_tickets()) + 1
    with TICKETS.open("a") as file:
        print(f"#{number}", *title.split(), file=file)
    return f"Opened ticket #{number}."


if __name__ == "__main__":
    server.run()
