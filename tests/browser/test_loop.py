import sys

import pytest
from playwright.sync_api import expect

from tests.team import distilled, prompt_of

pytestmark = pytest.mark.standalone
NOTE = "Always sign off as the Lighthouse team."


def create_workspace(page, name, mission):
    page.get_by_role("link", name="Control room").click()
    page.get_by_role("link", name="New workspace").click()
    page.get_by_label("Name").fill(name)
    page.get_by_label("Mission").fill(mission)
    page.get_by_role("button", name="Create workspace").click()
    expect(page.get_by_role("heading", name=name)).to_be_visible()


def add_task(page, workspace, brief):
    page.get_by_role("link", name="Control room").click()
    page.get_by_role("link", name=workspace, exact=True).click()
    page.get_by_role("link", name="New task").click()
    page.get_by_label("Brief").fill(brief)
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("handed in version 1")).to_be_visible()


def press(page, key):
    """As a person would, who takes a moment to look."""
    page.wait_for_load_state()
    expect(page.locator("[aria-disabled]")).to_have_count(0)
    page.keyboard.press(key)


def answer(body):
    prompt = prompt_of(body)
    if "existing_lessons" in prompt:
        return distilled(NOTE)
    return "Hello! The Lighthouse team" if NOTE in prompt else "Hello!"


def test_a_note_reaches_the_next_task_in_its_workspace_and_no_other(installation, open_page, model_server):
    model_server.default = answer
    del installation.environment["AGENTRQ_MODEL"]
    installation.start()
    page = open_page()
    page.get_by_label("Provider").select_option("Another server")
    page.get_by_label("Address").fill(model_server.origin)
    page.get_by_role("button", name="List the server's models").click()
    page.get_by_label("The server's models").select_option("test-model")
    page.get_by_role("button", name="Save and test connection").click()
    expect(page.get_by_text("The model answered.")).to_be_visible()
    create_workspace(page, "Letters", "Write to customers.")
    create_workspace(page, "Recipes", "Write recipes.")

    add_task(page, "Letters", "Greet Ann.")
    page.get_by_role("link", name="Review this output").click()
    press(page, "r")
    page.keyboard.type(NOTE)
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text(f"Learned: {NOTE}")).to_be_visible()
    expect(page.locator("ins")).to_have_text(" The Lighthouse team")
    press(page, "a")
    expect(page.get_by_text("Approved: Greet Ann.")).to_be_visible()

    add_task(page, "Letters", "Greet Bob.")
    page.get_by_text("1 lesson, 1 example and the task").click()
    expect(page.locator(".prompt")).to_contain_text(NOTE)
    add_task(page, "Recipes", "Bake bread.")

    prompts = [prompt_of(request) for request in model_server.requests]
    assert [NOTE in prompt for prompt in prompts if "Greet Bob." in prompt] == [True]
    others = [prompt for prompt in prompts if "Write recipes." in prompt]
    assert len(others) == 1
    assert not any(word in others[0] for word in ("Lighthouse", "Ann", "Letters"))


def test_every_verdict_has_its_key(admin, page):
    docs = admin.create_workspace()
    for brief in ("One.", "Two.", "Three."):
        admin.output_id(admin.add_task(docs, brief))
    title = page.get_by_role("heading", level=1)
    page.goto("/review/")

    # The second key comes before the next page does, and must not approve the output that is being left.
    page.evaluate("""for (const key of "ja")
        document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }))""")
    expect(title).to_have_text("Two.")
    expect(page.get_by_text("Approved: One.")).to_have_count(0)

    for key, expected in (("k", "One."), ("a", "Two."), ("u", "One.")):
        press(page, key)
        expect(title).to_have_text(expected)
    for key, typed, told in (
        ("e", "Edited. ", "Edited and approved: One."),
        ("x", "Wrong.", "Rejected: Two."),
        ("s", "Unsure.", "Escalated: Three."),
    ):
        press(page, key)
        page.keyboard.type(typed)
        page.keyboard.press("Control+Enter")
        expect(page.get_by_text(told)).to_be_visible()
    press(page, "?")
    expect(page.get_by_role("dialog")).to_contain_text("Undo your last verdict")
    page.keyboard.press("Escape")
    press(page, "t")
    expect(page.get_by_text("wrote the brief")).to_be_visible()


@pytest.mark.slow
def test_verdicts_and_lessons_are_handled_in_place(admin, page):
    docs = admin.create_workspace()
    for brief in ("One.", "Two.", "Three."):
        admin.output_id(admin.add_task(docs, brief))
    page.goto("/")
    page.evaluate("window.samePage = true")

    for key in "ja":
        press(page, key)
    expect(page.get_by_text("Approved: One.")).to_be_visible()
    press(page, "x")
    page.keyboard.type("Too dull.")
    page.keyboard.press("Control+Enter")
    learned = page.get_by_role("region", name="Your last verdict")
    expect(learned).to_contain_text("Rejected: Two.")
    press(page, "r")
    expect(page.get_by_role("button", name="Too dull.")).to_be_visible()
    page.keyboard.press("Control+1" if sys.platform == "darwin" else "Alt+1")
    expect(page.get_by_label("What should change?")).to_have_value("Too dull.")
    page.keyboard.press("Escape")
    learned.get_by_role("link", name="Edit").click()
    learned.get_by_label("Lesson", exact=True).fill("Be lively.")
    page.get_by_role("button", name="Save the lesson").click()
    expect(learned).to_contain_text("Learned: Be lively.")
    learned.get_by_role("button", name="Discard").click()
    expect(learned).to_contain_text("Not kept: Be lively.")
    assert page.evaluate("window.samePage")

    page.goto(f"/control/?open={docs}")
    expect(page.get_by_text("Transcript of Three.")).to_be_visible()
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_text("0 to review")).to_be_visible()
    page.get_by_role("button", name="Pause all").click()
    expect(page.get_by_text("paused until an admin resumes it")).to_be_visible()


def test_reviewing_works_on_a_phone_without_scripts(admin, open_page):
    admin.output_id(admin.add_task(admin.create_workspace(), "One."))
    page = open_page(java_script_enabled=False, viewport={"width": 360, "height": 700})
    page.goto("/")

    page.get_by_role("link", name="Reject").click()
    page.get_by_label("Why is it rejected?").fill("Too dull.")
    page.get_by_role("button", name="Reject").click()

    expect(page.get_by_text("Learned: Too dull.")).to_be_visible()
