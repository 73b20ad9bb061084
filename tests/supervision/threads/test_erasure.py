"""Erasure reaches what the real tools have told, and stops at turns that the admin may not see."""

from supervision.requests.models import Request
from tests.integrations.erasure.traces import assert_gone, erase, in_tables, mark
from tests.supervision.cards.telling import card_for, confirm, tell
from tests.supervision.requests.requester import ask, finish, plan, settle, start, step
from tests.team import Person, fresh, text_of


def test_a_reply_that_lists_a_schedule_goes_with_the_work_that_it_repeats(workspace, admin, model):
    task = admin.finished_task(workspace, f"Greet {mark('brief')}.")
    admin.judge(task, "approve")
    confirm(admin, card_for(admin, model, "scheduleWork", after=task, cron="0 9 * * MON"))
    assert mark("brief") in str(tell(admin, model, ("listUpcoming", {})).reply.facts)

    erase(admin, task)
    assert_gone()


def test_a_reply_that_names_a_specialist_goes_with_its_request(team, admin, model):
    role = f"Tutor of {mark('role')}"
    request = finish(admin, start(admin, model, plan(step(1, "Teach", "(none fits)", specialist_role=role))))
    assert mark("role") in str(tell(admin, model, ("getSpend", {})).reply.facts)

    erase(admin, request)
    assert_gone()


def test_a_limited_admin_neither_sees_nor_erases_the_later_turn_of_another(team, admin, model):
    limited = Person("lim", "admin", team["Writing"])
    first = finish(limited, ask(limited, f"Write a blog post for our newsletter. {mark('brief')}"))
    later = admin.create(f"{first.get_absolute_url()}continue/", text="shorter, says the boss")
    settle()

    path = f"{first.get_absolute_url()}erase/"
    for refusal in (limited.get(path), limited.post(path, confirm="on", tasks=later)):
        assert refusal.status_code == 403
        assert "An admin of them all can erase it" in text_of(refusal)
        assert "boss" not in refusal.text
    assert in_tables()
    assert fresh(first).text.startswith("Write")

    erase(admin, first)
    assert Request.objects.get(pk=later).title == "[erased]"
    assert_gone()
