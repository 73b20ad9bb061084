import os

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.product import PASSWORD
from tests.services import program

# The headless shell is the same engine without the browser's own windows, which cost more than most pages.
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")

expect.set_options(timeout=30_000)


@pytest.fixture
def browser():
    """For one test only: while Playwright's event loop runs, Django refuses to use a database."""
    chromium = os.environ.get("CHROMIUM") or program(*BROWSERS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def open_page(browser, installation):
    """Opens a window as the admin. A script error or a blocked resource in any window fails the test."""
    problems = []

    def open_(**options):
        page = browser.new_context(base_url=installation.url, **options).new_page()
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        if installation.admin:
            session = installation.admin.http.cookies["sessionid"]
            page.context.add_cookies([{"name": "sessionid", "value": session, "url": installation.url}])
        else:
            page.goto(installation.setup_link)
            page.get_by_label("Username").fill("ada")
            page.get_by_label("New password", exact=True).fill(PASSWORD)
            page.get_by_label("New password again").fill(PASSWORD)
            page.get_by_role("button", name="Continue").click()
        return page

    yield open_
    assert problems == []


@pytest.fixture
def admin(installation):
    return installation.start().first_admin()


@pytest.fixture
def page(admin, open_page):
    return open_page()
