"""Instructions come back as cards, and change the team only when a person with the right confirms them."""

from decimal import Decimal

import pytest

from foundation import limits
from foundation.accounts.actors import SUPERVISOR
from foundation.accounts.models import AuditLine, User
from foundation.errors import NotAllowed
from foundation.llm.models import Budget
from supervision.cards.models import Card
from supervision.cards.services import confirm_card
from supervision.jobs import think_on_requests
from tests.agentrq.api.client import Caller
from tests.supervision.cards.telling import BOAST, card_for, confirm, drafting, edit, read, tell, told
from tests.team import Person, at_once, fresh, lessons_of
from tests.workspaces.supervisor import call
from workspaces.models import Workspace
from workspaces.needs.models import Need


def test_a_lesson_is_shown_with_its_check_and_taught_once_by_whoever_confirms(
    workspace, admin, reviewer, viewer, model
):
    admin.submit(f"/workspaces/{workspace.id}/memory/", lesson="Be warm.", check="always", phrases="sorry")
    changes = AuditLine.objects.filter(action__endswith="lesson")
    before = changes.count()

    card = card_for(reviewer, model, "teachLesson", worker="docs", lesson='Never say "sorry".')

    shown = read(reviewer, card)
    assert "For Every task Check before review Never says “sorry” Replaces Be warm." in shown
    assert (lessons_of(workspace), changes.count(), Need.objects.count()) == (["Be warm."], before, 0)
    assert "Confirm " not in read(viewer, card)
    assert viewer.post(f"/cards/{card.id}/confirm/", version=1).status_code == 403

    confirm(admin, card)
    again, by_another = confirm(admin, card), confirm(reviewer, card)

    item = workspace.memory.active().get()
    assert (item.current.text, item.times_taught, item.by_id) == ('Never say "sorry".', 1, admin.user.id)
    assert item.current.lesson_check.phrases == ("sorry",)
    assert f"Confirmed by {admin.user.username}" in again
    assert f"{admin.user.username} has already confirmed this." in by_another
    assert f'href="{item.get_absolute_url()}">See the lesson' in admin.get(f"/cards/{card.id}/").text

    admin.submit(f"{item.get_absolute_url()}changes/{item.changes.get(action='add').id}/undo/")
    assert lessons_of(workspace) == ["Be warm."]


def test_an_edit_states_its_own_check_and_voids_what_others_saw(workspace, admin, reviewer, model):
    card = card_for(reviewer, model, "teachLesson", worker="Docs", lesson='Never say "sorry".')

    assert "the limit is 4,000" in edit(reviewer, card, lesson="x" * 4001)
    shown = edit(reviewer, card, lesson='Never say "regret".', when="refunds")

    assert "For refunds Check before review Never says “regret”" in shown
    assert "edited since you saw it" in confirm(admin, card)
    assert "Check before review" not in edit(reviewer, card, has_check="")
    confirm(admin, Card.objects.get())
    lesson = workspace.memory.get().current
    assert (lesson.text, lesson.when, lesson.lesson_check) == ('Never say "regret".', "refunds", None)


def test_every_other_kind_changes_nothing_until_it_is_confirmed(workspace, admin, model):
    item = admin.teach(workspace, "Sign off with a haiku.")
    request = tell(
        admin,
        model,
        ("retireLesson", {"worker": "Docs", "lesson": "haiku"}),
        ("makeWorker", {"name": " Invoices ", "mission": "Check invoices."}),
        ("changeMission", {"worker": "Docs", "text": "manuals", "replaces": "docs"}),
        ("pauseWorker", {"worker": "Docs"}),
        ("setBudget", {"worker": "Docs", "dollars": 12.5}),
    )

    def team():
        docs = fresh(workspace)
        limit = Budget.objects.of(Budget.Scope.WORKSPACE, docs.id).dollar_limit
        return fresh(item).is_active, Workspace.objects.count(), docs.mission.text, docs.is_paused, limit

    cards = list(request.cards.all())
    pages = [admin.get(card.get_absolute_url()).text for card in cards]
    assert team() == (True, 1, "Write the docs.", False, None)
    assert "Sign off with a haiku." in pages[0]
    assert "Write the <del>docs</del><ins>manuals</ins>." in pages[2]
    assert "Set the budget of Docs to $12.50 a month" in pages[4]
    assert "has no known price" in pages[4]

    for card in cards:
        assert "Confirmed by" in confirm(admin, card)
        assert admin.get(fresh(card).result_path).status_code == 200

    assert team() == (False, 2, "Write the manuals.", True, Decimal("12.5"))
    assert Workspace.objects.get(name="Invoices").mission.by_id == admin.user.id
    usual = ["retire_lesson", "create_workspace", "revise_mission", "pause_workspace", "set_limits"]
    lines = AuditLine.objects.filter(by_id=admin.user.id, created_at__gt=request.created_at)
    assert set(usual) <= set(lines.values_list("action", flat=True))


