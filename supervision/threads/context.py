"""What a follow-up is given of the turns before it: briefs, approved answers and files, within a bound."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

from foundation import limits
from foundation.accounts.actors import ActorKind
from foundation.prompts import render_prompt
from foundation.text import abridged, estimate_tokens, one_line
from supervision.requests.models import Request, RequestFile
from supervision.threads.queries import Excerpt, Turn, read_turns, work_before
from tasks.files.models import Attachment, StoredFile
from tasks.files.services import File, files_of_outputs, plain_name
from tasks.models import Event, Task

# The first and the latest ones. Nothing of the others is read, not even their files.
TURNS_READ = 60
BRIEF_FILE, ANSWER_FILE = "first-brief.md", "latest-answer.md"
FILES_NAMED = 5
# In tokens: the headings of one turn, and the words around all of them.
_HEADINGS, _FRAME = 25, 300


@dataclass(frozen=True)
class ThreadContext:
    """It is empty for a request with no work before it."""

    text: str = ""
    # The earlier turns' files, newest first. None has the name of one of the request's own.
    files: list[StoredFile] = field(default_factory=list)
    # The whole of a first brief or a latest answer that `text` has only in part.
    wholes: list[File] = field(default_factory=list)
    # What is in neither, in a sentence.
    left_out: str = ""
    turns: list[Turn] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.turns)

    def parent_in(self, workspace_id: str) -> Task | None:
        """Find the latest task there with an approved change to code, whose branch the work goes on in."""
        for turn in reversed(self.turns):
            changed = {output.task_id for output in turn.outputs if output.change_id}
            for task in reversed(turn.deliverables):
                if task.id in changed and task.workspace_id == workspace_id:
                    return task
        return None


@dataclass(eq=False)
class _Shown:
    number: int
    turn: Turn
    asked: str = ""
    answer: str = ""


def thread_context(request: Request, tokens: int = limits.THREAD_TOKENS) -> ThreadContext:
    """Gather the earlier work as it stands now. The text has at most `tokens`, which is at least 1,000."""
    if not (earlier := work_before(request)):
        return ThreadContext()
    numbered = list(enumerate(earlier, 1))
    numbered = [numbered[0], *numbered[1:][1 - TURNS_READ :]]
    turns = read_turns([work for _, work in numbered], 4 * tokens)
    shown = [_Shown(number, turn) for (number, _), turn in zip(numbered, turns, strict=True)]
    first, answered = shown[0], next((each for each in reversed(shown) if each.turn.outputs), None)
    brief, answer = first.turn.whole_brief(), answered.turn.whole_answer() if answered else ""
    _share_room(shown, answered, brief, answer, tokens - _FRAME)

    room = _FileRoom(list(request.files.all()))
    wholes = [(ANSWER_FILE, answer, answered.answer if answered else ""), (BRIEF_FILE, brief, first.asked)]
    attached = {
        name: file for name, whole, part in wholes if whole != part and (file := room.add_text(name, whole))
    }
    # What comes as a file has reached the worker whole.
    lacking = [
        each
        for each in shown
        if not (_is_all(each.asked, each.turn.asked) or (each is first and BRIEF_FILE in attached))
        or not (_is_all(each.answer, each.turn.answer) or (each is answered and ANSWER_FILE in attached))
    ]
    files = [file for file in _files_of(turns) if room.add(file)]
    shown = [each for each in shown if each.asked or each.answer]
    left_out = _in_words(len(earlier) - len(shown), sum(each in shown for each in lacking), room.refused)
    text = render_prompt(
        "threads/earlier",
        turns=shown,
        answered=answered,
        brief_file=attached.get(BRIEF_FILE),
        answer_file=attached.get(ANSWER_FILE),
        left_out=left_out,
    )
    return ThreadContext(text, files, list(attached.values()), left_out, turns)


def filenames_of(request: Request) -> list[str]:
    """List the files that a request's steps can be given: its own, and those of earlier turns."""
    return [file.filename for file in (*request.files.all(), *thread_context(request).files)]


