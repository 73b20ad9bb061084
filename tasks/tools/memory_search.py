from foundation.llm.types import Json
from foundation.prompts import render_prompt
from foundation.text import storable
from tasks.tools.contract import BuiltIn, Offer, Workbench, one_text
from workspaces.models import ToolMode

SEARCH_RESULTS = 5


def _offer(bench: Workbench) -> Offer | None:
    def search(arguments: Json) -> str:
        lessons = bench.search_lessons(storable(arguments["query"]))
        return render_prompt("worker/search_results", lessons=lessons)

    if not bench.memory.lessons_left_out:
        return None
    return Offer(render_prompt("worker/search_memory"), one_text("query"), search)


TOOL = BuiltIn(
    name="search_memory",
    label="Search its own memory",
    summary="Offered when it has more lessons than fit in its instructions.",
    default_mode=ToolMode.ALLOW,
    has_side_effects=False,
    serves_choices=True,
    build=_offer,
)
