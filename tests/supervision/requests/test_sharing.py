import re

from django.test import Client

from tests.model_server import Reply
from tests.supervision.requests.requester import act, finish, judge, piece_of, start
from tests.team import text_of


def link_to(person, request):
    return re.search(
        r"/shared/[\w-]+/", text_of(person.submit(f"/requests/{request.id}/share/", follow=True))
    )[0]


def test_a_link_shows_the_story_without_memory_prompts_or_ways_in(team, reviewer, model):
    reviewer.teach(team["Research"], "Our margin is secret.")
    request = start(reviewer, model, token_limit=7654321)
    model.script(
        Reply(tool_calls=[("ask_question", {"question": "Is the margin still secret?"})]),
        "Better facts. <approach>Our margin is secret.</approach>",
    )
    judge(reviewer, request, "Facts", "revise", note="Give sources.")
    act(reviewer, piece_of(request, "Facts").task.get_absolute_url(), message="Yes.")
    finish(reviewer, request)

    page = Client().get(link_to(reviewer, request))

    assert all(words in text_of(page) for words in ("Give sources.", "Better facts.", "Result of Terms."))
    assert not [
        words for words in ("margin", "Research markets", "tokens", "test-model") if words in text_of(page)
    ]
    assert b"7654321" not in page.content
    assert not re.findall(r'href="/(?:tasks|review|workspaces|requests|outputs)|<form', page.content.decode())


def test_a_replay_shows_one_moment_at_a_time_with_the_plan_as_it_stood(team, reviewer, model):
    request = start(reviewer, model)
    judge(reviewer, request, "Facts", "reject", note="No.")
    reviewer.submit(f"/pieces/{piece_of(request, 'Facts').id}/retry/")
    link = link_to(reviewer, request)
    length = Client().get(link).context["length"]

    pages = [Client().get(link, {"at": at}) for at in range(1, length + 1)]

    stages = [page.context["graph"].nodes[0].stage for page in pages]
    assert [now for before, now in zip([None, *stages], stages, strict=False) if now != before][:4] == [
        "pending",
        "running",
        "in_review",
        "rejected",
    ]
    assert (stages[-1], "Result of" in text_of(pages[0])) == ("running", False)


def test_a_link_ends_when_it_is_replaced_or_revoked(team, reviewer, model):
    request = start(reviewer, model)
    first, second = link_to(reviewer, request), link_to(reviewer, request)
    assert (Client().get(first).status_code, Client().get(second).status_code) == (404, 200)

    reviewer.submit(f"/requests/{request.id}/share/", revoke="")

    assert Client().get(second).status_code == 404
