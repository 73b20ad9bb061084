"""The official conformance suite, on both tiers.

Its other scenarios need logging, completions, resources or prompts, which this server does not declare,
or call tools with fixed names, such as `test_simple_text`, that only the suite's own sample server has.
"""

import re

import pytest

from tests.agentrq.mcp.npm import run_node

pytestmark = [pytest.mark.standalone, pytest.mark.slow]

SUITE = "node_modules/@modelcontextprotocol/conformance/dist/index.js"
SCENARIOS = [
    "server-initialize",
    "ping",
    "tools-list",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
]


@pytest.fixture(scope="module")
def urls(product):
    return {"supervisor": product.supervisor_url, "worker": product.create_workspace("Conformance").url}


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("tier", ["worker", "supervisor"])
def test_the_scenario_passes(urls, tier, scenario):
    printed = run_node(SUITE, "server", "--url", urls[tier], "--scenario", scenario)

    assert re.search(r"Passed: ([1-9]\d*)/\1, 0 failed, 0 warnings", printed), printed
