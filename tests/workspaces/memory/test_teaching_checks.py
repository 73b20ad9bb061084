"""A lesson's situation and check, over MCP and REST."""

import pytest

from foundation.errors import Refused
from tests.team import fresh, lessons_of
from tests.workspaces.supervisor import call

NEVER = {"kind": "never", "phrases": ["sorry"]}
SHORT = {"kind": "length", "most": 50}


def teach(workspace, text="Do not apologise.", **more):
    return call("teachWorkspace", workspaceId=workspace.id, text=text, **more)["lesson"]


def test_a_lesson_comes_back_with_its_situation_and_check(workspace):
    teach(workspace, when=" a late  refund ", check=NEVER)

    (lesson,) = call("getMemory", workspaceId=workspace.id)["lessons"]

    assert (lesson["when"], lesson["check"]) == ("a late refund", NEVER)
    assert lesson["checkInWords"] == "Never says “sorry”"


def test_each_can_be_changed_or_dropped_alone_and_undone(workspace):
    lesson_id = teach(workspace, when="refunds", check=NEVER)["id"]

    def after(tool, **change):
        lesson = call(tool, lessonId=lesson_id, **change)["lesson"]
        return lesson.get("when"), lesson.get("check")

    assert after("updateLesson", text="Never apologise.") == ("refunds", NEVER)
    assert after("updateLesson", check=SHORT) == ("refunds", SHORT)
    assert after("updateLesson", when="") == (None, SHORT)
    assert after("updateLesson", dropCheck=True) == (None, None)
    assert after("undoRewording") == (None, SHORT)


def test_a_new_check_ends_its_rest_and_is_no_rewording(workspace):
    teach(workspace, check=NEVER)
    workspace.memory.update(check_is_resting=True)
    item = workspace.memory.get()

    assert call("updateLesson", lessonId=item.id, check=NEVER)["lesson"]["checkIsResting"]
    call("updateLesson", lessonId=item.id, check=SHORT)
    assert (fresh(item).check_is_resting, item.is_edited) == (False, False)

    workspace.memory.update(check_is_resting=True)
    assert not call("undoRewording", lessonId=item.id)["lesson"]["checkIsResting"]


def test_the_same_check_and_situation_are_one_lesson(workspace):
    first = teach(workspace, check=NEVER)

    again = teach(workspace, "No apologies.", check={"kind": "never", "phrases": ["Sorry"]})
    teach(workspace, "Not for refunds.", check=NEVER, when="refunds")

    assert (again["id"], again["timesTaught"]) == (first["id"], 2)
    assert lessons_of(workspace) == ["Do not apologise.", "Not for refunds."]


def test_a_check_replaces_the_one_that_it_opposes(workspace):
    teach(workspace, "Sign as Ann.", check={"kind": "closes", "phrases": ["Ann"]})

    teach(workspace, "Sign as Bob.", check={"kind": "closes", "phrases": ["Bob"]})

    assert lessons_of(workspace) == ["Sign as Bob."]


def test_so_does_a_check_that_an_older_lesson_is_given_until_that_is_undone(workspace):
    older = teach(workspace, "Sign as Bob.")["id"]
    teach(workspace, "Sign as Ann.", check={"kind": "closes", "phrases": ["Ann"]})

    for _ in range(2):
        call("updateLesson", lessonId=older, check={"kind": "closes", "phrases": ["Bob"]})
        assert lessons_of(workspace) == ["Sign as Bob."]
        call("undoRewording", lessonId=older)
        assert lessons_of(workspace) == ["Sign as Bob.", "Sign as Ann."]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"check": {"kind": "never"}}, "needs its phrases"),
        ({"check": {"kind": "rhymes"}}, "check.kind"),
        ({"check": {"kind": "never", "phrase": "sorry"}}, "check.phrase"),
        ({"check": {"kind": "pattern", "pattern": "("}}, "The pattern “\\(”"),
        ({"check": NEVER, "output": "Hello."}, "An example takes no “check”"),
        ({"when": "refunds", "output": "Hello."}, "An example takes no “when”"),
        ({"when": "long " * 500}, "limit"),
    ],
)
def test_bad_input_names_its_cause_and_adds_nothing(workspace, given, cause):
    with pytest.raises(Refused, match=cause):
        teach(workspace, **given)

    assert not workspace.memory.exists()
