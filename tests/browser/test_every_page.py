"""Every page, filled with hostile text, is harmless, accessible and no wider than a phone."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.urls import resolve

from tests.browser.filling import (
    api,
    bulk,
    cards,
    diffs,
    errands,
    growth,
    memory,
    outlets,
    outside,
    reference,
    repository,
    requests,
    tasks,
    tools,
)
from tests.product import Visitor
from tests.routes import every_route

pytestmark = pytest.mark.standalone

AXE = Axe()
# Each has `fill(admin, model_server)`, which adds its data and returns the paths of its pages.
AREAS = [
    api,
    bulk,
    cards,
    tasks,
    tools,
    outlets,
    outside,
    reference,
    repository,
    requests,
    memory,
    growth,
    errands,
    diffs,
]
NOT_PAGES = set(
    "healthz logout undo discard pause_all pause archive pin retire undo_change stop retry prioritise "
    "retry_failed post_review leave_review push_change update_change "
    "choose_tool_mode list_server_tools remove_server "
    "event_text output_text check_model default_model remove_model password_link attachment "
    "reference_file delete_reference fetch_repository disconnect_repository "
    "choose_runner disallow revoke answer_permission decide assign move ask_for_tools duties task_budget "
    "spot_check request_text answer_text request_file choose_worker cancel_request accept_answer share "
    "keep_answer "
    "answer_offer offer_count usual_notes settle_conflict skip_review take_review reservation undo_batch "
    "act_on_webhook act_on_channel status picture file_preview export_tasks "
    "preview_schedule pause_schedule run_schedule delete_schedule errand_file change_trigger payload_text "
    "hook cancel_import accept_check drop_check split_lesson confirm_card dismiss_card "
    "give_to_supervisor give_to_worker "
    "answer_question look decide_proposal none_fits insights_csv sampled_review cancel_replay adopt_variant "
    "mark_step "
    "send_answer_back approve_plan replan use_similar remove_step reorder_step skip_step retry_piece "
    "keep_plan reassign_piece skip_piece revise_piece delete_plan brief_lesson keep_specialist".split()
)


def inspect(page, path, with_axe):
    problems = []
    response = page.goto(path)
    assert response.status == 200, path
    if len(response.body()) > 1_500_000:
        problems.append(f"{path} has {len(response.body())} bytes")
    if page.locator(
        "main img, main script, main [onerror], a[href^=javascript], [hx-get='/logout/']"
    ).count():
        problems.append(f"{path} has an element that came from text")
    page.evaluate("document.querySelectorAll('main details:not([hx-get])').forEach(d => d.open = true)")
    page.set_viewport_size({"width": 360, "height": 700})
    if page.evaluate("document.documentElement.scrollWidth") > 360:
        problems.append(f"{path} is wider than a phone")
    page.set_viewport_size({"width": 1280, "height": 800})
    return problems + (violations(page, path) if with_axe else [])


def violations(page, path):
    problems = []
    page.evaluate(AXE.axe_script)
    # Only colours differ between the themes.
    for theme, options in (("light", {}), ("dark", {"runOnly": ["color-contrast", "link-in-text-block"]})):
        page.emulate_media(color_scheme=theme)
        run = "options => axe.run(options).then(results => results.violations)"
        for violation in page.evaluate(run, options | {"resultTypes": ["violations"]}):
            problems.append(f"{path} ({theme}): {violation['id']} at {violation['nodes'][0]['html'][:200]}")
    return problems


# Checking accessibility takes most of the time, so `make test` does it for one page in so many.
@pytest.mark.parametrize("axe_every", [10, pytest.param(1, marks=pytest.mark.slow)])
def test_every_page_is_harmless_and_accessible(installation, open_page, model_server, axe_every):
    installation.start()
    setup = installation.setup_link.removeprefix(installation.url)
    installation.admin = Visitor(installation.url)
    installation.admin.http.cookies["sessionid"] = "none"
    problems = inspect(open_page(), setup, with_axe=True)
    admin = installation.first_admin()
    paths = [path for area in AREAS for path in area.fill(admin, model_server)]
    page = open_page()
    page.on("dialog", lambda dialog: (problems.append("a script ran"), dialog.dismiss()))
    page.on("request", lambda sent: sent.url.startswith(installation.url) or problems.append(sent.url))

    for place, path in enumerate(paths):
        problems += inspect(page, path, with_axe=place % axe_every == 0)

    assert not problems, "\n".join(problems)
    visited = {resolve(path.partition("?")[0]).url_name for path in [setup, *paths]}
    assert visited == {pattern.name for pattern in every_route()} - NOT_PAGES
