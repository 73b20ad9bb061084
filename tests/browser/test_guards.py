"""Nothing is done unseen, and nothing typed or chosen is lost."""

import pytest
from playwright.sync_api import expect

from tests.browser.test_loop import press

pytestmark = pytest.mark.standalone
NOTES = {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"Some notes."}
TOO_SOON = "only just appeared or moved"


def waiting(admin, *briefs):
    docs = admin.create_workspace()
    tasks = [admin.add_task(docs, brief) for brief in briefs]
    admin.output_id(tasks[-1])
    return tasks


def open_with_time_stopped(page, path):
    page.clock.install(time=0)
    page.clock.pause_at(1)
    page.goto(path)
    page.clock.run_for(600)


@pytest.mark.parametrize("path", [pytest.param("/control/", marks=pytest.mark.slow), "/", "/review/"])
def test_a_second_tap_or_key_does_not_approve_the_next_output(path, admin, page):
    tasks = waiting(admin, "One.", "Two.", "Three.")
    open_with_time_stopped(page, path)
    approve = page.get_by_role("button", name="Approve").first

    approve.click()
    expect(page.get_by_text("Approved: One.")).to_be_visible()
    page.wait_for_load_state()
    page.clock.run_for(250)
    approve.click(force=True)
    expect(page.get_by_text(TOO_SOON)).to_be_visible()
    page.keyboard.press("a")

    page.clock.run_for(300)
    page.keyboard.press("a")
    expect(page.get_by_text("Approved: Two.")).to_be_visible()
    assert "Approved" not in admin.read(f"/tasks/{tasks[2]}/")


def test_approve_does_not_pass_over_an_edit_until_it_is_discarded(admin, page):
    [task] = waiting(admin, "One.")
    page.goto(f"/review/{task}/")
    approve = page.get_by_role("button", name="Approve", exact=True)
    edited = page.get_by_label("The output as it should be")
    page.get_by_role("link", name="Edit", exact=True).click()
    edited.fill("Corrected.")

    approve.click()
    expect(page.get_by_text("Your edit is not saved")).to_be_visible()
    page.keyboard.press("Escape")
    expect(edited).to_be_hidden()
    press(page, "a")
    expect(edited).to_be_visible()
    expect(edited).to_have_value("Corrected.")
    assert "Approved" not in admin.read(f"/tasks/{task}/")

    page.get_by_role("link", name="Discard the edit").click()
    approve.click()
    expect(page.get_by_text("Approved: One.")).to_be_visible()


def test_an_open_panel_leaves_the_output_in_sight(admin, open_page):
    [task] = waiting(admin, "One.")
    page = open_page(viewport={"width": 1100, "height": 560})
    page.goto(f"/review/{task}/")

    press(page, "e")

    output, verdict = (page.locator(each).bounding_box() for each in (".output", ".verdict"))
    assert 0 <= output["y"] <= verdict["y"] - output["height"]


@pytest.mark.slow
def test_shortcuts_work_on_other_keyboard_layouts(admin, page):
    [task] = waiting(admin, "One.")
    page.goto(f"/review/{task}/")
    strokes = [
        ("ф", "KeyA", False, "a"),  # Russian
        (".", "Slash", False, "/"),
        ("ψ", "KeyC", False, "c"),  # Greek
        ("ש", "KeyA", False, "a"),  # Hebrew
        ("ो", "KeyA", False, "a"),  # Hindi
        ("a", "KeyQ", False, "a"),  # French
        ("é", "Digit2", False, "2"),
        ("2", "Digit2", True, "2"),
        (".", "KeyE", False, "."),  # Dvorak
        ("A", "KeyA", False, "a"),  # Caps Lock
        ("A", "KeyA", True, "A"),
        ("!", "Digit1", True, "!"),
    ]
    read = """async (strokes) => {
        const { shortcutOf } = await import(new URL("keys.js", document.querySelector("[type=module]").src));
        return strokes.map(([key, code, shiftKey]) => shortcutOf({ key, code, shiftKey }));
    }"""
    assert page.evaluate(read, strokes) == [stroke[3] for stroke in strokes]

    expect(page.locator("[aria-disabled]")).to_have_count(0)
    page.locator("body").dispatch_event("keydown", {"key": "ф", "code": "KeyA"})
    expect(page.get_by_text("Approved: One.")).to_be_visible()


def test_a_draft_holds_only_what_was_changed_and_says_that_it_is_unsaved(admin, page):
    settings = f"/workspaces/{admin.create_workspace()}/settings/"
    theirs = {"name": "Manuals", "shape_kind": "text", "recall_tokens": 900, "runs_at_once": 1}
    name, budget = page.get_by_label("Name", exact=True), page.get_by_label("Memory budget")
    page.goto(settings)
    budget.fill("700")
    admin.submit(settings, keeps_examples="on", **theirs)

    page.goto(settings)

    expect(page.get_by_text("changes of yours that are not saved")).to_be_visible()
    expect(name).to_have_value("Manuals")
    expect(budget).to_have_value("700")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("“Memory budget” is now “900”")).to_be_visible()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("Saved.", exact=True)).to_be_visible()
    expect(page.get_by_text("changes of yours")).to_have_count(0)
    expect(name).to_have_value("Manuals")
    expect(budget).to_have_value("700")

    budget.fill("800")
    page.reload()
    page.get_by_role("button", name="Discard them").click()
    page.reload()
    expect(budget).to_have_value("700")


