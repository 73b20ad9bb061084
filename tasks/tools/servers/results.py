"""A server's result as the text that a model reads."""

import json

from mcp import types


def text_of(result: types.CallToolResult) -> str:
    """Structured content is meant to repeat the text, so it serves only when there is none."""
    parts = [_part(block) for block in result.content]
    has_text = any(isinstance(block, types.TextContent) and block.text for block in result.content)
    if result.structured_content is not None and not has_text:
        parts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return "\n\n".join(filter(None, parts))


def _part(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"[{resource.uri}]\n{resource.text}"
        case types.EmbeddedResource():
            return f"[{block.resource.uri} is not text, and was left out.]"
        case types.ResourceLink():
            return f"[A link to {block.name}: {block.uri}]"
    return f"[Content of type {block.mime_type} was left out.]"
