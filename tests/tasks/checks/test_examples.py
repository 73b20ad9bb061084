import pytest

from foundation.accounts.actors import COMMAND_LINE
from tasks.checks.mending import mended
from tests.integrations.erasure.traces import erase
from tests.tasks.checks.lessons import checked, no_apologies
from tests.tasks.checks.test_scope import PIN, REFUND, scoped
from tests.tasks.privacy.outside import Outside
from tests.tasks.privacy.test_masking import approve, stored_prompt
from tests.team import fresh, prompt_of
from workspaces.memory.checks import Check
from workspaces.memory.conflicts import contradict, settle
from workspaces.memory.models import MemoryItem
from workspaces.memory.services import add_example, add_lesson, reword, set_pinned
from workspaces.models import Workspace

OLD, NEW = "Best regards, The Team", "Warm wishes, Acme"


def example(workspace, output, task=PIN):
    return add_example(workspace, task, output, by=COMMAND_LINE).item


def shown(admin, workspace, model, brief=PIN):
    model.requests.clear()
    admin.finished_task(workspace, brief)
    return [each["content"] for each in model.requests[0]["messages"] if each["role"] == "assistant"]


def replace(older, newer):
    contradict(newer, older, by=COMMAND_LINE, is_persons=True)
    settle(newer, "new", by=COMMAND_LINE)
    return fresh(newer)


def changed(workspace, kind, old, new):
    older, newer = (checked(workspace, "As we do.", kind=kind, phrases=[each]) for each in (old, new))
    return replace(older, newer).current


def test_an_example_that_breaks_a_lesson_gives_way_even_if_pinned_and_its_page_says_why(
    admin, workspace, model
):
    good = example(workspace, "It is on its way.", "Where is my card?")
    bad = [example(workspace, f"Sorry, use the app ({number}).") for number in range(55)]
    set_pinned(bad[0], True, by=COMMAND_LINE)
    newest = example(workspace, "We hold euros.", "Which currencies?")
    lesson = no_apologies(workspace)

    assert "We hold euros." in (found := shown(admin, workspace, model))
    assert not any("Sorry" in each for each in found)
    pages = [admin.read(each.get_absolute_url()) for each in (bad[0], good, newest)]
    assert ["Do not apologise." in page for page in pages] == [True, False, False]

    MemoryItem.objects.filter(pk=lesson.pk).update(check_is_resting=True)
    assert any("Sorry" in each for each in shown(admin, workspace, model))


def test_an_old_sign_off_is_swapped_as_the_example_is_shown_and_recorded(admin, workspace, model):
    admin.configure(workspace, keeps_examples="masked")
    stored = "Write to ann@example.com.\n\nBest regards,\nThe Team"
    item = example(workspace, stored, "I am at ann@example.com. How do I change my PIN?")
    changed(workspace, "closes", OLD, NEW)
    model.script(f"Use the app.\n\n{NEW}")

    task = admin.finished_task(workspace, PIN)

    prompt = prompt_of(model.requests[-1])
    assert "Write to [EMAIL_1].\n\nWarm wishes,\nAcme" in prompt
    assert (stored_prompt(admin, task), fresh(item).current.output) == (prompt, stored)
    assert (
        "Warm" not in str(task.runs.values_list("masks", "mends").get()) + task.events.get(kind="prompt").text
    )


def test_an_outside_agent_gets_the_same_mended_example_each_time(admin, workspace):
    Workspace.objects.filter(pk=workspace.pk).update(runner="external")
    example(workspace, f"Use the app.\n\n{OLD}")
    changed(workspace, "closes", OLD, NEW)
    task, agent = admin.add_task(workspace, PIN), Outside(fresh(workspace))

    briefings = [agent("getTask").for_program().text, agent("getTask", taskId=task.id).for_program().text]
    for answer in (*briefings, agent("searchMemory", query=PIN)):
        assert (f"app.\n\n{NEW}" in answer, OLD in answer) == (True, False)


def test_examples_keep_a_situations_words_within_it(admin, workspace, model):
    example(workspace, "It takes five working days.", "Please refund me.")
    example(workspace, "We will refund you.", "A refund, please.")
    example(workspace, "Use the app.")
    scoped(workspace, "refunds")

    assert shown(admin, workspace, model, PIN) == ["Use the app."]
    assert shown(admin, workspace, model, REFUND) == ["It takes five working days."]


def test_a_situation_without_examples_of_its_own_is_shown_others(admin, workspace, model):
    example(workspace, "Use the app.")
    example(workspace, "Sorry, use the app.")
    example(workspace, "We will refund you.", "A refund, please.")
    scoped(workspace, "refunds"), no_apologies(workspace)

    assert shown(admin, workspace, model, REFUND) == ["Use the app."]