def _share_room(shown: list[_Shown], answered: _Shown | None, brief: str, answer: str, room: int) -> None:
    """Fit in the first brief and the latest answer, then the other asks and then their answers, newest first.

    An ask goes before an answer because it may still hold, as "keep it formal" does.
    """
    first, others = shown[0], shown[:0:-1]
    for_asks = min(room // 4, sum(estimate_tokens(each.turn.asked.start) + _HEADINGS for each in others))
    for_both = room - for_asks - 2 * _HEADINGS
    first.asked = abridged(brief, max(for_both // 3, for_both - estimate_tokens(answer)))
    if answered:
        answered.answer = abridged(answer, for_both - estimate_tokens(first.asked))
    longest = room // 6
    room -= (
        estimate_tokens(first.asked) + estimate_tokens(answered.answer if answered else "") + 2 * _HEADINGS
    )
    for each in others:
        asked = _start_of(each.turn.asked, longest)
        if (room := room - estimate_tokens(asked) - _HEADINGS) < 0:
            return
        each.asked = asked
    for each in (*others, first):
        size = estimate_tokens(each.turn.answer.start)
        if each is not answered and each.turn.answer.is_whole and size <= room:
            each.answer, room = each.turn.answer.start, room - size


def _start_of(text: Excerpt, tokens: int) -> str:
    start = text.start.encode()[: 4 * tokens].decode(errors="ignore")
    return start if _is_all(start, text) else f"{start} […]"


def _is_all(shown: str, text: Excerpt) -> bool:
    return len(shown) == text.length and shown.startswith(text.start)


class _FileRoom:
    """The room that a request's own files leave, for one file of each name."""

    def __init__(self, own: Sequence[StoredFile]) -> None:
        self._names = {file.filename for file in own}
        self._bytes = limits.FILE_BYTES_A_MESSAGE - sum(file.size for file in own)
        self.refused: list[str] = []

    def add(self, file: StoredFile) -> bool:
        return file.filename not in (*self._names, *self.refused) and self._take(file.filename, file.size)

    def add_text(self, name: str, text: str) -> File | None:
        while name in self._names:
            name = f"thread-{name}"
        content = text.encode()
        return File(name, content, "text/markdown") if self._take(name, len(content)) else None

    def _take(self, name: str, size: int) -> bool:
        if len(self._names) >= limits.FILES_A_MESSAGE or size > self._bytes:
            self.refused.append(name)
            return False
        self._names.add(name)
        self._bytes -= size
        return True


def _files_of(turns: Sequence[Turn]) -> list[StoredFile]:
    """List what people attached and what the approved answers came with, newest first."""
    given: dict[str, list[StoredFile]] = defaultdict(list)
    for file in RequestFile.objects.filter(request__in=[turn.work.id for turn in turns]):
        given[file.request_id].append(file)
    turn_ids = {task.id: turn.work.id for turn in turns for task in turn.tasks}
    # A piece began with copies of its request's files and of other outputs, which may be approved no longer.
    sent = Attachment.objects.filter(task__in=turn_ids, event__kind=Event.Kind.MESSAGE)
    sent = sent.exclude(event__by_kind=ActorKind.WORKER)
    alone = [turn.work.id for turn in turns if isinstance(turn.work, Task)]
    began_with = Attachment.objects.filter(task__in=alone, event__kind=Event.Kind.CREATED)
    for attachment in (*began_with, *sent):
        given[turn_ids[attachment.task_id]].append(attachment)
    made = files_of_outputs([output for turn in turns for output in turn.outputs])
    files: list[StoredFile] = []
    for turn in turns:
        files += [*given[turn.work.id], *_told_apart(file for each in turn.outputs for file in made[each.id])]
    return files[::-1]


def _told_apart(files: Iterable[Attachment]) -> Iterator[Attachment]:
    """Number the files of one answer that share a name, since none of them is a newer version of another."""
    seen: Counter[str] = Counter()
    for file in files:
        seen[name := file.filename] += 1
        if seen[name] > 1:
            file.filename = plain_name(f"{PurePath(name).stem} ({seen[name]}){PurePath(name).suffix}")
        yield file


def _in_words(missing: int, shortened: int, filenames: Sequence[str]) -> str:
    names = ", ".join(f"“{one_line(name, 30)}”" for name in filenames[:FILES_NAMED])
    more = f" and {len(filenames) - FILES_NAMED} more" if len(filenames) > FILES_NAMED else ""
    parts = [
        f"{missing} earlier turn{'s' * (missing > 1)}" if missing else "",
        f"part of {shortened} turn{'s' * (shortened > 1)}" if shortened else "",
        f"the file{'s' * (len(filenames) > 1)} {names}{more}" if filenames else "",
    ]
    return f"Left out for lack of room: {'; '.join(filter(None, parts))}." if any(parts) else ""
