"""A workspace with a remote, a clone in which its changes are made, and jobs that run when a test says so."""

from django.db.models.functions import Now

from foundation.accounts.actors import SYSTEM
from integrations.jobs import compare_changes, release_results, ship_changes
from integrations.shipping.models import Lookout, Shipment
from tasks.code.services import connect_repository
from tasks.models import Event, Task
from tests.integrations.code_hosts.helpers import poll
from tests.repositories import Repo, give_change
from tests.team import fresh, work
from workspaces.needs.models import Need

FILES = {"cart.py": "def total(items):\n    return 0\n", "README.md": "# Shop\n"}
FIXED = {"cart.py": "def total(items):\n    x = sum(items)\n    return x\n"}
RENAMED = {"cart.py": "def total(items):\n    amount = sum(items)\n    return amount\n"}


class Shop:
    def __init__(self, admin, workspace, folder, url, **settings):
        self.admin, self.workspace = admin, workspace
        self.connect(url=url, **settings)
        Repo(folder).git("clone", url, "clone")
        self.clone = Repo(folder / "clone")

    def connect(self, **settings):
        connect_repository(self.workspace, by=SYSTEM, **settings)

    def in_review(self, files=FIXED, brief="Fix the total."):
        return self.hand_in(self.admin.add_task(self.workspace, brief), files)

    def hand_in(self, task, files, after=None):
        work()
        give_change(task, self.clone, files, after=after and change_of(after))
        return fresh(task)

    def approve(self, task, **fields):
        assert self.admin.judge(task, "approve", **fields).status_code == 302
        ship()
        return fresh(task)

    def shipped(self, files=FIXED, brief="Fix the total."):
        return self.approve(self.in_review(files, brief))

    def remote(self):
        """The remote's branches, with their commits."""
        rows = [
            line.split("\trefs/heads/")
            for line in self.clone.git("ls-remote", "--heads", "origin").splitlines()
        ]
        return {branch: commit for commit, branch in rows}

    def page(self, task):
        return self.admin.read(f"/review/{task.id}/")

    def press(self, task, button="push", past="", **fields):
        self.admin.submit(f"/outputs/{fresh(task).output_id}/{button}/?past={past}", **fields)
        ship()
        return fresh(task)


def ship():
    """Let the time to undo and any wait for a retry pass."""
    Task.objects.exclude(release_at=None).update(release_at=Now())
    release_results()
    Shipment.objects.exclude(due_at=None).update(due_at=Now())
    ship_changes()


def look():
    Lookout.objects.update(due_at=Now())
    compare_changes()
    poll()


def change_of(task):
    return fresh(task).output.change


def is_held_up(task):
    return Need.objects.filter(kind="push", subject_id=task.id).exists()


def revisions(task):
    return list(task.events.filter(kind=Event.Kind.REVISION))


def notes(task):
    return "\n".join(task.events.filter(kind__in=("note", "problem")).values_list("text", flat=True))
