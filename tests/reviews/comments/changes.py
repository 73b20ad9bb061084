"""Tasks that change code, and comments on them."""

from reviews.comments.services import NewComment, add_draft
from tests.repositories import give_change
from tests.reviews.comments.conftest import START
from tests.team import fresh, work
from workspaces.members.services import actor_for

USERS = "src/api/users.py"


def loading(line):
    """The file, with this as its line 5."""
    return START.replace("    return name", f"    {line}\n    return name")


def changed(person, workspace, repo, files, brief="Log what is loaded."):
    task = person.finished_task(workspace, brief)
    give_change(task, repo, files)
    return fresh(task)


def revised(task, repo, files):
    work()
    give_change(task, repo, files)
    return fresh(task)


def comment(person, task, text, path=USERS, line=5, **fields):
    new = NewComment(text, path, first_line=line if path else None, **fields)
    return add_draft(fresh(task).output, new, by=actor_for(person.user))


def terms_of(workspace):
    """Each lesson in use, as its words, its files and its check."""
    lessons = [item.current for item in workspace.memory.lessons().active().order_by("created_at")]
    return [(each.text, each.when, str(each.lesson_check or "")) for each in lessons]
