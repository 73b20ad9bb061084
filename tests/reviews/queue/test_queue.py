import re
from datetime import timedelta

import pytest
from django.utils import timezone
from django.utils.html import strip_tags

from tasks.models import Task
from tests.agentrq.dashboard.test_live_pages import poll
from tests.team import Person, at_once, fresh, lessons_of, prompt_of, text_of, work
from tests.workspaces.supervisor import call
from workspaces.needs.models import Need

pytestmark = pytest.mark.usefixtures("opening_every_page")


@pytest.fixture
def tasks(admin, workspace):
    added = [admin.add_task(workspace, brief) for brief in ("One.", "Two.", "Three.")]
    work()
    return [fresh(task) for task in added]


def title_of(response):
    return re.search(r"<h1>(.*?)</h1>", response.content.decode())[1]


def press(person, response, key):
    return person.get(re.search(rf'href="([^"]*)" data-key="{key}"', response.content.decode())[1])


def page_id(response):
    return re.search(r'name="page_id" value="(\w+)"', response.content.decode())[1]


def holders():
    return [need.reserved_by_name for need in Need.objects.reserved()]


def let_pass(monkeypatch, **span):
    later = timezone.now() + timedelta(**span)
    monkeypatch.setattr(timezone, "now", lambda: later)


@pytest.mark.postgres
def test_three_reviewers_who_ask_at_once_each_get_a_different_output(tasks, admin, reviewer):
    people = [admin, reviewer, Person("rosa", "reviewer")]

    pages = at_once(*(lambda person=person: person.get("/review/") for person in people))

    assert sorted(map(title_of, pages)) == ["One.", "Three.", "Two."]
    assert "The rest is taken" in Person("rene", "reviewer").read("/review/")


def test_moving_and_judging_pass_over_what_others_have(tasks, admin, reviewer, viewer):
    viewer.get(f"/review/{tasks[0].id}/")
    admin.get(f"/review/{tasks[1].id}/")
    first = reviewer.get("/review/")
    assert "ada is reviewing" in text_of(first)

    third = press(reviewer, first, "j")
    assert (title_of(third), holders()) == ("Three.", ["ada", "ravi"])
    assert title_of(press(reviewer, third, "k")) == "One."
    assert title_of(reviewer.judge(tasks[0], "approve", follow=True)) == "Three."
    assert re.findall(r"(\w+) is reviewing", viewer.read("/")) == ["ada", "ravi"]


def test_review_leads_back_to_the_output_that_you_have_open(tasks, admin, reviewer):
    reviewer.get(f"/review/{tasks[2].id}/")

    assert [title_of(person.get("/review/")) for person in (reviewer, admin)] == ["Three.", "One."]


def test_a_verdict_in_place_reserves_nothing(tasks, reviewer):
    reviewer.judge(tasks[0], "approve", next="/")

    assert holders() == []


def test_somebody_elses_output_says_so_and_can_be_taken_over(tasks, admin, reviewer):
    path = f"/review/{tasks[0].id}/"
    theirs = admin.get(path)
    assert "ada is reviewing this" in reviewer.read(path)

    reviewer.submit(f"{path}take/")
    admin.post(f"{path}reservation/", page_id=page_id(theirs))

    assert holders() == ["ravi"]
    assert "ravi is reviewing this" in text_of(poll(admin, theirs))


def test_a_reservation_is_renewed_quietly_and_then_runs_out(tasks, workspace, admin, reviewer, monkeypatch):
    path = f"/review/{tasks[0].id}/"
    mine, watching = reviewer.get(path), admin.get("/")
    pulse = fresh(workspace).pulse
    let_pass(monkeypatch, minutes=4)
    reviewer.post(f"{path}reservation/", page_id=page_id(mine))
    assert poll(admin, watching).status_code == 204

    let_pass(monkeypatch, minutes=4)
    assert (holders(), fresh(workspace).pulse) == (["ravi"], pulse)
    let_pass(monkeypatch, minutes=2)

    news = poll(admin, watching)
    assert (news.status_code, "is reviewing" in text_of(news)) == (200, False)
    assert title_of(admin.get("/review/")) == "One."


def test_leaving_a_page_releases_its_output_but_a_reload_does_not(tasks, reviewer):
    path = f"/review/{tasks[0].id}/"
    before, reloaded = reviewer.get(path), reviewer.get(path)

    reviewer.post(f"{path}reservation/", page_id=page_id(before), leave="")
    assert holders() == ["ravi"]
    reviewer.post(f"{path}reservation/", page_id=page_id(reloaded), leave="")
    assert holders() == []


def test_a_skipped_output_goes_to_others_and_comes_back_last(tasks, admin, reviewer):
    reviewer.get("/review/")

    assert title_of(reviewer.submit(f"/review/{tasks[0].id}/skip/", follow=True)) == "Two."
    assert title_of(admin.get("/review/")) == "One."
    assert title_of(reviewer.judge(tasks[1], "approve", follow=True)) == "Three."
    assert "The rest is taken" in text_of(reviewer.judge(tasks[2], "approve", follow=True))
    assert "Only the one that you skipped is left" in text_of(
        admin.submit(f"/review/{tasks[0].id}/skip/", follow=True)
    )
    assert "You skipped this earlier" in reviewer.read("/review/")


