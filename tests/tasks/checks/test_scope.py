import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from foundation.accounts.actors import COMMAND_LINE
from tasks.checks.models import CheckResult
from tasks.checks.scope import Scopes
from tasks.checks.situations import Likeness, Place, Situation
from tests.real_models import real_embedder
from tests.tasks.checks.lessons import checked
from tests.tasks.privacy.outside import Outside
from tests.tasks.privacy.test_masking import ASKED, approve, leaks, stored_prompt
from tests.team import fresh, prompt_of
from tests.workspaces.supervisor import call
from workspaces.memory.checks import Check
from workspaces.memory.conflicts import contradict
from workspaces.memory.models import LIKE_ITS_TASKS, MemoryItem
from workspaces.memory.services import add_lesson, set_pinned

REFUND, PIN = "I would like a refund for my order.", "How do I change my PIN?"
OTHERS = [
    "When will my new card arrive?",
    "Which currencies can I hold?",
    "My transfer to Spain is still pending.",
    "Can I use Apple Pay?",
    "Why do you need to verify my identity?",
    "The cash machine kept my card.",
]
DAYS = {"kind": "always", "phrases": ["five working days"]}


@pytest.fixture
def embeddings(settings):
    settings.EMBEDDING_MODEL = real_embedder().name


def scoped(workspace, when, text="Say how long it takes.", task_id="", **check):
    check = Check.given(check or DAYS)
    return add_lesson(workspace, text, by=COMMAND_LINE, when=when, check=check, task_id=task_id).item


def applying(workspace, text):
    return [lesson.item for lesson in Scopes(workspace).checked(text)]


def given(admin, workspace, model, brief):
    """The task's prompt, and how many checks were run on its output."""
    model.script("It takes five working days.")
    task = admin.finished_task(workspace, brief)
    return prompt_of(model.requests[-1]), task.output.check_results.count()


def test_a_lesson_taught_over_mcp_is_given_and_checked_only_in_its_situation(
    admin, workspace, model, embeddings
):
    call("teachWorkspace", workspaceId=workspace.id, text="Say how long.", when="refund requests", check=DAYS)

    inside, outside = (given(admin, workspace, model, each) for each in (REFUND, "What is the weather like?"))

    assert "- Say how long. (Only for: refund requests. Always say “five working days”)" in inside[0]
    assert (inside[1], outside[1], "Say how long" in outside[0]) == (1, 0, False)


def test_a_pinned_lesson_and_one_about_tone_are_given_everywhere_unchecked(
    admin, workspace, model, embeddings
):
    set_pinned(scoped(workspace, "refund requests"), True, by=COMMAND_LINE)
    scoped(workspace, "the customer is angry", "Offer a call.", kind="always", phrases=["call"])

    prompt, checks = given(admin, workspace, model, "What is the weather like?")

    assert ("Say how long" in prompt, "Offer a call" in prompt, checks) == (True, True, 0)


def test_without_an_embedder_words_decide_and_no_lesson_is_left_out(admin, workspace, model):
    scoped(workspace, "refund requests")

    found = [given(admin, workspace, model, each) for each in (REFUND, PIN)]

    assert [("Say how long" in prompt, checks) for prompt, checks in found] == [(True, 1), (True, 0)]


def test_a_transaction_goes_by_words(workspace, embeddings):
    lesson = scoped(workspace, "refund requests")

    with transaction.atomic():
        assert (applying(workspace, REFUND), applying(workspace, PIN)) == ([lesson], [])


def test_an_unnamed_situation_is_known_by_its_tasks_less_those_overruled(admin, workspace, model, embeddings):
    for brief in OTHERS:
        admin.add_task(workspace, brief, assignee="person")
    teacher, alike = admin.add_task(workspace, REFUND), "Can I get a refund on something I bought?"
    lesson = scoped(workspace, LIKE_ITS_TASKS, task_id=teacher.id)
    model.script(*["It takes five working days."] * 8)
    assert [applying(workspace, each) for each in (REFUND, alike, PIN)] == [[lesson], [lesson], []]

    task = admin.finished_task(workspace, alike)
    assert CheckResult.objects.filter(output=task.output).update(is_overruled=True) == 1

    assert [applying(workspace, each) for each in (REFUND, alike)] == [[lesson], []]


