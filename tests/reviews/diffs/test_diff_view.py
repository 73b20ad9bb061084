"""The diff and its comments, as somebody without JavaScript gets them."""

import html
import re
from itertools import chain

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from reviews.diffs.outline import outline_of
from reviews.diffs.rows import Rows
from tasks.code.models import Checkout
from tests.repositories import Repo, give_change
from tests.team import Person, fresh, prompt_of, text_of, work

PRICES = "".join(f"price_{number} = {number}\n" for number in range(1, 31))
IN_PLACE = {"HX-Request": "true"}


@pytest.fixture
def repo(tmp_path):
    files = {
        "prices.py": PRICES,
        "old name.txt": "one\ntwo\nthree\n",
        "gone.txt": "Farewell.\n",
        "run.sh": "ls\n",
    }
    return Repo(tmp_path / "repo", files)


@pytest.fixture
def task(workspace, reviewer):
    return reviewer.finished_task(workspace, "Raise a price.")


def page_of(person, path, **headers):
    response = person.get(path, **headers)
    assert response.status_code == 200
    return response.content.decode()


def files_in(page):
    """Map each file's path to its HTML."""
    pieces = re.split(r'<div id="file-\d+"', page)[1:]
    return {html.unescape(re.search(r'data-path="([^"]*)"', piece)[1]): piece for piece in pieces}


def links_in(page, pattern):
    return [html.unescape(link) for link in re.findall(rf'href="([^"]*{pattern}[^"]*)"', page)]


def code_in(page):
    return [html.unescape(re.sub("<[^>]+>", "", code)) for code in re.findall("</a><code>(.*?)</code>", page)]


def rows_of(diff):
    file = outline_of(diff).files[0]
    runs = [(run, run.lines(diff[run.start : run.end])) for part in file.parts for run in part.runs]
    return Rows(file.path, {}, lambda line: "").html(runs)


def one_hunk(name, *rows, start=1):
    old, new = (sum(not row.startswith((sign, "\\")) for row in rows) for sign in "+-")
    head = f"diff --git a/{name} b/{name}\n--- a/{name}\n+++ b/{name}\n@@ -{start},{old} +{start},{new} @@\n"
    return head + "".join(f"{row}\n" for row in rows)


def test_a_change_is_shown_with_what_nobody_reads_folded(task, repo, reviewer):
    (repo.folder / "run.sh").chmod(0o755)
    change = give_change(
        task,
        repo,
        {
            "prices.py": PRICES.replace("= 7\n", "= 70\n"),
            "old name.txt": None,
            "<b>.txt": "one\ntwo\nthree\n",
            "gone.txt": None,
            "logo.png": b"\0\1",
            "uv.lock": "Locked.\n",
            "made.py": "Made = 1\n",
        },
    )
    task.changes.update(
        generated=["made.py"], test_command="make test", tests_passed=False, test_output="1 failed"
    )

    page = page_of(reviewer, f"/review/{task.id}/")

    files, words = files_in(page), reviewer.read(f"/review/{task.id}/")
    assert [path for path, shown in files.items() if "<details open" in shown] == ["prices.py"]
    assert '<mark><span class="m">70</span></mark>' in files["prices.py"]
    assert "<b>" not in page
    for said in (
        "old name.txt → <b>.txt",
        "100644 → 100755",
        "uv.lock +1 added lock file",
        "logo.png added binary",
    ):
        assert said in words
    assert f"{change.branch} at {change.commit[:7]} from main {change.base[:7]}" in words
    assert "Tests failed make test 1 failed" in words
    assert "The code stays as it is." in words
    assert code_in(page_of(reviewer, links_in(files["gone.txt"], "part=")[0])) == ["Farewell."]
    assert reviewer.get(links_in(page, "/diff/.download")[0]).content.decode() == change.diff
    assert "7 files changed +3 \u22122" in reviewer.read(f"/tasks/{task.id}/")
    assert "file-0" not in page_of(reviewer, f"/review/{task.id}/", **IN_PLACE, **{"X-Live-Cursor": "old"})


