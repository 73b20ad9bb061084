import pytest
from playwright.sync_api import expect

from tests.browser.test_every_page import violations
from tests.browser.test_loop import press
from tests.installed_changes import give_diff
from tests.team import prompt_of

pytestmark = pytest.mark.standalone
SMALL = """diff --git a/shop.py b/shop.py
--- a/shop.py
+++ b/shop.py
@@ -1,4 +1,5 @@
 def total(prices):
-    return sum(prices) * 1.1  # With "tax".
+    net = round(sum(prices), 2)  # With\u200b "care".
+    return net * 1.2
 class Basket:
     name = "<basket>"
"""


def added(path, count):
    head = f"diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n"
    return f"{head}@@ -0,0 +1,{count} @@\n" + "".join(f"+line {n} of {path}\n" for n in range(1, count + 1))


def change(installation, admin, diff):
    task = admin.add_task(admin.create_workspace(), "Add the tax.")
    give_diff(installation, admin.output_id(task), diff)
    return task


def number(page, file, side, line):
    return page.locator(f"#file-{file} .line > .{side}").get_by_text(str(line), exact=True)


def save(page, text):
    expect(page.get_by_role("textbox", name="Comment")).to_be_focused()
    page.keyboard.type(text)
    page.keyboard.press("Control+Enter")
    expect(page.locator("div.comment", has_text=text.replace("`", ""))).to_be_visible()


def test_a_change_is_reviewed_by_keyboard_and_mouse(installation, admin, page, model_server):
    task = change(installation, admin, SMALL + added("notes.txt", 3))
    page.goto(f"/review/{task}/")

    for key in ("f", "ArrowDown", "ArrowDown", "ArrowDown", "Shift+ArrowDown", "c"):
        page.keyboard.press(key)
    save(page, "Name the rate.")
    page.keyboard.press("d")
    removed, new = number(page, 0, "old", 2), number(page, 0, "new", 2)
    assert removed.bounding_box()["y"] == new.bounding_box()["y"]
    removed.click()
    save(page, "`Fine`.")
    expect(page.locator("div.comment .prose code")).to_have_text("Fine")
    page.locator("div.comment", has_text="Fine.").get_by_text("Edit").click()
    save(page, " Or is it?")
    number(page, 1, "new", 1).drag_to(number(page, 1, "new", 2))
    number(page, 1, "new", 3).click(modifiers=["Shift"])
    page.keyboard.type("Half a th")
    assert violations(page, "the diff") == []

    admin.add_task(admin.create_workspace("Other"), "Something else.")
    expect(page.get_by_role("navigation", name="Queue")).to_contain_text("Something else.")
    page.keyboard.type("ought")
    with page.expect_response("**/comments/*/"):
        page.locator("div.comment", has_text="Fine.").get_by_label("Remember this").uncheck()
    with page.expect_response("**/diff/*"):
        page.locator("#file-0").get_by_role("button", name="Viewed").click()
    page.reload()
    expect(page.get_by_role("button", name="Split")).to_have_attribute("aria-pressed", "true")
    expect(removed).to_be_hidden()
    expect(page.locator("#file-1 textarea")).to_have_value("Half a thought")
    page.locator("#file-0 summary").click()
    expect(page.locator("div.comment input:checked")).to_have_count(1)

    press(page, "a")
    expect(page.get_by_text("A comment is not saved.")).to_be_visible()
    save(page, "!")
    with page.expect_event("dialog") as asked:
        page.once("dialog", lambda dialog: dialog.dismiss())
        page.keyboard.press("a")
    assert "3 unsent comments" in asked.value.message
    page.get_by_role("link", name="Revise 3").click()
    page.keyboard.press("Control+Enter")

    admin.wait_for(f"/tasks/{task}/", "handed in version 2")
    prompts = "\n".join(map(prompt_of, model_server.requests))
    for said in ("`shop.py`, lines 2-3", "old line 2", "`Fine`. Or is it?", "lines 1-3", "Half a thought!"):
        assert said in prompts


@pytest.mark.slow
def test_a_huge_change_loads_as_it_is_read_on_a_phone(installation, admin, open_page):
    diff = added("long.txt", 2000) + "".join(added(f"many/{n}.txt", 2) for n in range(1, 300))
    task = change(installation, admin, diff)
    page = open_page(viewport={"width": 360, "height": 700}, has_touch=True, is_mobile=True)
    page.goto(f"/review/{task}/")

    page.locator(".jump summary").tap()
    page.get_by_label("Filter the files").fill("290")
    page.locator("[data-jump]:not([hidden])").tap()
    expect(page.get_by_text("line 2 of many/290.txt")).to_be_in_viewport()
    number(page, 290, "new", 1).tap()
    number(page, 290, "new", 2).tap()
    page.keyboard.type("Needless.")

    assert page.locator(".line").count() < 1000
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.get_by_role("button", name="Approve", exact=True)).to_be_in_viewport()

    # Somebody else has a new version made meanwhile.
    admin.judge(task, "revise", note="Again.")
    page.get_by_role("link", name="Open it").tap()
    expect(page.locator("#left-behind")).to_contain_text("many/290.txt Lines 1-2")
    page.get_by_role("button", name="Save", exact=True).tap()
    page.get_by_role("button", name="Add to the note").tap()
    expect(page.get_by_label("What should change?")).to_have_value("many/290.txt: Needless.")


@pytest.mark.slow
def test_a_passage_gets_a_comment_wherever_it_can_be_judged(admin, page, model_server):
    model_server.script("Your refund is **guaranteed**.\n\nGoodbye.")
    task = admin.add_task(admin.create_workspace(), "Answer.")
    admin.output_id(task)
    page.goto("/")

    page.locator(".output p").first.select_text()
    page.keyboard.press("c")
    save(page, "Never promise.")
    page.reload()
    expect(page.locator("[aria-disabled]")).to_have_count(0)
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_text("You have 1 unsent comment,")).to_be_visible()
    expect(page.get_by_role("link", name="Revise 1")).to_be_visible()

    page.goto(f"/review/{task}/")
    expect(page.locator(".output > p:first-child + .comment")).to_contain_text("Never promise.")
    page.locator(".output > p").last.select_text()
    page.get_by_role("button", name="Comment").click()
    save(page, "Warmer.")
    page.locator("div.comment", has_text="Warmer.").get_by_text("Delete").click()
    page.get_by_role("link", name="Revise 1").click()
    page.keyboard.press("Control+Enter")

    transcript = admin.wait_for(f"/tasks/{task}/", "handed in version 2")
    assert "Never promise." in transcript
    assert "Warmer." not in transcript
