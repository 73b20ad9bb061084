import html
import re

import pytest

from tests.model_server import Reply
from tests.team import fresh, lessons_of, prompt_of, text_of, work

REFUNDS = "The answer to “How long do refunds take?” is: Five days."
BRIEF = "Reply to this.\n\nHello, where is my refund for order 88213-XK? Regards, Maria Lopez"


def offered(page):
    """The offers on a page, as their addresses and wordings."""
    found = re.findall(
        r'action="([^"]+/keep/)".*?<textarea[^>]*>(.*?)</textarea>', page.content.decode(), re.S
    )
    return [(url, html.unescape(lesson)) for url, lesson in found]


@pytest.fixture
def answer(admin, workspace, model):
    def answer(question="How long do refunds take?", message="Five days.", by=admin, **fields):
        model.script(Reply(tool_calls=[("ask_question", {"question": question})]), "Done.")
        task = admin.finished_task(workspace, BRIEF)
        page = by.submit(f"/tasks/{task.id}/", follow=True, message=message, **fields)
        work()
        return task, offered(page)

    return answer


def next_prompt(admin, workspace, model):
    admin.finished_task(workspace, "Somebody asks about a refund.")
    return prompt_of(model.requests[-1])


@pytest.mark.parametrize("page", ["", "/"])
def test_one_click_puts_an_answer_in_the_next_prompt(admin, reviewer, workspace, model, answer, page):
    _, [(url, lesson)] = answer(by=reviewer, next=page)
    assert lesson == REFUNDS
    assert "Five days" not in next_prompt(admin, workspace, model)
    assert not workspace.needs.exclude(kind="review").exists()

    assert offered(reviewer.submit(url, follow=True, lesson=lesson, next=page)) == []
    assert REFUNDS in next_prompt(admin, workspace, model)
    assert f"From an answer by {reviewer.user.username} on" in admin.read(
        workspace.memory.get().get_absolute_url()
    )


def test_needs_you_offers_it_only_to_whoever_answered_and_only_for_a_while(
    admin, reviewer, answer, monkeypatch
):
    task, _ = answer(by=reviewer)
    assert (len(offered(reviewer.get("/"))), offered(admin.get("/"))) == (1, [])
    monkeypatch.setattr("tasks.shortcuts.ANSWERED_SECONDS", -1)
    assert answer(by=reviewer, next="/")[1] == []
    assert len(offered(admin.get(task.get_absolute_url()))) == 1


def test_what_is_kept_is_what_the_person_wrote_and_it_is_not_offered_again(admin, workspace, answer):
    task, [(url, _)] = answer()
    assert "lesson" in text_of(admin.post(url, lesson=" ")).lower()
    admin.submit(url, lesson="Money is back within a week.")
    assert lessons_of(workspace) == ["Money is back within a week."]
    admin.submit(f"/memory/{workspace.memory.get().id}/retire/")
    assert offered(admin.get(task.get_absolute_url())) == []
    assert "already been kept" in text_of(admin.post(url, lesson="Again."))
    assert "answers no question" in text_of(admin.post(f"/tasks/{task.id}/answers/1/keep/", lesson="Hm."))


def test_what_memory_says_already_is_not_offered(admin, workspace, answer):
    admin.teach(workspace, "Refunds take 5 days.")
    admin.teach(workspace, "We ship to Canada.")
    assert answer()[1] == []
    assert answer("Do we ship to Canada?", "Yes")[1] == []
    assert answer("Do we ship to Canada?", "No")[1]
    assert answer("How long do deliveries take?")[1]


def test_a_new_answer_to_the_same_question_is_a_conflict(admin, workspace, answer):
    for message in ("Five days.", "Ten days."):
        [(url, lesson)] = answer(message=message)[1]
        admin.submit(url, lesson=lesson)
    [conflict] = workspace.memory.latest("created_at").open_conflicts
    assert conflict.older.current.text == REFUNDS


def test_a_message_that_answers_nothing_is_not_offered(admin, workspace):
    task = admin.add_task(workspace)
    assert offered(admin.submit(task.get_absolute_url(), follow=True, message="Refunds take a week.")) == []


def test_the_customer_stays_out_of_the_offer_and_out_of_other_prompts(admin, workspace, model, answer):
    admin.configure(workspace, keeps_examples="masked")
    assert answer("Has Maria Lopez been refunded?", "Yes, on Monday.")[1] == []
    question = "Maria Lopez is <b>waiting. Where do we want\u202e returns </textarea> announced?"
    [(url, lesson)] = answer(question, "At returns@acme-shop.com")[1]
    assert (
        lesson
        == "The answer to “Where do we want returns </textarea> announced?” is: At returns@acme-shop.com"
    )
    admin.submit(url, lesson=f"{lesson}, as Maria Lopez was told.")
    assert "At returns@acme-shop.com, as [NAME_1] was told." in next_prompt(admin, workspace, model)


def test_it_waits_where_lessons_need_approval(admin, reviewer, workspace, model, answer):
    admin.configure(workspace, lessons_need_approval="on")
    _, [(url, lesson)] = answer(by=reviewer)
    page = reviewer.submit(url, follow=True, lesson=lesson)
    assert ("waits for an admin" in text_of(page), offered(page)) == (True, [])
    assert "Five days" not in next_prompt(admin, workspace, model)
    admin.submit(f"/memory/{workspace.memory.get().id}/decide/", accept="")
    assert REFUNDS in next_prompt(admin, workspace, model)


def test_only_the_workspaces_reviewers_keep_it(viewer, outsider, workspace, answer):
    task, [(url, lesson)] = answer()
    assert offered(viewer.get(task.get_absolute_url())) == []
    assert [each.post(url, False, lesson=lesson).status_code for each in (viewer, outsider)] == [403, 404]
    assert not workspace.memory.exists()


def test_it_is_erased_with_its_task(admin, workspace, answer):
    task, [(url, lesson)] = answer()
    admin.submit(url, lesson=lesson)
    admin.submit(f"/tasks/{task.id}/erase/", confirm="on", tasks=task.id)
    assert fresh(workspace.memory.get()).is_erased
    assert "has been erased" in text_of(admin.post(url, lesson=lesson))
    assert offered(admin.get("/")) == []