@pytest.mark.slow
def test_a_schedule_keeps_its_text_and_files_through_changes_of_kind_and_a_refusal(admin, page):
    admin.create_workspace()
    page.goto("/schedules/new/")
    page.get_by_label("What do you need?").fill("Write the report.")
    page.get_by_label("Cron expression").fill("sometimes")
    page.locator("[type=file]").set_input_files(NOTES)

    page.get_by_role("button", name="A saved plan").click()
    expect(page.get_by_text("No saved plans yet")).to_be_visible()
    page.get_by_role("button", name="A task for one worker").click()
    expect(page.get_by_label("Brief")).to_have_value("Write the report.")
    page.get_by_label("Workspace").select_option("Docs")
    page.get_by_label("Cron expression").press("Enter")
    expect(page.locator("#timing .error")).to_be_visible()
    page.get_by_label("Cron expression").fill("0 9 1 1 *")
    page.get_by_role("button", name="Save the schedule").click()

    expect(page.get_by_role("button", name="Run now")).to_be_visible()
    expect(page.get_by_role("link", name="notes.txt")).to_be_visible()
    page.goto("/schedules/new/")
    expect(page.get_by_label("What do you need?")).to_have_value("")


@pytest.mark.slow
def test_a_refused_form_shows_its_error_in_sight_and_in_one_colour(admin, open_page):
    page = open_page(viewport={"width": 375, "height": 600})
    error = page.locator("main .error")
    page.goto(f"/workspaces/{admin.create_workspace()}/settings/")
    page.get_by_label("Memory budget").fill("5")
    page.keyboard.press("Enter")
    expect(error).to_be_in_viewport()
    red = error.evaluate("error => getComputedStyle(error).color")

    page.goto("/schedules/new/")
    page.get_by_label("What do you need?").fill("Write the report.")
    page.get_by_label("Cron expression").fill("61 9 * * *")
    page.get_by_role("button", name="Save the schedule").click()
    expect(error).to_be_in_viewport()
    expect(error).to_have_css("color", red)


@pytest.mark.slow
def test_a_refused_request_keeps_its_files_and_a_refused_model_its_key(admin, page, model_server):
    admin.create_workspace()
    page.goto("/")
    page.get_by_label("What do you need?").fill(" ")
    page.get_by_label("Who gets it").select_option("Docs")
    page.get_by_label("Files to attach").set_input_files(NOTES)
    page.get_by_role("button", name="Ask", exact=True).click()
    expect(page.locator(".field-text .error")).to_be_visible()
    page.get_by_label("What do you need?").fill("Read it.")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("link", name="notes.txt").first).to_be_visible()
    expect(page.get_by_text("Added “Read it.”")).to_be_visible()

    page.goto("/settings/models/")
    page.get_by_label("Provider").select_option("Another server")
    page.get_by_label("Address").fill(model_server.url)
    page.get_by_label("API key").fill("sk-typed")
    page.get_by_role("button", name="Save and test connection").click()
    expect(page.get_by_text("Choose one of the server's models")).to_be_visible()
    expect(page.get_by_label("API key")).to_have_value("sk-typed")


def test_an_upload_outlives_a_lost_connection_and_is_sent_once(admin, page):
    admin.create_workspace()
    page.goto("/")
    page.get_by_label("What do you need?").fill("Read it.")
    page.get_by_label("Who gets it").select_option("Docs")
    page.locator("[type=file]").set_input_files(NOTES)
    page.context.set_offline(True)
    page.get_by_label("What do you need?").press("Control+Enter")
    expect(page.get_by_text("What you typed and chose is kept")).to_be_visible()
    page.context.set_offline(False)

    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request))
    page.locator("form:has([type=file])").evaluate("""(form) => {
        form.requestSubmit();
        delete form.dataset.sentAt; // As if the second press came seconds later.
        form.requestSubmit();
    }""")

    expect(page.get_by_role("link", name="notes.txt").first).to_be_visible()
    assert len(sent) == 1


@pytest.mark.slow
def test_a_refused_threshold_and_a_servers_secrets_stay_in_their_fields_only(admin, page):
    docs = admin.create_workspace()
    admin.judge(admin.add_task(docs, "One."), "approve")
    page.goto(f"/workspaces/{docs}/scorecard/")
    admin.submit(f"/workspaces/{docs}/sampled-review/", do="threshold", threshold=95)
    threshold, save = page.get_by_label("Threshold"), page.get_by_role("button", name="Set the threshold")

    threshold.fill("60")
    save.click()
    expect(page.get_by_text("its threshold is 95%")).to_be_visible()
    expect(threshold).to_have_value("60")
    save.click()
    expect(page.locator("#sampled-review")).to_contain_text("threshold is 60%")
    expect(threshold).to_have_value("60")

    page.goto(f"/workspaces/{docs}/tools/servers/new/")
    page.get_by_label("Name").fill("my_desk")
    page.get_by_label("Secrets").fill("KEY=hush")
    page.get_by_label("Name").press("Enter")
    expect(page.get_by_text("letters, digits and hyphens")).to_be_visible()
    expect(page.get_by_label("Secrets")).to_have_value("KEY=hush")
    stored = page.evaluate("JSON.stringify([localStorage, sessionStorage, history.state, location.href])")
    assert "hush" not in stored + page.content()