@pytest.mark.parametrize(
    ("old", "new", "kept"),
    [
        ("Be formal.", "Be chatty.", ["Before.", "After."]),
        ("Refunds take 5 days.", "Refunds take 3 days.", ["Before.", "Use the app.", "After."]),
    ],
)
def test_examples_from_under_a_replaced_lesson_without_a_check_are_not_shown(
    admin, workspace, model, old, new, kept
):
    approve(admin, workspace, model, PIN, "Before.")
    older = add_lesson(workspace, old, by=COMMAND_LINE).item
    approve(admin, workspace, model, REFUND, "Allow 5 days.")
    approve(admin, workspace, model, "And my PIN?", "Use the app.")
    replace(older, add_lesson(workspace, new, by=COMMAND_LINE).item)
    approve(admin, workspace, model, "My PIN, please.", "After.")

    assert sorted(shown(admin, workspace, model)) == sorted(kept)


MENDS = [
    ("closes", OLD, NEW, "Done.\n\nBest regards,\nThe Team", "Done.\n\nWarm wishes,\nAcme"),
    ("closes", OLD, NEW, "Done. best regards, the team.", "Done. Warm wishes, Acme."),
    ("closes", OLD, NEW, "Done.\n\n**Best regards, The Team**\n", "Done.\n\n**Warm wishes, Acme**\n"),
    ("closes", "The Team", "Acme Team", "Done.\n\nYours,\nThe Team", "Done.\n\nYours,\nAcme Team"),
    ("always", OLD, NEW, f"Done.\n\n{OLD}", f"Done.\n\n{NEW}"),
    ("opens", "Hi", "Hello", "Hi Olga,\n\nDone.", "Hello Olga,\n\nDone."),
    ("opens", "TL;DR:", "In short:", "TL;DR: it works.", "In short: it works."),
    (
        "opens",
        "Thanks for writing",
        "Good to hear from you",
        "Thanks for writing. Done.",
        "Good to hear from you. Done.",
    ),
    ("closes", "The Team", NEW, "Done.\n\nYours,\nThe Team", None),
    ("closes", "The Team", NEW, "I will ask the team.", None),
    ("closes", OLD, NEW, f"Done.\n\n{NEW}\n\n{OLD}", None),
    ("closes", OLD, NEW, "Done.", None),
    ("closes", OLD, NEW, f'{{"reply": "Done. {OLD}"}}', None),
    ("always", "five days", "three weeks", "It takes five days.", None),
    ("opens", "This paper", "The authors", "This paper proposes a method.", None),
    ("opens", "Hi", "Dear", "Hi there,\n\nDone.", None),
    ("opens", "Hi", "Hello there,", "Hi Olga,\n\nDone.", None),
]


def test_only_what_cannot_go_wrong_is_mended(workspace):
    for kind, old, new, text, result in MENDS:
        lesson = changed(workspace, kind, old, new)
        assert mended(text, [lesson]) == ((result, [lesson]) if result else (text, []))


def test_a_mend_follows_a_rewording_unless_another_check_would_fail(workspace):
    item = checked(workspace, "Sign off.", kind="closes", phrases=["Cheers"])
    reword(item, "Sign off.", by=COMMAND_LINE, check=Check(kind="closes", phrases=[NEW]))
    short = checked(workspace, "Be brief.", kind="length", most=3).current

    assert mended("Done. Cheers", [item.current]) == (f"Done. {NEW}", [item.current])
    assert mended("Done. Cheers", [item.current, short]) == ("Done. Cheers", [])


def test_erasing_a_lessons_task_reaches_the_prompts_that_it_mended(admin, workspace, model):
    example(workspace, f"Use the app.\n\n{OLD}")
    older = checked(workspace, "Sign off.", kind="closes", phrases=[OLD])
    note, teacher = "Sign off as we now do.", admin.finished_task(workspace, REFUND)
    admin.judge(teacher, "reject", note=note)
    newer = workspace.memory.lessons().get(source_task_id=teacher.id)
    reword(newer, note, by=COMMAND_LINE, check=Check(kind="closes", phrases=[NEW]))
    replace(older, newer)
    model.script(f"Done.\n\n{NEW}")
    task = admin.finished_task(workspace, PIN)
    assert stored_prompt(admin, task).count(NEW) == 2

    erase(admin, teacher)

    assert ("Use the app." in (prompt := stored_prompt(admin, task)), NEW in prompt) == (True, False)
