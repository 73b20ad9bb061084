import re

import pytest
from playwright.sync_api import expect

from tests.foundation.files.samples import workbook
from tests.supervision.requests.requester import MISSIONS, by_goal, calls, plan, step
from tests.supervision.requests.test_asking import question
from tests.supervision.talk.supervisor import asked_for, calling
from tests.team import prompt_of

pytestmark = pytest.mark.standalone

REPORT = plan(
    step(1, "Draft", "Research", files=["sales.xlsx"], needs_person=False),
    step(2, "Edit", after=[1], needs_person=False),
    step(3, "Assemble", after=[2], needs_person=False),
)


def test_a_vague_request_becomes_one_answer_that_is_continued_and_costed(admin, page, model_server):
    def press(name):
        page.get_by_role("button", name=name).click()

    def carry_on(text, *replies):
        model_server.script(*replies)
        page.get_by_label("What next?").fill(text)
        press("Continue")
        expect(page.get_by_role("heading", level=1)).to_have_text(text)

    for name, mission in MISSIONS.items():
        admin.create_workspace(name, mission)
    model_server.default = by_goal
    model_server.script(question(), REPORT)
    sheet = workbook(February=[("region", "units"), ("Northland", 1200)])
    answer = page.get_by_role("region", name="Answer").locator(".output")
    page.goto("/")
    page.get_by_label("What do you need?").fill("Do something with this.")
    page.get_by_label("Files to attach").set_input_files(
        {"name": "sales.xlsx", "mimeType": "application/octet-stream", "buffer": sheet}
    )
    page.keyboard.press("Control+Enter")
    press("Total it by region")
    press("Approve the plan")
    press("Accept the answer")

    expect(page.locator("#request-head")).to_contain_text("Accepted")
    expect(answer).to_have_text(["Result of Assemble."])
    expect(answer).to_be_in_viewport()
    expect(page.get_by_role("region", name="Step 1")).to_be_hidden()
    expect(page.get_by_label("Your last verdict")).not_to_contain_text("Continue")
    assert "Northland" in prompt_of(calls(model_server, "planning")[0])

    earlier = "Result of Assemble."
    for text, output in (("Now in French.", "Ventes\n\nEn hausse."), ("Shorter, please.", "Bref.")):
        carry_on(text, f"## {output}")
        expect(answer).to_have_text([output], use_inner_text=True)
        assert all(each in prompt_of(model_server.requests[-1]) for each in (earlier, "sales.xlsx"))
        press("Approve")
        earlier = output

    # A question, a plan, three steps and two follow-ups, at 15 tokens a call.
    assert len(model_server.requests) == 7
    carry_on("What did that cost?", calling("getCost"), "It took 105 tokens.")
    expect(page.locator("#earlier-turns .turn > .row > a")).to_have_text(
        ["Do something with this. → Total it by region", "Now in French.", "Shorter, please."]
    )
    expect(page.locator("#earlier-turns summary")).to_contain_text([re.compile(r"Ventes\W+En hausse")])
    figure = page.get_by_role("region", name="Reply").get_by_role("link", name="105", exact=True)
    assert "105 tokens" in admin.read(figure.get_attribute("href"))

    carry_on("Do this every Monday.", calling("scheduleWork", cron="0 9 * * MON"), asked_for(1), "Done.")
    correction = page.get_by_role("button", name="Give this to a worker")
    expect(correction).to_be_visible()
    press("Confirm")
    expect(page.get_by_role("link", name="See the schedule")).to_be_visible()
    expect(correction).to_be_hidden()
