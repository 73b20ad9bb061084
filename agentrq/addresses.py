"""Addresses that are handed to people and agents."""

from django.conf import settings


def public_url(origin: str, path: str) -> str:
    """`origin` is the address by which the caller reached us, which serves unless one is configured."""
    return (settings.PUBLIC_URL or origin.rstrip("/")) + path


def mcp_url(origin: str, workspace_id: str | None) -> str:
    return public_url(origin, f"/mcp/{workspace_id}" if workspace_id else "/mcp")