def test_only_reviewers_of_the_workspace_reserve_skip_or_take(tasks, workspace, viewer, outsider):
    for action in ("skip", "take", "reservation"):
        path = f"/review/{tasks[0].id}/{action}/"
        assert (viewer.post(path).status_code, outsider.post(path).status_code) == (403, 404)
    assert outsider.get(f"/workspaces/{workspace.id}/notes/").status_code == 404
    assert "Nothing to review" in outsider.read("/review/list/")


def test_what_has_waited_too_long_is_marked_counted_and_filtered(tasks, workspace, admin, monkeypatch):
    Need.objects.filter(subject_id=tasks[1].id).update(created_at=timezone.now() - timedelta(hours=25))

    for path in ("/", "/control/", "/review/", "/review/list/"):
        assert "1 overdue" in admin.read(path)
    for path in ("/", "/review/", "/review/list/"):
        assert re.findall(r"One\.|Two\.|Three\.", admin.read(f"{path}?overdue=1"))[-1] == "Two."

    admin.submit("/review/limits/", workspace_id=workspace.id, amount=2, unit="days")
    assert "overdue" not in admin.read("/control/")
    call("setWaitLimit", workspaceId=workspace.id, minutes=2)
    watching = admin.get("/control/")
    let_pass(monkeypatch, minutes=3)
    assert "3 overdue" in text_of(poll(admin, watching))
    assert call("listReviewQueue", onlyOverdue=True)["overdue"] == 3


def test_only_its_admins_set_a_sensible_waiting_limit(workspace, admin, reviewer, outsider):
    def set_to(person, amount):
        return person.post("/review/limits/", workspace_id=workspace.id, amount=amount, unit="days")

    assert (set_to(reviewer, 1).status_code, set_to(outsider, 1).status_code) == (403, 404)
    assert "between one minute and 365 days" in text_of(set_to(admin, 366))
    assert "whole number" in text_of(set_to(admin, "soon"))


def test_the_reason_why_an_output_came_to_a_person_is_shown(tasks, reviewer):
    Task.objects.filter(pk=tasks[0].id).update(state_note="It was drawn at random.")

    for path in ("/", "/control/", "/review/", "/review/list/"):
        assert "It was drawn at random." in reviewer.read(path)


def test_a_quotation_reaches_the_revision_and_is_no_part_of_the_usual_notes(tasks, reviewer, model):
    reviewer.judge(tasks[0], "reject", note="Too long.")
    reviewer.judge(tasks[1], "reject", note="Only today.", this_task_only="on")
    reviewer.judge(tasks[2], "revise", note="> Done.\n\ntoo long")
    work()
    assert "> Done." in prompt_of(model.requests[-1])
    reviewer.judge(tasks[2], "revise", note="Be <b>kind</b>.")
    work()

    for path in ("/review/", "/review/list/", f"/workspaces/{tasks[0].workspace_id}/notes/"):
        offered = re.findall(r'data-note="\d" value="(.*?)"', reviewer.get(path).content.decode())
        assert offered[:2] == ["too long", "Be &lt;b&gt;kind&lt;/b&gt;."]
        assert len(set(offered)) == 2


LETTER = "Dear **Ann**,\n\n1. [40 were](https://example.org) sent & paid.\n\n| Sum | 500 |\n|--|--|"


@pytest.mark.parametrize(
    ("note", "taught"),
    [
        ("> Dear Ann,\r\n>\r\n> 40 were sent & pa…\r\n\r\nBe formal.", ["Be formal."]),
        ("Wrong:\n\n  >dear **Ann**\n\nKeep a > b.", ["Wrong:\n\nKeep a > b."]),
        ("> Sum\t500", []),
        ("> 500 needs a manager", ["> 500 needs a manager"]),
        (">40 were sent.\n>= 500 is too much.", [">= 500 is too much."]),
    ],
)
def test_a_line_is_a_quotation_only_if_it_is_in_the_output(note, taught, workspace, reviewer, model):
    model.script(LETTER)

    reviewer.judge(reviewer.finished_task(workspace), "reject", note=note)

    assert lessons_of(workspace) == taught


def test_a_quotation_of_the_changes_between_versions_teaches_nothing(workspace, reviewer, model):
    model.script("Dear Ann, hello.", "Dear Bob, hello.")
    task = reviewer.finished_task(workspace)
    reviewer.judge(task, "revise", note="Be right.")
    work()
    [changes] = re.findall(r'class="difference">(.*?)</div>', reviewer.get(f"/review/{task.id}/").text)

    reviewer.judge(task, "reject", note=f"> {strip_tags(changes)}\n> Dear Ann")

    assert lessons_of(workspace) == ["Be right."]


def test_a_batchs_reason_may_quote_any_of_its_outputs(workspace, reviewer, model):
    model.script("Dear Ann", "Dear Bob")
    outputs = [reviewer.finished_task(workspace).output_id for _ in range(2)]

    reviewer.submit(
        "/review/list/", output_id=outputs, kind="reject", note="> Dear Ann\n> Dear Bob\nBe formal."
    )

    assert lessons_of(workspace) == ["Be formal."]
    assert "Dear" not in reviewer.read(f"/insights/workers/{workspace.id}/")
