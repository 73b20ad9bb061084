"""What a webhook says of a task or a request. Receivers rely on these keys."""

from foundation.accounts.actors import SYSTEM
from foundation.llm.types import Json
from integrations.models import Webhook
from reviews.models import Verdict
from supervision.models import Request
from supervision.redirects import moved_to
from supervision.requests.answers import Answer
from supervision.requests.links import request_ids_of
from tasks.models import Attachment, Output, Task
from tasks.output_files import files_of_output


def task_payload(task: Task, webhook: Webhook) -> Json:
    output, successor = task.output, moved_to(task, SYSTEM)
    return _common(task, webhook) | {
        "workspaceId": task.workspace_id,
        "workspaceName": task.workspace.name,
        "requestId": request_ids_of([task.id], SYSTEM).get(task.id),
        "output": output and _output(output),
        "verdict": _verdict(task),
        "isUnreviewed": task.is_unreviewed,
        "movedToId": successor and successor.id,
    }


def request_payload(request: Request, answer: Answer | None, webhook: Webhook) -> Json:
    parts = answer.parts if answer else []
    return _common(request, webhook) | {
        "answer": answer and _answer(answer),
        "taskIds": [part.piece.task_id for part in parts],
    }


def _common(work: Task | Request, webhook: Webhook) -> Json:
    return {
        "id": work.id,
        "url": webhook.link(work.get_absolute_url()),
        "title": work.title,
        "state": work.state,
        "stateNote": work.state_note,
        "reference": work.reference,
        "sourceUrl": work.source_url,
        "metadata": work.metadata,
    }


def _answer(answer: Answer) -> Json:
    files = [_file(file) | {"taskId": file.task_id} for part in answer.parts for file in part.files]
    return {"version": answer.version, "text": answer.text, "missing": answer.missing, "files": files}


def _output(output: Output) -> Json:
    files = list(map(_file, files_of_output(output)))
    return {"id": output.id, "version": output.version, "text": output.text, "files": files}


def _file(file: Attachment) -> Json:
    return {"id": file.id, "filename": file.filename, "mimeType": file.mime_type, "size": file.size}


def _verdict(task: Task) -> Json | None:
    verdict = Verdict.objects.standing().filter(task=task).order_by("-seq").first()
    if not (verdict and verdict.has_decided(task)):
        return None
    return {"kind": verdict.kind, "note": verdict.note, "by": verdict.by_name, "byKind": verdict.by_kind}
