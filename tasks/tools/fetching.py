from foundation.llm.types import Json
from foundation.prompts import render_prompt
from foundation.web.fetching import fetch
from tasks.tools.contract import BuiltIn, Offer, Workbench, one_text
from workspaces.models import ToolMode


def _offer(bench: Workbench) -> Offer | None:
    return None if bench.model.is_tiny else Offer(render_prompt("worker/fetch_url"), one_text("url"), _fetch)


def _fetch(arguments: Json) -> str:
    return render_prompt("worker/fetched", page=fetch(arguments["url"]))


TOOL = BuiltIn(
    name="fetch_url",
    label="Fetch a public URL",
    summary="Private addresses are refused. But an address can carry the task's text out.",
    default_mode=ToolMode.ASK,
    has_side_effects=True,
    serves_choices=False,
    build=_offer,
)
