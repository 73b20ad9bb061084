import pytest
from playwright.sync_api import expect

from tests.model_server import Reply


@pytest.mark.slow
def test_an_answer_in_needs_you_is_kept_as_a_lesson_with_one_click(admin, page, model_server):
    docs = admin.create_workspace()
    model_server.script(Reply(tool_calls=[("ask_question", {"question": "How long do refunds take?"})]))
    admin.submit("/tasks/new/", workspace=docs, brief="Answer the letter.")
    page.goto("/")
    page.get_by_label("Your answer").fill("Five days.")
    page.get_by_role("button", name="Answer", exact=True).click()

    offer = page.get_by_label("Keep this answer")
    expect(offer).to_have_value("The answer to “How long do refunds take?” is: Five days.")
    page.get_by_role("button", name="Keep as a lesson").click()
    expect(offer).to_have_count(0)
    assert "is: Five days." in admin.read(f"/workspaces/{docs}/memory/")