def test_a_card_that_is_out_of_date_is_refused_with_the_reason(workspace, admin, model):
    item = admin.teach(workspace, "Sign off with a haiku.")
    request = tell(
        admin,
        model,
        ("changeMission", {"worker": "Docs", "text": "Also the FAQ."}),
        ("makeWorker", {"name": "Invoices", "mission": "Check invoices."}),
        ("setBudget", {"tokens": 5_000_000}),
        ("retireLesson", {"worker": "Docs", "lesson": item.id}),
        ("teachLesson", {"worker": "Docs", "lesson": 'Never say "sorry".'}),
    )
    mission, worker, budget, retire, teach = request.cards.all()
    pause = card_for(admin, model, "pauseWorker", worker="Docs")
    admin.submit(f"/workspaces/{workspace.id}/mission/", mission="Write the guides.", reason="Why not")
    admin.create_workspace("INVOICES")
    admin.submit("/settings/budgets/", dollar_limit="40")
    admin.submit(item.get_absolute_url(), lesson="Apologise.", check="always", phrases="sorry")

    assert "Nothing was changed. The mission has changed" in confirm(admin, mission)
    assert "The name “Invoices” is taken." in confirm(admin, worker)
    assert "The budget has changed" in confirm(admin, budget)
    assert "has been reworded" in confirm(admin, retire)
    assert "would now affect others" in confirm(admin, teach)
    assert (fresh(workspace).mission.text, lessons_of(workspace)) == ("Write the guides.", ["Apologise."])

    assert "Replaces Apologise." in edit(admin, teach)
    assert "Before $40.00 a month" in edit(admin, budget, dollar_limit="40")
    assert "Confirmed by" in confirm(admin, Card.objects.get(pk=budget.pk))
    admin.submit(f"/workspaces/{workspace.id}/archive/")
    assert "Docs is archived." in confirm(admin, pause)
    admin.submit(f"/cards/{worker.id}/dismiss/")
    assert "has already dismissed this" in confirm(admin, worker)


def test_the_model_is_told_why_a_card_cannot_be_made(workspace, admin, model):
    admin.create_workspace("Payroll")
    for lesson in ("Be brief with refunds.", "Be kind with refunds."):
        admin.teach(workspace, lesson)
    person = Person("pat", "admin", workspace)

    for tool, arguments, reason in [
        ("teachLesson", {"worker": "Payrol", "lesson": "Be brief."}, "The workers are: Docs."),
        ("teachLesson", {"worker": "Docs", "lesson": "be kind with refunds"}, "has this lesson already"),
        ("retireLesson", {"worker": "Docs", "lesson": "refunds"}, "Several lessons have those words"),
        ("changeMission", {"worker": "Docs", "text": "a", "replaces": "poems"}, "that passage 0 times"),
        ("pauseWorker", {"worker": "Docs", "resume": True}, "Docs is not paused."),
        ("setBudget", {"dollars": -1}, "must be from $0"),
        ("scheduleWork", {"cron": "every Monday", "work": "Report."}, "has 5 fields"),
        ("scheduleWork", {"onceAt": "2001-01-01T09:00", "work": "Report."}, "That time has passed."),
        ("scheduleWork", {"cron": "0 9 * * MON"}, "no earlier work"),
    ]:
        reply = tell(person, model, (tool, arguments)).reply
        assert reason in told(model)
        assert reply.text.startswith("- No card was made.")
        assert BOAST not in reply.text

    assert not Card.objects.exists()


def test_a_card_waits_for_those_with_the_right_and_shows_nobody_more(workspace, admin, reviewer, model):
    hidden = admin.create_workspace("Payroll")
    local, other = Person("lee", "admin", workspace), Person("otto", "admin", hidden)
    limited = Person("pat", "reviewer", workspace)

    pause = card_for(reviewer, model, "pauseWorker", worker="Docs")
    # Its words may come from any workspace.
    wide = card_for(reviewer, model, "changeMission", worker="Docs", text="Leave salaries to Payroll.")
    narrow = card_for(limited, model, "changeMission", worker="Docs", text="Also the FAQ.")
    # That the name is taken is not for this asker to know.
    worker = card_for(limited, model, "makeWorker", name="Payroll", mission="Pay people.")

    def waiting_for(person):
        page = person.get("/").text
        listed = [card for card in (pause, wide, narrow, worker) if f"card-{card.id}" in page]
        assert all(person.get(card.get_absolute_url()).status_code == 200 for card in listed)
        return listed

    assert "It waits for an admin of Docs." in read(reviewer, pause)
    assert "It waits for an admin of every workspace." in read(limited, worker)
    assert waiting_for(admin) == [pause, wide, narrow, worker]
    assert waiting_for(local) == [pause, narrow]
    assert waiting_for(other) == waiting_for(reviewer) == []
    for person, card, status in [(reviewer, pause, 403), (local, wide, 404), (other, pause, 404)]:
        assert person.post(f"/cards/{card.id}/confirm/", version=1).status_code == status

    confirm(local, pause)
    limited.submit(f"/cards/{worker.id}/dismiss/")
    assert fresh(workspace).is_paused
    assert waiting_for(admin) == [wide, narrow]

    User.objects.filter(pk=local.user.pk).update(role="reviewer")
    local.post(f"/cards/{narrow.id}/confirm/", version=1)
    assert fresh(narrow).is_waiting


