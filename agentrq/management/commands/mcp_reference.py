"""Writes the tool reference in docs/ from the tools themselves."""

from importlib.resources import files

from django.core.management.base import BaseCommand

from agentrq.mcp.toolboxes import supervisor_tools, worker_tools
from foundation.api.tools import Tool
from foundation.llm.types import Json


class Command(BaseCommand):
    help = "Prints the reference of the MCP tools, for docs/mcp-tools.md."

    def handle(self, **options: object) -> None:
        self.stdout.write(reference())


def reference() -> str:
    sections = [files("agentrq.mcp").joinpath("reference_opening.md").read_text("utf-8").rstrip(), _groups()]
    for heading, tier in (
        ("Worker: `/mcp/<workspace id>`", worker_tools),
        ("Supervisor: `/mcp`", supervisor_tools),
    ):
        sections += [f"## {heading}", *map(_section, tier.tools.values())]
    return "\n\n".join(sections) + "\n"


def _groups() -> str:
    def names(group: str, *, by_default: bool) -> str:
        tier = supervisor_tools
        tools = [tool for tool in tier.tools.values() if tool.group == group]
        return ", ".join(tool.name for tool in tools if (tool.name in tier.listed_by_default) == by_default)

    rows = [
        f"| `{group}` | {names(group, by_default=True)} | {names(group, by_default=False)} |"
        for group in supervisor_tools.groups
    ]
    return "\n".join(["| Group | Listed by default | Listed with the group |", "|---|---|---|", *rows])


def _section(tool: Tool) -> str:
    schema = tool.input_schema
    nature = " Read-only." if tool.is_read_only else " Destructive." if tool.is_destructive else ""
    result = f" Returns `{'`, `'.join(tool.output_schema['properties'])}`." if tool.output_schema else ""
    lines = [
        f"- `{name}`{'*' if name in schema.get('required', ()) else ''} ({_kind(field)})"
        + (f": {field['description']}" if "description" in field else "")
        for name, field in schema["properties"].items()
    ]
    return "\n\n".join(
        filter(None, [f"### {tool.name}", tool.description + nature + result, "\n".join(lines)])
    )


def _kind(field: Json) -> str:
    if "enum" in field:
        kind = ", ".join(f"`{value}`" for value in field["enum"])
    elif "items" in field:
        kind = f"list of {_kind(field['items'])}"
    else:
        kind = f"{{{', '.join(field['properties'])}}}" if "properties" in field else field["type"]
    return f"{kind}; default `{str(field['default']).lower()}`" if "default" in field else kind
