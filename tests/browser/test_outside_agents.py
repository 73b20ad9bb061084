import re

import pytest
from playwright.sync_api import expect

from tests.agentrq.mcp.agents import Wire

pytestmark = pytest.mark.standalone


@pytest.mark.slow
def test_an_admin_connects_an_agent_and_works_with_it(admin, page, tmp_path):
    admin.create_workspace("Legal")
    page.goto("/welcome/")
    page.get_by_role("link", name="Connect my own agent").click()
    page.get_by_label("Name").fill("Code")
    page.get_by_label("Mission").fill("Fix bugs.")
    page.get_by_role("button", name="Create workspace").click()
    page.get_by_label("Name of the agent").fill("Claude")
    page.get_by_role("button", name="Make a token").click()
    command = page.get_by_text("agentrq work ").first.inner_text()
    token, url = re.match(r"AGENTRQ_TOKEN=(\S+) agentrq work '(.+?)'", command).groups()
    agent = Wire(f"{url}?token={token}").listen()
    expect(page.locator("#tokens")).to_contain_text("Connected")

    (tmp_path / "crash.log").write_text("Boom.")
    page.get_by_role("link", name="New task").click()
    page.get_by_label("Brief").fill("Fix the crash.")
    page.get_by_label("Attachments").set_input_files(tmp_path / "crash.log")
    page.get_by_role("button", name="Add task").click()
    pushed = agent.push()[1]
    assert "name=crash.log" in pushed["content"]
    task = pushed["meta"]["chat_id"]
    agent.ask_permission()
    page.get_by_role("button", name="Allow once").click()
    assert agent.push() == ("/permission", {"request_id": "r1", "behavior": "allow"})
    page.get_by_label("Attachments").set_input_files(tmp_path / "crash.log")
    page.get_by_label("Message the worker").fill("Another log.")
    page.get_by_role("button", name="Send").click()
    assert "Another log.\nAttachments:" in agent.push()[1]["content"]

    patch = {"filename": "fix.html", "mimeType": "text/html", "data": "PGI+Rml4PC9iPg=="}
    agent.text("submitOutput", taskId=task, text="This is a licence matter.", attachments=[patch])
    page.get_by_role("link", name="Review this output").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="fix.html", exact=True).click()
    assert download.value.path().read_text() == "<b>Fix</b>"
    page.keyboard.press("m")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("Moved “Fix the crash.” to Legal.")).to_be_visible()
    agent.close()
