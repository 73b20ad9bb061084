"""The files of an output: the latest of each that its worker sent for it. An empty one is withdrawn."""

from collections.abc import Sequence

from django.db.models import F

from foundation.accounts.actors import ActorKind
from tasks.file_texts import given
from tasks.models import Attachment, Event, Output


def files_of_outputs(outputs: Sequence[Output]) -> dict[str, list[Attachment]]:
    """By the output's id. A reviewer's edit keeps the files of the version that it was made from."""
    if not (task_ids := {output.task_id for output in outputs}):
        return {}
    by_workers = Attachment.objects.filter(task__in=task_ids, event__by_kind=ActorKind.WORKER)
    sent = list(by_workers.exclude(event__kind=Event.Kind.CREATED).annotate(seq=F("event__seq")))
    if not sent:
        return {output.id: [] for output in outputs}
    handed_in = Event.objects.filter(task__in=task_ids, kind=Event.Kind.OUTPUT, output__run__isnull=False)
    places = dict(handed_in.order_by("-seq").values_list("output_id", "seq"))
    # A revision starts with no files, and its event names those that it left behind.
    fresh_starts = Event.objects.filter(task__in=task_ids, kind=Event.Kind.REVISION, data__has_key="files")
    starts = list(fresh_starts.values_list("task_id", "seq"))

    def files(output: Output) -> list[Attachment]:
        place = places.get(written_by_worker(output).id, 0)
        start = max((seq for task, seq in starts if task == output.task_id and seq < place), default=0)
        latest = {
            file.filename: file
            for file in sent
            if file.task_id == output.task_id and start < file.seq <= place
        }
        return [file for file in latest.values() if file.size]

    return {output.id: files(output) for output in outputs}


def files_of_output(output: Output) -> list[Attachment]:
    return files_of_outputs([output])[output.id]


def without_dropped(files: Sequence[Attachment], output: Output | None) -> list[Attachment]:
    """A task's files, apart from those of earlier versions that this one no longer has."""
    if not (files and output and output.version > 1):
        return list(files)
    inputs, kept = given(list(files)), {file.filename for file in files_of_output(output)}
    return [file for file in files if file in inputs or file.filename in kept]


def written_by_worker(output: Output) -> Output:
    """The version itself, or the one that a reviewer made it from."""
    while output.run_id is None and output.previous:
        output = output.previous
    return output
