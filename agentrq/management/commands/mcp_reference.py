from django.core.management.base import BaseCommand

from agentrq.mcp.reference import reference


class Command(BaseCommand):
    help = "Prints the reference of the MCP tools, for docs/mcp-tools.md."

    def handle(self, **options: object) -> None:
        self.stdout.write(reference())