def test_what_all_tasks_share_does_not_make_them_alike():
    form = "Reply to this customer of our bank, in the house style.\n\n{}\n\nBe friendly and accurate.".format
    situation = Situation(taught_by=[form(REFUND)])

    for others in ([], OTHERS):
        likeness = Likeness([form(each) for each in others], real_embedder())
        assert likeness.place(form(PIN), situation) != Place.INSIDE


def test_a_situation_that_most_tasks_are_in_is_still_recognised():
    refunds = [f"Please refund order {number}." for number in range(8)]

    assert Likeness(refunds, real_embedder()).place(REFUND, Situation("refunds")) == Place.INSIDE


@pytest.mark.parametrize(
    "when", ["anything other than refunds", "a refund of over £500", "angry about a refund"]
)
def test_words_do_not_settle_a_situation_that_is_more_than_a_topic(when):
    assert Likeness([], real_embedder()).place(REFUND, Situation(when)) == Place.UNSURE


def test_of_two_checks_that_clash_the_scoped_wins_and_then_the_later(workspace):
    for_refunds = scoped(workspace, "refunds", kind="closes", phrases=["The refunds desk"])
    checked(workspace, "Sign off.", kind="closes", phrases=["Regards"])
    later = checked(workspace, "Sign off anew.", kind="closes", phrases=["Cheers"])

    assert (applying(workspace, REFUND), applying(workspace, PIN)) == ([for_refunds], [later])


def test_a_resting_check_overrides_none(workspace):
    both = [checked(workspace, "Sign off.", kind="closes", phrases=[each]) for each in ("Regards", "Cheers")]
    MemoryItem.objects.filter(pk=both[1].pk).update(check_is_resting=True)

    assert applying(workspace, PIN) == both


def test_a_situation_may_allow_more_words(workspace):
    general = checked(workspace, "Be brief.", kind="length", most=40)
    longer = scoped(workspace, "refunds", kind="length", most=90)

    assert (applying(workspace, REFUND), applying(workspace, PIN)) == ([longer], [general])


@pytest.mark.parametrize("is_in_use", [True, False])
def test_the_older_side_of_a_conflict_is_enforced_only_while_the_newer_waits(workspace, is_in_use):
    older = checked(workspace, "Do not apologise.", kind="never", phrases=["sorry"])
    newer = checked(workspace, "Apologise for delays.", kind="always", phrases=["apologies"])
    assert applying(workspace, PIN) == [older, newer]

    contradict(newer, older, by=COMMAND_LINE, is_persons=is_in_use)

    assert applying(workspace, PIN) == [newer if is_in_use else older]


def test_many_lessons_take_no_more_queries_than_few(admin, workspace):
    def queries(count):
        for number in range(count):
            scoped(workspace, f"product {number}", task_id=admin.add_task(workspace, f"Item {number}").id)
        applying(workspace, PIN)
        with CaptureQueriesContext(connection) as made:
            applying(workspace, PIN)
        return len(made)

    assert queries(1) == queries(6)


def test_lessons_for_one_situation_come_last_so_that_prompts_start_alike(admin, workspace, model):
    scoped(workspace, "refunds")
    admin.teach(workspace, "Be kind.")

    prompt, _ = given(admin, workspace, model, REFUND)

    assert prompt.index("Be kind.") < prompt.index("Say how long")


def test_a_situation_and_a_check_are_masked_and_stored_as_references(admin, workspace, model):
    admin.configure(workspace, keeps_examples="masked")
    teacher = approve(admin, workspace, model, ASKED)
    never = {"kind": "never", "phrases": ["ngozi@example.com"]}
    scoped(workspace, "letters like Ms Okafor's", "Give no address.", teacher.id, **never)

    task = admin.finished_task(workspace, PIN)

    prompt = prompt_of(model.requests[-1])
    assert "(Only for: letters like Ms [NAME_1]'s. Never say “[EMAIL_1]”)" in prompt
    assert (leaks(prompt), stored_prompt(admin, task)) == ([], prompt)
    assert "Only for" not in task.events.get(kind="prompt").text
    found = str(Outside(fresh(workspace))("searchMemory", query="address"))
    assert ("Only for: letters" in found, leaks(found)) == (True, [])
