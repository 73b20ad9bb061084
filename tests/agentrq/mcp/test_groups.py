"""The supervisor's tier lists the tools for daily work, and more when its address asks."""

import json
import re

from agentrq.mcp.toolboxes import supervisor_tools

CALLED_BY_OTHER_CLIENTS = """
    listWorkspaces createWorkspace getWorkspace updateWorkspace getWorkspaceStats listTasks listAllTasks
    createTask getTask respondToTask replyToTask updateTaskStatus updateTaskOrder updateTaskAssignee
    updateTaskAllowAll updateScheduledTask getAttachment
"""


def listed(wire):
    return {tool["name"]: tool for tool in wire.request("tools/list")["result"]["tools"]}


def test_the_default_list_is_short_for_a_program_and_for_a_model(connect, url_for):
    for client in ("test", "claude-code"):
        tools = listed(connect(url_for(), client_name=client))

        assert set(CALLED_BY_OTHER_CLIENTS.split()) < set(tools) == set(supervisor_tools.listed_by_default)
        assert len(tools) <= 40
        # This JSON has over three characters to a token, so that is under 12,000 tokens.
        assert len(json.dumps(list(tools.values()))) < 36_000


def test_groups_add_to_the_list_and_together_are_all_of_it(boss, connect, url_for):
    def with_groups(groups):
        return set(listed(connect(f"{url_for()}&tools={groups}")))

    default, both = set(listed(boss)), with_groups("replays,budgets")

    assert default | {"startReplay", "getBudget"} <= both
    assert both == with_groups("replays&tools=budgets") == with_groups("replays") | with_groups("budgets")
    assert "eraseTask" not in both
    assert with_groups("") == default
    assert with_groups("all") == with_groups(",".join(supervisor_tools.groups)) == set(supervisor_tools.tools)


def test_a_tool_that_is_not_listed_can_be_called(boss):
    assert "listSchedules" not in listed(boss)
    assert boss.data("listSchedules") == {"schedules": []}


def test_the_instructions_name_every_group_and_only_listed_tools(boss):
    instructions = boss.hello["instructions"]

    assert ", ".join(supervisor_tools.groups) in instructions
    assert set(re.findall(r"\w+", instructions)) & set(supervisor_tools.tools) <= set(listed(boss))
    assert len(instructions) <= 2048  # Claude Code cuts them there.


def test_an_unknown_group_is_refused_with_the_known_ones(connect, url_for):
    wire = connect(f"{url_for()}&tools=memory,replay", handshake=False)

    response = wire.post({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {}})

    assert response.status_code == 400
    assert "“replay”. Did you mean “replays”? In the address, tools takes: all, workspaces," in response.text
