import itertools

import pytest

from foundation.accounts.actors import SYSTEM
from foundation.text import estimate_tokens
from tests.real_models import real_embedder
from tests.team import lessons_of, prompt_of
from workspaces.memory.services import add_lesson


@pytest.fixture
def next_prompt(workspace, admin, model):
    def run(brief="Write a greeting."):
        admin.finished_task(workspace, brief)
        return prompt_of(model.requests[-1])

    return run


@pytest.fixture
def by_meaning(settings):
    settings.EMBEDDING_MODEL = real_embedder().name


def teach_many(workspace):
    things = "view form template serializer handler route cache logger report client".split()
    rules = ["needs a docstring", "should return early", "must check its request", "gets a unit test"]
    for layer, thing, rule in itertools.product(["order", "user", "cart"], things, rules):
        add_lesson(workspace, f"Each {layer} {thing} {rule}.", by=SYSTEM)


def long_diff():
    lines = []
    for number in range(50):
        lines += [f"--- a/orders/views_{number}.py", f"+++ b/orders/views_{number}.py"]
        for view in range(8):
            lines += [
                f"+def order_view_{number}_{view}(request, user):",
                "+    form = CartForm(request.POST)",
                "+    logger.info('handler called')",
                "+    return render(request, 'orders/template.html', {'form': form})",
                "+",
            ]
    return "\n".join(
        [*lines, "+++ b/deploy/Dockerfile", "+FROM python:latest", "+USER root", "+RUN apt-get update"]
    )


def test_people_can_add_edit_retire_and_restore_a_lesson(workspace, reviewer, next_prompt):
    lesson = reviewer.teach(workspace, "Be brief.")
    assert "Be brief. Written by ravi" in reviewer.read(f"/workspaces/{workspace.id}/memory/")

    reviewer.submit(lesson.get_absolute_url(), lesson="Be very brief.")
    assert "- Be very brief." in next_prompt()
    reviewer.submit(f"/memory/{lesson.id}/retire/")
    assert "brief." not in next_prompt()
    assert "Be very brief." in reviewer.read(f"/workspaces/{workspace.id}/memory/?retired=1")
    reviewer.submit(f"/memory/{lesson.id}/retire/", restore="")
    reviewer.submit(f"/memory/{lesson.id}/changes/{lesson.changes.get(action='reword').id}/undo/")
    assert lessons_of(workspace) == ["Be brief."]


def test_people_can_add_and_edit_an_example(workspace, reviewer, next_prompt):
    page = f"/workspaces/{workspace.id}/memory/?kind=example"
    reviewer.submit(page, task="Greet Ann.", output="Hi.")

    reviewer.submit(workspace.memory.get().get_absolute_url(), task="Greet Ann.", output="Hello, Ann.")

    assert "Greet Ann. → Hello, Ann." in reviewer.read(page)
    assert "Greet Ann.\nHello, Ann." in next_prompt()


def test_a_lesson_names_the_verdict_that_it_came_from(workspace, reviewer):
    reviewer.judge(reviewer.finished_task(workspace, "Greet Ann."), "reject", note="Be warmer.")

    assert "Be warmer. From a verdict by ravi on Greet Ann." in reviewer.read(
        f"/workspaces/{workspace.id}/memory/"
    )


def test_with_examples_off_none_is_kept_or_recalled(workspace, admin, next_prompt):
    admin.judge(admin.finished_task(workspace, "Greet Ann."), "approve")
    admin.configure(workspace, keeps_examples="")
    admin.judge(admin.finished_task(workspace, "Greet Bob."), "approve")

    assert workspace.memory.count() == 1
    assert "Ann" not in next_prompt("Greet Cy.")


def test_an_example_of_an_earlier_shape_is_not_recalled(workspace, admin, model, next_prompt):
    admin.judge(admin.finished_task(workspace, "Greet Ann."), "approve")
    admin.configure(workspace, shape_kind="choice", choices="yes\nno")
    model.default = "yes"

    assert "Ann" not in next_prompt("Greet Bob.")


def test_beyond_the_budget_pinned_and_newest_lessons_are_still_sent(workspace, admin, next_prompt):
    pinned = admin.teach(workspace, "Zebras are never to be mentioned.")
    admin.teach(workspace, "Yaks are out of bounds.")
    admin.submit(f"/memory/{pinned.id}/pin/")
    teach_many(workspace)
    admin.configure(workspace, recall_tokens=300)
    admin.judge(admin.finished_task(workspace), "reject", note="Quokkas are fine.")

    prompt = next_prompt("Review the order view and the user form.")

    assert ("Zebras" in prompt, "Quokkas" in prompt, "Yaks" in prompt) == (True, True, False)
    assert (
        150 < estimate_tokens("\n".join(line for line in prompt.split("\n") if line.startswith("- "))) <= 300
    )


@pytest.mark.parametrize("method", ["by_words", "by_meaning"])
def test_a_lesson_for_the_last_file_of_a_long_diff_is_recalled(
    workspace, admin, next_prompt, request, method
):
    if method == "by_meaning":
        request.getfixturevalue("by_meaning")
    admin.teach(workspace, "A Dockerfile must not run as root.")
    admin.teach(workspace, "Currency amounts are decimals.")
    teach_many(workspace)
    admin.configure(workspace, recall_tokens=300)
    assert long_diff().count("\n") > 2000

    prompt = next_prompt(long_diff())

    assert "A Dockerfile must not run as root." in prompt
    assert "Currency amounts" not in prompt


def test_the_example_nearest_in_meaning_comes_last(workspace, admin, model, next_prompt, by_meaning):
    for task in ["My parcel never arrived.", "I forgot my password.", "You billed me twice."]:
        admin.submit(f"/workspaces/{workspace.id}/memory/?kind=example", task=task, output="Noted.")

    next_prompt("Where is the package that I am waiting for?")

    assert model.requests[-1]["messages"][-3]["content"] == "My parcel never arrived."


def test_without_the_embedding_model_recall_goes_by_words_and_says_so(
    workspace, admin, next_prompt, settings
):
    settings.EMBEDDING_MODEL = "/no/such/folder"
    for task in ["My parcel never arrived.", "I forgot my password."]:
        admin.submit(f"/workspaces/{workspace.id}/memory/?kind=example", task=task, output="Noted.")

    assert "My parcel never arrived.\nNoted.\nWhere is my parcel?" in next_prompt("Where is my parcel?")
    assert "recalled by shared words" in admin.read(f"/workspaces/{workspace.id}/memory/")
