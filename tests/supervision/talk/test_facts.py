"""The supervisor's read-only tools. Each figure is looked for on the page that it links to, as its asker."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
import time_machine
from django.urls import reverse
from django.utils import timezone

from foundation.errors import NotFound, Refused
from foundation.llm.models import Budget, ChatModel, ModelCall
from foundation.pages.filters import dollars
from foundation.text import estimate_tokens
from supervision.requests.models import Request
from supervision.talk.facts.periods import during, period_named
from supervision.talk.tools import Asker, all_tools, is_card_tool
from tasks.models import Task
from tests.integrations.automations.helpers import schedule, trigger
from tests.supervision.insights.figures import DAY, seed
from tests.supervision.proposals.teams import draft
from tests.supervision.requests.conftest import team  # noqa: F401
from tests.supervision.requests.requester import act, ask, finish, plan, settle, start, step
from tests.supervision.talk.supervisor import calling, results_in
from tests.team import Person, fresh, text_of, work
from workspaces.members.services import actor_for
from workspaces.models import Workspace
from workspaces.needs.models import Need

FIGURE = re.compile(r"(?<![\w$.,])\$?\d+(?:[.,]\d+)*%?(?!\w)")
# Pages write these in other ways, or they change by the second.
DATES = re.compile(r"\d+ \w{3} \d{4}(?:, \d\d:\d\d)?|\d+ (?:min|h|d) ago")


def look(person, tool, after=None, **arguments):
    """Call a tool as the model would, and return its facts as one text, having checked their links."""
    return "\n".join(fact.text for fact in facts_of(person, tool, after, **arguments))


def facts_of(person, tool, after=None, **arguments):
    actor, pages = actor_for(person.user), {}
    question = said(person, "A question.", after, about="team", state="consulting")
    facts = all_tools()[tool].call(Asker(actor, question), arguments)
    for fact in facts:
        if fact.url and fact.url not in pages:
            pages[fact.url] = FIGURE.findall(person.read(fact.url))
        assert set(FIGURE.findall(DATES.sub("", fact.text))) <= set(pages.get(fact.url, ())), fact
    assert estimate_tokens("\n".join(fact.text + fact.handle for fact in facts)) < 1500
    return facts


def said(person, text, after=None, **fields):
    if after:
        fields["follows_task" if isinstance(after, Task) else "follows_request"] = after
        fields["thread_id"] = getattr(after, "thread_id", "") or after.id
    actor = actor_for(person.user)
    scope = actor.workspace_ids and list(actor.workspace_ids)
    return Request.objects.create(title=text, text=text, scope=scope, **actor.signature, **fields)


def charge(cost, purpose="work", *, workspace=None, **fields):
    usual = {"input_tokens": 900, "output_tokens": 100, "seconds": 1, "is_estimated": False, "failed": False}
    fields |= {"workspace_id": workspace.id} if workspace else {}
    ModelCall.objects.create(purpose=purpose, cost=cost and Decimal(cost), **usual | fields)


def test_what_is_stuck_and_who_it_waits_for(team, admin, reviewer):  # noqa: F811
    assert look(admin, "listWaiting") == "Nothing is in “Needs you”."
    late = admin.finished_task(team["Writing"], "Write the April newsletter.")
    Need.objects.update(created_at=timezone.now() - 3 * DAY)
    escalated = admin.finished_task(team["Legal"], "Check the lease.")
    reviewer.judge(escalated, "escalate", note="Is this binding?")
    admin.submit(f"/workspaces/{team['Research'].id}/pause/")
    for brief in ("Size the market.", "List the rivals."):
        admin.add_task(team["Research"], brief)
    unrouted = ask(admin, "Xylophone zebra.")

    facts = facts_of(admin, "listWaiting")
    text = "\n".join(fact.text for fact in facts)

    assert "“Needs you” has 3 items.\nOverdue: 1.\nReviews: 1." in text
    assert "Research is held up, with 2 queued. The workspace is paused" in text
    assert "Escalation in Legal, waiting for an admin (added just now): “Check the lease.”" in text
    assert "waiting for a reviewer (added 3 d ago, overdue): “Write the April newsletter.”" in facts[-1].text
    assert {late.id, escalated.id, unrouted.id} == {each for fact in facts for each in fact.quotes}
    # It is not in a reviewer's own list, but it is stuck all the same.
    assert "Legal has 1 task escalated to an admin." in look(reviewer, "listWaiting", worker="legal")
    assert "“Needs you” has 1 item for Writing." in look(reviewer, "listWaiting", worker="the writing team")
    assert "Writing has 1 task overdue" in look(admin, "reviewTeam")


def test_a_worker_needs_attention_only_for_more_than_chance(team, admin):  # noqa: F811
    seed(team["Writing"], "approve", 19)
    seed(team["Legal"], "approve", 1)
    seed(team["Legal"], "reject", 1)
    assert look(admin, "reviewTeam").startswith("No worker stands out")
    seed(team["Research"], "approve", 30, ago=40 * DAY)
    seed(team["Research"], "reject", 9, note="Cite your sources.")
    seed(team["Research"], "approve", 3)
    seed(team["Legal"], "reject", 6)

    overview = look(admin, "reviewTeam", period="last 30 days")
    facts = facts_of(admin, "describeWorker", worker="RESEARCH")
    worker = "\n".join(fact.text for fact in facts)

    assert (
        "Research needs attention: its first-pass approval has fallen, at 25% (3 of 12), down from 100%."
        in overview
    )
    assert "Legal needs attention: its first-pass approval is clearly below the other workers'" in overview
    assert "Writing needs" not in overview
    assert "tasks 39; first-pass approval 59% (23 of 39)" in overview
    assert "The mission of Research: “Research markets and competitors.”" in worker
    assert "Research is idle now, with 0 queued and 0 to review." in worker
    assert facts[-1].text == "Corrected on 9 tasks for: “Cite your sources.”"
    assert set(facts[-1].quotes) == set(
        team["Research"].tasks.filter(state="rejected").values_list("id", flat=True)
    )


def test_spend_adds_up_to_what_the_budgets_count(team, admin, reviewer):  # noqa: F811
    charge("1.25", workspace=team["Writing"])
    charge("0.50", "judging", workspace=team["Writing"])
    charge("2.00", "replay", workspace=team["Writing"])
    charge("0.30", "planning")
    charge(None, workspace=team["Legal"])
    charge("7.00", workspace=team["Legal"], created_at=timezone.now() - 70 * DAY)
    admin.submit(f"/workspaces/{team['Writing'].id}/budget/", dollar_limit="10")
    admin.submit("/settings/budgets/", token_limit="80000")

    whole, reviewers = look(admin, "getSpend"), look(reviewer, "getSpend", worker="everyone")

    assert re.match(r"Spend of the whole team .*: at least \$4.05 · 5,000 tokens", whole)
    assert "The account's budget this month (UTC): 5,000 of 80,000 tokens used." in whole
    assert "The budget of Writing this month (UTC): $3.75 of $10.00 used." in whole
    assert "By Writing: $1.75 · 2,000 tokens.\nBy Legal: cost unknown · 1,000 tokens." in whole
    assert "By the supervisor: $0.3000" in whole
    assert "For replay: $2.00" in whole
    assert "$1.75" in admin.read(f"/workspaces/{team['Writing'].id}/scorecard/")
    # The account's budget is for its admins.
    assert "at least $3.75 · 4,000 tokens" in reviewers
    assert not re.search(r"account|\$0.30|4.05", reviewers + reviewer.read("/insights/spend/"))
    assert ": at least $7.00 · 2,000 tokens" in look(admin, "getSpend", worker="Legal", period="3 months")
    ModelCall.objects.filter(cost=None).update(cost=1)
    assert "By Writing, the most: $1.75" in look(admin, "getSpend")
    admin.configure(team["Research"], runner="external")
    assert "outside agent spends is unknown" in look(admin, "getSpend", worker="Research")


def test_a_day_is_that_of_the_installation_also_on_the_page(workspace, admin, settings):
    settings.LOCAL_TIME_ZONE = "Asia/Tokyo"
    with time_machine.travel(datetime(2026, 3, 31, 16, tzinfo=UTC)):
        charge("1.00", workspace=workspace, created_at=timezone.now() - timedelta(minutes=30))
        charge("2.00", workspace=workspace, created_at=timezone.now() - timedelta(minutes=90))
        today, *_ = facts_of(admin, "getSpend", period="today")
        march = look(admin, "getSpend", period="last month")
        charge("4.00", workspace=workspace)
        page = admin.get(today.url)

    assert today.text == "Spend of the whole team on 1 Apr 2026: $1.00 · 1,000 tokens."
    assert "from 1 Mar 2026 to 31 Mar 2026: $2.00" in march
    assert "In all $1.00" in text_of(page)
    assert page.content.count(b'value="2026-04-01"') == 2


@time_machine.travel(datetime(2026, 5, 13, 12, tzinfo=UTC))
def test_periods_are_read_as_people_write_them():
    read = {
        "Yesterday": "on 12 May 2026",
        "this_week": "from 11 May 2026 to 13 May 2026",
        "last week": "from 4 May 2026 to 10 May 2026",
        "in the past week": "from 7 May 2026 to 13 May 2026",
        "7d": "from 7 May 2026 to 13 May 2026",
        "last 2 weeks": "from 30 Apr 2026 to 13 May 2026",
        "this month so far": "from 1 May 2026 to 13 May 2026",
        "last quarter": "from 1 Jan 2026 to 31 Mar 2026",
        "last year": "from 1 Jan 2025 to 31 Dec 2025",
        "June": "from 1 Jun 2025 to 30 Jun 2025",
        "2026-02": "from 1 Feb 2026 to 28 Feb 2026",
        "March 3rd, 2026": "on 3 Mar 2026",
        "since Friday": "from 8 May 2026 to 13 May 2026",
        "last Wednesday": "on 6 May 2026",
        "from November to February": "from 1 Nov 2025 to 28 Feb 2026",
        "2026-04-01 to 2026-12-31": "from 1 Apr 2026 to 13 May 2026",
        "last 24 hours": "in the last 24 hours",
        "all time": "from 13 May 2025 to 13 May 2026",
    }
    assert {words: during(period_named(words)) for words in read} == read
    for words in ("soon", "30 February", "0 days", "2 years", "9" * 90 + " days", "2027-01-01", "0000", "\0"):
        with pytest.raises(Refused):
            period_named(words)


def test_what_that_cost_is_the_turn_before_and_its_thread_without_the_questions(team, admin, model):  # noqa: F811
    def carry_on(earlier, text):
        made = admin.create(reverse("continue_request", args=[earlier.id]), text=text)
        settle()
        return Request.objects.get(pk=made)

    def cost_of(*requests):
        calls = ModelCall.objects.filter(budget_id__in=[each.budget_id for each in requests])
        return dollars(sum(call.cost for call in calls))

    def ask_the_cost(earlier):
        model.script(
            calling("getCost"), lambda body: " ".join(re.findall(r"\$[\d.]+\d", results_in(body)[0]))
        )
        question = carry_on(earlier, "What did that cost?")
        return question, re.findall(r"\[(.+?)\]\((.+?)\)", question.reply.text)

    ChatModel.objects.update(input_price=300, output_price=900)
    first = finish(
        admin, start(admin, model, plan(step(1, "Facts", "Research"), step(2, "Draft", after=[1])))
    )
    second = finish(admin, carry_on(first, "Write blog posts and newsletters in French."))
    charge("0.11", "routing", budget_id=second.budget_id)
    charge("9.00", "learning", workspace=team["Writing"])

    question, _ = ask_the_cost(second)
    again, links = ask_the_cost(question)

    assert [figure for figure, _ in links[:2]] == [cost_of(second), cost_of(first, second)]
    assert again.reply.facts[3]["text"].startswith("Not included, questions about the team so far: $0.0")
    assert all(figure in admin.read(url) for figure, url in links)
    assert "Of that request, the step “Draft”: $" in look(admin, "getCost", work="prepare the launch")
    # Without a thread, "that" is the asker's latest work.
    task = admin.finished_task(team["Legal"], "Check the lease.")
    assert look(admin, "getCost", work="that").startswith("Cost of the task “Check the lease.”: $")
    assert "Cost of “Prepare" in look(admin, "getCost", work=f"http://team.example{first.get_absolute_url()}")
    assert "2 turns" in look(admin, "getCost", said(admin, "Again.", task))


@pytest.mark.slow
def test_why_work_went_to_its_worker(team, admin, model):  # noqa: F811
    planned = start(admin, model)
    unrouted = ask(admin, "Xylophone zebra.")
    assert "has gone to no worker: Needs a worker." in look(admin, "explainRouting", unrouted)
    act(admin, f"/requests/{unrouted.id}/choose/", workspace_id=team["Legal"].id)
    routed = ask(admin, "Write blog posts and newsletters.")
    direct = admin.add_task(team["Writing"], "Size the market.")
    admin.submit(f"/tasks/{direct.id}/move/", workspace_id=team["Research"].id)
    terms = team["Legal"].tasks.get(title__contains="Terms")

    assert "was given to Legal" in (chosen := look(admin, "explainRouting", unrouted))
    assert "It was decided by ada." in chosen
    assert re.search(
        r"given to Writing, \d+% sure(?s:.*)were: Writing \d+%", look(admin, "explainRouting", routed)
    )
    assert look(admin, "explainRouting", planned).count("The reason: “It suits") == 3
    assert look(admin, "explainRouting", terms).count("The reason: “It suits") == 1
    assert "moved from Writing to Research by ada" in look(admin, "explainRouting", work="size the market")
    found = look(admin, "findWork", words="xylophone")
    assert "The request “Xylophone zebra.”, made by ada just now: Waiting for review." in found
    assert "of Legal, added just now: In review. A reviewer has to judge the output." in found
    assert "Tasks of Legal in the state “In review”: 2." in look(
        admin, "findWork", worker="Legal", state="to review"
    )


def test_lessons_are_listed_masked_and_name_their_tasks(workspace, admin):
    Workspace.objects.update(masks_examples=True)
    task = admin.finished_task(workspace, "Reply to Maria Okafor at maria@okafor.example about her refund.")
    admin.judge(task, "revise", note="Always copy maria@okafor.example on refunds.")
    work()
    old = admin.teach(workspace, "Be brief.")
    old.changes.update(created_at=timezone.now() - 20 * DAY)
    admin.submit(f"/memory/{admin.teach(workspace, 'Never promise dates.').id}/retire/")

    summary, retired, taught = facts_of(admin, "listLearned", worker="docs", period="this week")
    reasons = look(admin, "describeWorker", worker="Docs")

    assert summary.text.endswith(": 2 lessons added, 1 lesson retired.")
    assert retired.text.endswith("no longer in use: “Never promise dates.”")
    assert "Always copy" in taught.text
    assert "Always copy" in reasons
    assert "okafor" not in taught.text + reasons
    assert task.id in taught.quotes
    assert "Be brief." in look(admin, "listLearned", period="30 days")
    assert look(admin, "listLearned", worker="Docs", period="2020").startswith(
        "Docs learned no lesson from 1 Jan"
    )


def test_a_limited_person_learns_nothing_of_other_workspaces(team, admin, model):  # noqa: F811
    own, hidden = team["Writing"], team["Legal"]
    lena = Person("lena", "admin", own)
    mine = lena.finished_task(own, "Write a greeting.")

    def everything():
        tools = [name for name in all_tools() if not is_card_tool(name)]
        needed = {"describeWorker": {"worker": "Writing"}}
        return {name: look(lena, name, mine, **needed.get(name, {})) for name in tools}

    before = everything()
    secret = admin.finished_task(hidden, "Check the secret lease.")
    request = ask(admin, "Secret xylophone.")
    admin.teach(hidden, "Keep secrets.")
    seed(hidden, "approve", 12)
    charge("3.00", workspace=hidden)
    admin.submit(f"/workspaces/{hidden.id}/budget/", dollar_limit="10")
    admin.submit("/settings/budgets/", dollar_limit="90")
    schedule(admin, hidden, "Secret report.")
    trigger(admin, "secret_event")
    draft(admin, "adopt", hidden, about="Secret work")
    follow_up = said(admin, "Secret follow-up.", mine, budget=Budget.objects.create(scope="request"))
    charge("1.00", "routing", budget_id=follow_up.budget_id)

    assert everything() == before
    assert len(before) == 9
    assert re.search("Secret report(?s:.*)Proposed(?s:.*)secret_event", look(admin, "listUpcoming"))
    for tool, name, forbidden, unknown in [
        ("getSpend", "worker", "Legal", "Lagel"),
        ("describeWorker", "worker", hidden.id, "0" * len(hidden.id)),
        ("getCost", "work", secret.id, "0" * len(secret.id)),
        ("explainRouting", "work", request.id, "0" * len(request.id)),
        ("explainRouting", "work", "lease", "louse"),
    ]:
        answers = set()
        for value in (forbidden, unknown):
            with pytest.raises(NotFound) as refusal:
                look(lena, tool, **{name: value})
            answers.add(str(refusal.value).replace(value, "it"))
        assert len(answers) == 1
        assert not re.search("Legal|Research", answers.pop())
    for path in (f"?workspace={hidden.id}", f"{secret.id}/", f"{request.id}/"):
        assert lena.get(f"/insights/spend/{path}").status_code == 404
    admin.submit(f"/tasks/{secret.id}/move/", workspace_id=own.id)
    assert fresh(secret).state == "redirected"
    assert "Legal" not in look(lena, "explainRouting", work="lease")


@pytest.mark.slow
def test_long_lists_are_cut_and_say_so(workspace, admin):
    others = Workspace.objects.bulk_create(Workspace(name=f"Desk {letter}") for letter in "ABCDEFGHIJKL")
    common = {"title": "long " * 40, "state": "failed", "state_note": "It broke. " * 200}
    for other in others:
        charge("1.00", workspace=other)
        task = Task.objects.create(workspace=other, **common)
        Need.objects.create(kind="failure", workspace=other, subject_id=task.id, role="reviewer")

    for tool, left_out in [("listWaiting", "things"), ("reviewTeam", "workers"), ("getSpend", "workers")]:
        assert f"Further {left_out}" in look(admin, tool)
    assert re.fullmatch(r"Tasks: 12\.(\n.*It broke.*){8}\nFurther tasks.*", look(admin, "findWork"))
    with pytest.raises(Refused, match="Several workers fit “desk”"):
        look(admin, "describeWorker", worker="desk")
    with pytest.raises(Refused, match="The state must be one of: open, queued"):
        look(admin, "findWork", state="lost")