def test_every_line_of_a_long_change_is_reached_by_links_and_read_by_itself(task, repo, viewer):
    files = {"a.py": [f"a = {n}" for n in range(700)]} | {f"b/{n:02}.txt": [f"b {n}"] for n in range(45)}
    give_change(task, repo, {path: "\n".join([*lines, ""]) for path, lines in files.items()})

    pages = [page_of(viewer, f"/review/{task.id}/")]
    with CaptureQueriesContext(connection) as queries:
        for page in pages:
            pages += [page_of(viewer, link, **IN_PLACE) for link in links_in(page, "(?:part|from)=")]

    assert len(code_in(pages[0])) < 200
    assert sorted(line for page in pages for line in code_in(page)) == sorted(chain(*files.values()))
    assert not [each for each in queries if re.search(r'(?<!\()"tasks_change"."diff"', each["sql"])]
    assert "b 44" in viewer.read(links_in(pages[0], "file=45")[0])
    for wrong in ("file=46", "file=0&part=5", "file=-1", "from=x"):
        assert viewer.get(f"/outputs/{task.output_id}/diff/?{wrong}").status_code == 404


def test_a_mark_is_ones_own_and_lasts_until_its_file_changes(task, repo, reviewer, viewer):
    def viewed(person, query=""):
        files = files_in(page_of(person, f"/review/{task.id}/{query}"))
        return [path for path, shown in files.items() if 'name="unviewed"' in shown]

    give_change(task, repo, {"a.py": "a = 1\n", "b.py": "b = 1\n"})
    for number in (0, 1, 1):
        reviewer.submit(f"/outputs/{task.output_id}/diff/", viewed=number)
    assert (viewed(reviewer), viewed(viewer)) == (["a.py", "b.py"], [])

    reviewer.judge(task, "revise", note="Again.")
    work()
    give_change(task, repo, {"b.py": "b = 2\n"})
    assert viewed(reviewer) == ["a.py"]

    reviewer.submit(f"/outputs/{fresh(task).output_id}/diff/?since=1", viewed=0)
    reviewer.submit(f"/outputs/{task.output_id}/diff/", unviewed=0)
    assert viewed(reviewer) == viewed(reviewer, "?since=1") == ["b.py"]


def test_comments_are_drafts_until_a_revision_and_then_show_whether_they_were_met(
    task, repo, reviewer, admin, viewer, outsider, model
):
    first = PRICES.replace("= 7\n", "= 70\n").replace("= 20\n", "= 200\n")
    give_change(task, repo, {"prices.py": first})
    review = f"/review/{task.id}/"
    old, new = (links_in(page_of(reviewer, review), f"side={side}&amp;line=7")[0] for side in ("old", "new"))

    assert 'value="7"' in page_of(reviewer, new)
    reviewer.submit(new, first_line=6, last_line=7, text="Too dear.", teaches="on")
    reviewer.submit(new, first_line=20, text="A slip.")
    reviewer.submit(old, first_line=7, text="Never mind.")
    refused = reviewer.post(new, first_line=14, text="Kept for me.")
    assert (refused.status_code, "does not show line 14" in text_of(refused)) == (422, True)
    assert "Kept for me." in text_of(refused)
    slip, needless = (f"/comments/{task.output.comments.get(text=t).id}/" for t in ("A slip.", "Never mind."))
    reviewer.submit(slip, text="Round it.")
    reviewer.submit(needless, delete="")

    assert re.search(r"price_7 = 70 Draft lines 6-7 .*Too dear\..*Revise 2", reviewer.read(review))
    assert "Too dear." not in admin.read(review)
    assert admin.post(slip, text="Mine.").status_code == 404
    assert not links_in(page_of(viewer, review), "/comments/")
    assert viewer.post(new, first_line=7, text="No.").status_code == 403
    assert [outsider.get(path).status_code for path in (new, slip)] == [404, 404]

    reviewer.judge(task, "revise")
    work()
    give_change(task, repo, {"prices.py": first.replace("= 70\n", "= 8\n")})

    assert re.search(r"prices.py.*price_7 = 70.*Too dear\.", prompt_of(model.requests[-1]), re.DOTALL)
    assert [each.teaches for each in task.verdicts.get().comments.all()] == [True, False]
    assert "Too dear." in viewer.read(f"/tasks/{task.id}/")
    assert re.search(r"price_7 = 70 \w+ lines 6-7 Too dear\.", viewer.read(f"{review}?version=1"))
    since = reviewer.read(f"{review}?since=1")
    assert re.search(r"lines 6-7 Code changed .* line 20 Code unchanged .* Since last review", since)
    assert "Last review lines 6-7 Too dear." in since

    # This old line is the first version's, not the base's.
    removed = links_in(page_of(reviewer, f"{review}?since=1"), "side=old&amp;line=7")[0]
    reviewer.submit(removed, first_line=7, text="Bring it back.")
    assert fresh(task).output.comments.values_list("quote", "first_line").get() == ("price_7 = 70", None)
    assert "price_7 = 70 Bring it back." in reviewer.read(review)


