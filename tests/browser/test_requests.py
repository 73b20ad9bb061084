import pytest
from playwright.sync_api import expect

from tests.supervision.requests.requester import MISSIONS, THREE_STEPS, by_goal, purpose_of

pytestmark = pytest.mark.standalone

REQUEST = """Research our markets and competitors.
Write a blog post and a newsletter.
Check the contract for legal risks."""


@pytest.mark.slow
def test_a_three_step_request_is_edited_revised_redirected_and_accepted(admin, page, open_page, model_server):
    model_server.default = lambda body: THREE_STEPS if purpose_of(body) == "planning" else by_goal(body)
    for name, mission in MISSIONS.items():
        admin.create_workspace(name, mission)
    facts, draft, terms = (page.get_by_role("region", name=f"Step {number}") for number in (1, 2, 3))
    page.goto("/")
    page.get_by_label("What do you need?").fill(REQUEST)
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("group", name="The plan as a graph")).to_contain_text("2. Draft")

    draft.get_by_role("link", name="Edit the step").click()
    page.get_by_label("Goal").fill("Do Newsletter.")
    page.get_by_role("button", name="Save the step").click()
    page.get_by_role("button", name="Approve the plan").click()
    page.evaluate("window.samePage = true")
    expect(page.locator("#proposed")).to_be_hidden()
    page.get_by_text("Working", exact=True).click()
    expect(page.locator("#answer")).to_contain_text("Result of Terms.")
    page.get_by_role("button", name="Ask for a new plan").click()
    page.keyboard.press("Control+Enter")
    keep = page.locator("#proposed").get_by_role("button", name="Keep the earlier plan")
    expect(keep).to_be_in_viewport()
    keep.click()
    expect(keep).to_be_hidden()

    facts.get_by_role("link", name="Revise").click()
    page.keyboard.type("Give sources.")
    page.keyboard.press("Control+Enter")
    expect(facts).to_contain_text("Revised of Facts.")
    terms.get_by_role("button", name="Reassign").click()
    terms.get_by_label("Another worker").select_option("Research")
    terms.get_by_role("button", name="Start afresh there").click()
    expect(terms).to_contain_text("Moved here by ada")
    facts.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("button", name="Accept the answer")).to_be_in_viewport()
    page.get_by_role("button", name="Send it back").click()
    page.keyboard.type("The terms are too long.")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("checkbox", name="Terms")).to_be_checked()
    page.locator("#finding").get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Accept the answer").click()

    expect(page.locator("#request-head")).to_contain_text("Accepted")
    answer = page.get_by_role("region", name="Answer")
    expect(answer.locator(".output")).to_have_text(["Result of Newsletter.", "Result of Terms."])
    expect(page.get_by_role("region", name="Story")).to_contain_text("Terms went to Research")
    assert page.evaluate("window.samePage")
    assert [purpose_of(body) for body in model_server.requests].count("routing") == 0

    page.get_by_role("button", name="Share a read-only link").click()
    stranger = open_page()
    stranger.context.clear_cookies()
    stranger.goto(page.locator("#link").inner_text())
    expect(stranger.get_by_role("heading", name="Answer")).to_be_in_viewport()
    stranger.get_by_text("Working", exact=True).click()
    stranger.get_by_role("link", name="Replay step by step").click()
    stranger.wait_for_load_state()
    stranger.keyboard.press("j")
    expect(stranger.get_by_role("region", name="Story")).to_contain_text("proposed a plan of 3 steps")


def test_a_schedule_is_explained_as_it_is_typed_in_the_browsers_time_zone(admin, open_page):
    page = open_page(timezone_id="Asia/Tokyo")
    page.goto("/schedules/new/")
    page.get_by_label("What do you need?").fill("Sum up the week.")
    page.get_by_label("Cron expression").fill("30 17 * * FRI")

    expect(page.locator("#timing-preview")).to_contain_text("At 17:30 on Friday (Asia/Tokyo)")
    page.get_by_role("button", name="Save the schedule").click()
    page.get_by_role("button", name="Run now").click()
    expect(page.get_by_role("link", name="Open the request")).to_be_visible()
