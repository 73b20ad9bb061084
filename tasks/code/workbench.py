"""One run's hold on the repository. It costs nothing until a tool or a hand-in needs it."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from django.db.models import Sum
from django.db.models.functions import Length

from foundation import limits
from foundation.database.leases import release_connection
from foundation.errors import Refused
from foundation.git import GitError
from foundation.ids import new_id
from foundation.prompts import render_prompt
from tasks import runs
from tasks.agent.conversation import without_undone
from tasks.code import starts
from tasks.code.drafts import Draft
from tasks.code.mirror import Mirror, RemoteError
from tasks.code.models import Change, Checkout, Edit, Repository
from tasks.models import Event, Run, Task

T = TypeVar("T")
Kind = Event.Kind
EDITING_TOOLS = WRITE, REPLACE, DELETE, RENAME = ("write_code", "replace_code", "delete_code", "rename_code")


class MarkersLeft(Exception):
    def __init__(self, paths: list[str]) -> None:
        super().__init__(f"The worker left conflict markers in {', '.join(paths)}.")
        self.paths = paths


class Workbench:
    """Without a run it is a replay's, which only reads. Its methods raise `Refused`."""

    def __init__(self, task: Task, run: Run | None = None) -> None:
        self._task, self._run = task, run
        self._draft: Draft | None = None
        self._only_reads: bool | None = None
        self._briefing: str | None = None

    @property
    def is_replay(self) -> bool:
        return self._run is None

    @property
    def only_reads(self) -> bool:
        """Whether the task reviews somebody's pull request."""
        if self._only_reads is None:
            self._only_reads = Checkout.objects.filter(task=self._task).exclude(review_ref="").exists()
        return self._only_reads

    def using(self, action: Callable[[Draft], T]) -> T:
        """Do something with the draft. If git fails, the mirror is mended and it is done once more."""
        if not (repository := Repository.objects.filter(workspace=self._task.workspace_id).first()):
            raise Refused("The workspace has no repository. An admin can connect one on its Code tab.")
        mirror = Mirror(repository)
        try:
            try:
                return action(self._opened(mirror))
            except RemoteError:
                raise
            except (GitError, OSError):
                self._draft = None
                mirror.repair()
                return action(self._opened(mirror))
        except GitError as error:
            self._draft = None
            raise Refused(f"The repository cannot be used. {error}") from None

    def edit(self, plan: Callable[[Draft], Sequence[Edit]]) -> None:
        """Make and store the edits of the call that is under way, unless a run that crashed has done so."""
        assert self._run
        run, said = self._run, self._task.events.filter(kind__in=(Kind.REPLY, Kind.TOOL_RESULT))
        after_seq = said.values_list("seq", flat=True).last() or 0

        def make(draft: Draft) -> None:
            edits = plan(draft)
            tree = draft.tree.edited(edits)
            with runs.writing(run) as task:
                _store(task, edits, after_seq)
            draft.tree = tree

        if not self._task.edits.filter(after_seq=after_seq).exists():
            self.using(make)

    def briefing(self, spoken: Sequence[Event]) -> str:
        """Merge the base branch in if a reviewer has asked for that, and tell the worker what came of it."""
        if self._briefing is None:
            self._briefing = self.using(_briefing) if _wants_update(spoken) else ""
        return self._briefing

    def change(self, spoken: Sequence[Event]) -> Change | None:
        """Commit the work, and return the unsaved change of its output. Raises `MarkersLeft`."""
        has_edited = any(
            each.kind == Kind.TOOL_RESULT and each.data["name"] in EDITING_TOOLS and not each.data["failed"]
            for each in _since_output(spoken)
        )
        if (has_edited or _wants_update(spoken)) and (change := self.using(self._committed)):
            return change
        outputs = [each.output for each in spoken if each.output]
        if not any(each.change_id for each in outputs):
            return None
        # The text is new and the branch is as it was.
        if same := Change.objects.filter(outputs__current_of=self._task).first():
            same.id, same.since, same.diff_since = new_id(), same.commit, ""
            same.created_at, same._state.adding = Change().created_at, True
        return same

    def _committed(self, draft: Draft) -> Change | None:
        if marked := draft.with_markers(draft.tree):
            raise MarkersLeft(marked)
        return draft.as_change(self._task)

    def _opened(self, mirror: Mirror) -> Draft:
        if not (self._draft and self._draft.git.folder == mirror.folder):
            self._draft = self._open(mirror)
        release_connection()
        return self._draft

    def _open(self, mirror: Mirror) -> Draft:
        task = self._task
        known = starts.recorded_start(task) if self._run else starts.replayed_start(task, mirror)
        start = known or starts.new_start(task, mirror)
        starts.make_present(start, mirror)
        draft = Draft.at(start, mirror.git)
        if self._run and known:
            draft.apply(list(task.edits.all()))
        elif self._run:
            with runs.writing(self._run) as locked:
                starts.record_start(locked, start, draft.conflicts)
        return draft


def _store(task: Task, edits: Sequence[Edit], after_seq: int) -> None:
    for edit in edits:
        edit.task, edit.after_seq = task, after_seq
    task.edits.filter(path__in=[edit.path for edit in edits]).delete()
    Edit.objects.bulk_create(edits)
    if task.edits.aggregate(size=Sum(Length("content"), default=0))["size"] > limits.CODE_EDIT_BYTES:
        raise Refused(f"The files that you change can have {limits.CODE_EDIT_BYTES:,} bytes together.")


def _since_output(spoken: Sequence[Event]) -> list[Event]:
    standing = without_undone(spoken)
    last = max((each.seq for each in standing if each.kind == Kind.OUTPUT), default=0)
    return [each for each in standing if each.seq > last]


def _wants_update(spoken: Sequence[Event]) -> bool:
    return any(each.kind == Kind.REVISION and each.data.get("updates_base") for each in _since_output(spoken))


def _briefing(draft: Draft) -> str:
    marked = draft.with_markers(draft.unedited)
    return render_prompt("worker/code/merged", start=draft.start, marked=marked, remarks=draft.remarks)