def test_an_approval_stops_once_at_drafts_and_a_newer_version_shows_them(task, reviewer, admin):
    reviewer.submit(f"/outputs/{task.output_id}/comments/", quote=task.output.text, text="Be brief.")

    warned = reviewer.judge(task, "approve")
    assert "You have 1 unsent comment," in text_of(warned)
    assert b'name="despite_drafts"' in warned.content
    assert fresh(task).state == "in_review"

    admin.judge(task, "revise", note="Again.")
    work()
    assert re.search(r"from an earlier version Draft .*Be brief\.", reviewer.read(f"/review/{task.id}/"))

    reviewer.submit(f"/outputs/{fresh(task).output_id}/comments/", quote=task.output.text, text="Good.")
    reviewer.judge(task, "approve", despite_drafts="on")
    assert fresh(task).state == "approved"
    assert "Good." in admin.read(f"/tasks/{task.id}/")


def test_a_pull_requests_diff_and_a_mailed_patch_are_shown_read_only(workspace, reviewer, repo):
    repo.commit({"run.sh": "pwd\n"})
    repo.commit({"gone.txt": "Hello.\n"}, "Greet\n\n- Not a removed line.")
    mailed = repo.git("format-patch", "--stdout", "-2").encode()
    task = reviewer.finished_task(workspace, "Review it.", attachments=SimpleUploadedFile("7.diff", mailed))
    page = page_of(reviewer, f"/review/{task.id}/")
    assert not files_in(page)
    assert code_in(page_of(reviewer, links_in(page, "/diff/")[0])) == ["ls", "pwd", "Farewell.", "Hello."]

    Checkout.objects.create(task=task, commit="a" * 40, review_ref="refs/pull/7/head")

    page = page_of(reviewer, f"/review/{task.id}/")
    assert list(files_in(page)) == ["run.sh", "gone.txt"]
    assert not links_in(page, "line=")
    assert "2 files +2 \u22122" in Person("vic", "viewer", workspace).read(f"/review/{task.id}/")


@pytest.mark.parametrize(
    ("rows", "shown"),
    [
        (["+a\u202eb\u200b\xa0\u3164\x0c é"], ["aU+202EbU+200BU+00A0U+3164U+000C é"]),
        (["-same\r", "+same"], ["sameU+000D", "same"]),
        (["-one\r", "+two\r"], ["one", "two"]),
        (["-end", "\\ No newline at end of file", "+end"], ["endno newline", "end"]),
        (["+" + "<" * 900_000, "+x = 1"], ["<" * 5000 + "895,000 more characters are in the patch", "x = 1"]),
    ],
    ids=["controls", "a changed line end", "the same line end", "no line end", "a long line"],
)
def test_nothing_in_a_line_is_hidden(rows, shown):
    assert code_in(rows_of(one_hunk("a.py", *rows))) == shown


def test_a_hunk_that_starts_in_a_docstring_has_its_code_coloured():
    rows = rows_of(one_hunk("a.py", "     if so.", '     """', "+    return 1", start=9))

    assert '<span class="k">return</span>' in rows
    assert '<span class="k">if</span>' not in rows


def test_changed_words_are_found_in_the_most_similar_line():
    rows = rows_of(one_hunk("a.txt", "-send the red box", "+something new", "+send the blue box"))

    assert re.findall("<mark>(.*?)</mark>", rows) == ["red", "blue"]
