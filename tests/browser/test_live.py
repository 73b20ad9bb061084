import threading

import pytest
from playwright.sync_api import expect

from tests.model_server import Reply

pytestmark = pytest.mark.standalone


def test_a_transcript_streams_while_a_message_is_being_typed(admin, page, model_server):
    hold = threading.Event()
    model_server.script(Reply("The first words", hold=hold))
    page.goto(f"/tasks/{admin.add_task(admin.create_workspace(), 'One.')}/")
    expect(page.locator(".draft")).to_contain_text("The first words")
    page.get_by_label("Message the worker").fill("In French.")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".message-event")).to_contain_text("In French.")
    page.get_by_label("Message the worker").fill("Half a thou")

    hold.set()

    expect(page.get_by_text("handed in version 1")).to_have_count(1)
    expect(page.get_by_label("Message the worker")).to_have_value("Half a thou")
    expect(page.get_by_label("Message the worker")).to_be_focused()


def test_a_draft_outlives_updates_a_reload_and_a_second_reviewer(admin, page):
    docs = admin.create_workspace()
    first = admin.add_task(docs, "One.")
    page.goto("/")
    page.get_by_role("link", name="Revise").click()
    page.keyboard.type("Half a no")

    admin.add_task(docs, "Two.")
    expect(page.get_by_role("heading", name="Two.")).to_be_visible()
    page.keyboard.type("te")
    page.goto(f"/review/{first}/")
    note = page.get_by_label("What should change?")
    expect(note).to_have_value("Half a note")

    admin.judge(first, "approve")
    expect(page.get_by_text("Approved by ada")).to_be_visible()
    page.get_by_role("button", name="Send back").click()
    expect(page.get_by_text("Nothing was recorded")).to_be_visible()
    expect(note).to_have_value("Half a note")


@pytest.mark.slow
def test_a_draft_is_forgotten_once_it_is_accepted(admin, page):
    admin.create_workspace()
    page.goto("/tasks/new/")
    page.get_by_label("Brief").fill("Once only.")
    page.get_by_role("button", name="Add task").click()
    expect(page.get_by_text("handed in version 1")).to_be_visible()

    page.goto("/tasks/new/")

    expect(page.get_by_label("Brief")).to_have_value("")


@pytest.mark.slow
def test_a_lost_connection_and_an_ended_login_are_shown(admin, page):
    admin.create_workspace()
    page.goto("/control/")

    page.context.set_offline(True)
    expect(page.get_by_text("The connection is lost")).to_be_visible()
    page.context.set_offline(False)
    expect(page.get_by_text("The connection is lost")).to_be_hidden()
    admin.submit("/logout/")
    expect(page.get_by_text("Your login has ended")).to_be_visible()


def test_a_hidden_tab_stops_asking(admin, page):
    page.clock.install()
    page.goto("/control/")
    page.evaluate("""() => {
        Object.defineProperty(document, "hidden", { value: true, writable: true });
        window.polls = 0;
        document.addEventListener("htmx:beforeSend", () => window.polls++);
    }""")

    page.clock.run_for(5000)
    assert page.evaluate("window.polls") == 0
    page.evaluate("document.hidden = false")
    page.clock.run_for(5000)
    assert page.evaluate("window.polls") > 0


def test_a_page_without_news_asks_half_as_often(admin, page):
    page.clock.install()
    page.goto("/control/")
    page.evaluate("""() => {
        document.dispatchEvent(new Event("visibilitychange"));
        window.asked = [];
        document.addEventListener("htmx:configRequest", (event) => {
            window.asked.push(!event.defaultPrevented);
            event.preventDefault();
        });
    }""")

    page.clock.run_for(40_000)

    assert page.evaluate("window.asked")[:36] == [True] * 30 + [False, True] * 3


def test_a_key_never_judges_behind_an_open_note(admin, page):
    task = admin.add_task(admin.create_workspace(), "One.")
    admin.output_id(task)
    page.goto(f"/review/{task}/")
    page.keyboard.press("r")
    page.keyboard.type("Half")
    page.keyboard.press("Tab")
    page.keyboard.press("a")
    page.get_by_role("heading", name="One.").click()

    page.keyboard.press("a")

    expect(page.get_by_text("A note is open")).to_be_visible()
    assert "Approved" not in admin.read(f"/tasks/{task}/")


def test_a_key_never_judges_an_output_that_took_the_place_of_the_chosen_one(admin, page):
    docs = admin.create_workspace()
    first, second = admin.add_task(docs, "One."), admin.add_task(docs, "Two.")
    admin.output_id(second)
    page.goto("/control/")
    page.keyboard.press("j")
    expect(page.locator(".chosen")).to_contain_text("One.")

    admin.judge(first, "approve")

    expect(page.get_by_role("heading", name="Two.")).to_be_visible()
    expect(page.locator(".chosen, .card:focus-within")).to_have_count(0)