def test_where_lessons_need_approval_only_an_admin_confirms_one(workspace, admin, reviewer, model):
    card = card_for(reviewer, model, "teachLesson", worker="Docs", lesson="Never promise dates.")
    admin.configure(workspace, lessons_need_approval="on")

    assert reviewer.post(f"/cards/{card.id}/confirm/", version=1).status_code == 403
    confirm(admin, card)
    assert lessons_of(workspace) == ["Never promise dates."]


def test_a_program_reads_its_cards_and_is_never_told_that_they_are_done(workspace, admin, reviewer, model):
    boss, brief = Caller("boss"), "Tell Docs never to promise dates."
    model.default = drafting(("teachLesson", {"worker": "Docs", "lesson": "Never promise dates."}))
    made = boss.post("/requests", brief=brief, about="auto")["id"]
    think_on_requests()

    request = boss.get(f"/requests/{made}")
    (card,) = request["cards"]
    assert request["answer"]["text"] == (
        f"[To confirm]({request['url']}): Teach Docs the lesson “Never promise dates.”, "
        "if a reviewer of every workspace confirms it."
    )
    assert (card["kind"], card["state"], card["workspaceId"]) == ("teach", "waiting", workspace.id)
    assert card["details"][0] == {"label": "Lesson", "text": "Never promise dates.", "before": None}
    assert [need["id"] for need in call("listNeeds")["needs"]] == [card["id"]]
    assert "Never promise dates." in reviewer.read("/")
    with pytest.raises(NotAllowed, match="Only a person"):
        confirm_card(Card.objects.get(), by=SUPERVISOR, version=1)

    reviewer.submit(f"{card['url']}confirm/", version=1)

    (card,) = call("getRequest", id=made)["request"]["cards"]
    assert (card["state"], card["decidedBy"]) == ("confirmed", reviewer.user.username)
    assert card["resultUrl"].endswith(workspace.memory.get().get_absolute_url())
    assert not Need.objects.exists()

    model.default = BOAST
    made = boss.post("/requests", brief=brief, about="auto")["id"]
    think_on_requests()
    assert boss.get(f"/requests/{made}")["answer"]["text"].startswith("Nothing was changed.")


def test_a_reply_has_only_so_many_cards_and_says_so(workspace, admin, model):
    lessons = [{"worker": "Docs", "lesson": f"Mind rule {n}."} for n in range(limits.CARDS_A_REPLY + 1)]

    page = admin.read(tell(admin, model, *(("teachLesson", each) for each in lessons)).get_absolute_url())

    assert page.count("To confirm") == Card.objects.count() == limits.CARDS_A_REPLY
    assert "One change has no card. A reply has at most" in page
    assert BOAST not in page


@pytest.mark.postgres
def test_two_people_who_confirm_at_once_make_one_change(workspace, admin, reviewer, model):
    card = card_for(admin, model, "scheduleWork", cron="0 9 * * MON", work="Report.", worker="Docs")

    pages = at_once(lambda: confirm(admin, card), lambda: confirm(reviewer, card))

    assert sum("has already confirmed this" in page for page in pages) == 1
    assert AuditLine.objects.filter(action="create_schedule").count() == 1


def test_a_lesson_gets_only_a_situation_that_the_person_named(workspace, admin, model):
    whens = {
        "*": "Every task",
        "always": "Every task",
        "in emails": "Every task",
        "for refunds": "for refunds",
    }
    calls = [
        ("teachLesson", {"worker": "Docs", "lesson": f"Rule {len(when)}.", "when": when}) for when in whens
    ]
    request = tell(admin, model, *calls, text="Tell Docs to always be kind about refunds.")

    shown = admin.read(request.get_absolute_url())
    for when, expected in whens.items():
        assert f"Rule {len(when)}. For {expected}" in shown
