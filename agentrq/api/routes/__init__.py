"""The addresses of the API. Each calls the function that the page and the MCP tool for the same act call."""

from typing import Any, NoReturn

from ninja import NinjaAPI

from agentrq.api.routes import memory, outputs, requests, scorecards, tasks, verdicts, workspaces


class _Api(NinjaAPI):
    def on_exception(self, request: Any, exc: Any) -> NoReturn:
        """The gateway words every error, after any transaction has been rolled back."""
        raise exc


api = _Api(title="AgentRQ", version="1", openapi_url=None, docs_url=None)
for module in (requests, tasks, outputs, verdicts, workspaces, memory, scorecards):
    api.add_router("", module.routes.router)
