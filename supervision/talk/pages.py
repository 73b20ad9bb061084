"""Offers the pages that may answer a question, where no model can."""

from dataclasses import dataclass

from django.urls import reverse

from foundation.llm.similarity.embeddings import embedder, remembering
from foundation.llm.similarity.words import word_overlap
from supervision.routing.phrases import excerpt
from supervision.talk.figures import link_to, without_links
from supervision.talk.queries import recent_turns
from supervision.talk.recognition import workers_named
from supervision.talk.tools import Asker
from workspaces.models import Workspace

OFFERED = 4
# What being about the named worker, or about the turn before, adds to a page's likeness.
_HEAD_START = 0.1


@dataclass(frozen=True)
class _Page:
    title: str
    url_name: str
    # What people ask that it answers.
    answers: str
    needs_admin: bool = False


_OF_THE_TEAM = (
    _Page("Needs you", "home", "What is stuck, failed, blocked or waiting for me? What needs review?"),
    _Page("Control room", "control_room", "What is everyone doing now? Who is busy or idle? Pause, resume."),
    _Page("Insights", "insights", "Which worker needs attention, is best or worst? Revisions and trends."),
    _Page("Spend", "insights_spend", "What did we spend? How much did the workers cost? Tokens and dollars."),
    _Page("Budgets", "budgets", "How much of the budget is left? Raise or set a spending limit.", True),
    _Page("Requests", "requests", "What happened to my request? Which requests are open or finished?"),
    _Page("Routing", "routing", "Why did this go to that worker? Why was it routed or sent there?", True),
    _Page("Proposals", "proposals", "How should the team change? Merge, split or retire workers.", True),
    _Page("New workspace", "new_workspace", "Make, create, add or hire a new worker.", True),
    _Page("New schedule", "new_schedule", "Do this every Monday, each day, weekly. Repeat on a schedule."),
)
_OF_A_WORKER = (
    _Page("memory", "memory", "What has it learned? Its lessons. Tell or teach it to always or never do so."),
    _Page("figures", "worker_insights", "How is it doing? What did it spend or cost? Its approvals."),
    _Page("mission", "mission", "What does it do, what is it for? Change its mission."),
)
_OF_THE_TURN = "What did that cost? How long did it take? Who did this, and why did it go to them?"


def pages_for(asker: Asker, reason: str) -> str:
    """Say why there is no answer, and list the pages that fit the question, best first."""
    offers = _offers(asker)
    text, answers = excerpt(asker.request.text, 1_000), [answers for _, answers, _ in offers]
    likeness = word_overlap(text, answers)
    if model := remembering(embedder()):
        likeness = likeness + model.embed(answers) @ model.embed([text])[0]
    ranked = sorted(zip(offers, likeness, strict=True), key=lambda pair: -pair[1] - pair[0][2])
    links = list(dict.fromkeys(link for (link, _, _), _ in ranked))[:OFFERED]
    return "\n".join([f"{without_links(reason)} These pages may help:\n", *(f"- {link}" for link in links)])


def _offers(asker: Asker) -> list[tuple[str, str, float]]:
    """List the link to each page that the asker may open, what it answers, and its head start."""
    actor = asker.actor
    offers = [
        (link_to(page.title, reverse(page.url_name)), page.answers, 0.0)
        for page in _OF_THE_TEAM
        if actor.is_account_admin or not page.needs_admin
    ]
    for worker in workers_named(asker.request.text, Workspace.objects.visible_to(actor).lasting())[:2]:
        for page in _OF_A_WORKER:
            link = link_to(
                f"{without_links(worker.name)}: {page.title}", reverse(page.url_name, args=[worker.id])
            )
            offers.append((link, page.answers, _HEAD_START))
    work = [turn for turn in recent_turns(asker.request, actor) if turn.state != "replied"]
    for turn in work[-1:]:
        link = link_to(f"The earlier {turn.noun}", reverse(turn.noun, args=[turn.id]))
        offers.append((link, _OF_THE_TURN, _HEAD_START))
    return offers
