"""Erasure reaches a task's changes, the comments on them, and the server's copy of its commits."""

from foundation.accounts.actors import COMMAND_LINE
from tasks.code.mirror import Mirror
from tasks.code.models import Change, Repository
from tasks.jobs import remove_mirrors
from tasks.services import NewTask, create_task
from tests.integrations.erasure.traces import assert_gone, assert_planted, erase, mark
from tests.repositories import Repo
from tests.tasks.code.coding import calls, change_of, connect, write
from tests.team import fresh, work


def test_a_change_is_nowhere_afterwards_and_other_changes_stay(admin, workspace, model, tmp_path):
    connect(admin, workspace, Repo(tmp_path / "shop", {"shop.py": "price = 1\n"}).folder)
    model.script(calls(write("other.py", "kept = 1\n")), "Kept.")
    other = admin.finished_task(workspace, "Keep this.")
    model.script(calls(write(f"{mark('path')}.py", f"name = '{mark('code')}'\n")), "Added.")
    task = admin.finished_task(workspace, f"Add {mark('title')}.")
    place = f"/outputs/{task.output_id}/comments/?file=0&side=new"
    admin.submit(place, first_line=1, text=f"Never name {mark('comment')} in the code.", teaches="on")
    model.script(calls(write("more.py", "more = 1\n")), "Changed.")
    admin.judge(task, "revise")
    work()
    admin.submit(
        f"/outputs/{fresh(task).output_id}/comments/?file=0&side=new", first_line=1, text=mark("draft")
    )
    follow_up = create_task(workspace, NewTask("Go on.", parent=fresh(task)), by=COMMAND_LINE)
    model.script(calls(write("last.py", "last = 1\n")), "Went on.")
    work()
    commit = change_of(follow_up).commit
    assert_planted("title path code comment draft")
    assert Mirror(Repository.objects.get()).has(commit)

    erase(admin, task)
    remove_mirrors()

    assert_gone()
    assert fresh(follow_up).erased_at
    assert [change.task_id for change in Change.objects.all()] == [other.id]
    mirror = Mirror(Repository.objects.get())
    mirror.take(change_of(other))
    assert not mirror.has(commit)
    assert [path for path in mirror.folder.parent.iterdir() if path.is_dir()] == [mirror.folder]
    assert "Erased" in admin.read(task.get_absolute_url())
