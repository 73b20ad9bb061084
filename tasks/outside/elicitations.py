"""An outside agent asks a person to fill in a small form or to open a link, without giving up its run."""

import json
from urllib.parse import urlsplit

from foundation import limits
from foundation.accounts.actors import Actor, Role
from foundation.accounts.audit import audit
from foundation.errors import Refused, checked_text
from foundation.llm.formats import JsonFormat, parse_schema
from foundation.llm.types import InvalidAnswer, Json
from foundation.text import one_line
from tasks.lifecycle import append_event, changing, check_transcript_has_room
from tasks.models import Elicitation, Event, Run, Task
from tasks.outside.holding import working_on
from tasks.outside.pushes import push_message
from workspaces.ledgers import recount
from workspaces.models import Need, Recount
from workspaces.sessions import Agent

MAX_FIELDS = 30
MAX_WAITING = 10
URL_CHARACTERS = 2000
FIELD_TYPES = ("string", "number", "integer", "boolean", "array")


def elicit(task: Task, agent: Agent, message: str, *, schema: Json | None, url: str) -> Elicitation:
    """Asking the same again goes on waiting for the same answer, or fetches one that came between calls."""
    question = {"message": checked_text(message, "message", limits.MESSAGE), "schema": "", "url": ""}
    question |= {"url": _checked_url(url)} if schema is None else {"schema": _checked_schema(schema)}
    with working_on(task, agent) as run:
        if unheard := _take_unheard_answer(run, question):
            return unheard
        waiting = run.elicitations.filter(action="")
        if waiting.filter(**question).update(is_awaited=True):
            return waiting.filter(**question)[0]
        if waiting.count() >= MAX_WAITING:
            raise Refused(f"{MAX_WAITING} forms are waiting for this task already.")
        check_transcript_has_room(task)
        elicitation = run.elicitations.create(**question)
        append_event(task, Event.Kind.QUESTION, elicitation.message, by=agent.actor)
        recount(Recount.Subject.TASKS, task.created_at)
        task.workspace.needs.create(kind=Need.Kind.FORM, subject_id=elicitation.id, role=Role.REVIEWER)
        return elicitation


def stop_waiting(elicitation: Elicitation) -> None:
    with changing(elicitation.run.task):
        Elicitation.objects.filter(pk=elicitation.pk).update(is_awaited=False)
        elicitation.refresh_from_db()


def answer_elicitation(
    elicitation: Elicitation, action: Elicitation.Action, content: Json, *, by: Actor
) -> None:
    task = elicitation.run.task
    by.require(Role.REVIEWER, task.workspace_id)
    with changing(task):
        elicitation.refresh_from_db()
        if elicitation.action:
            raise Refused("This has already been answered, or the agent has moved on.")
        elicitation.action = action
        if action == Elicitation.Action.ACCEPT and elicitation.schema:
            elicitation.content = _checked_content(elicitation.schema, content)
        elicitation.save()
        Need.objects.filter(subject_id=elicitation.id).delete()
        event = append_event(task, Event.Kind.MESSAGE, _in_words(elicitation), by=by, form=elicitation.id)
        if not elicitation.is_awaited:
            push_message(event)
        audit(by, "answer_elicitation", elicitation.id)


def answer_of(elicitation: Elicitation) -> Json:
    content = {} if elicitation.content is None else {"content": elicitation.content}
    return {"action": elicitation.action or Elicitation.Action.CANCEL.value, **content}


def _in_words(elicitation: Elicitation) -> str:
    """It names the question, since several can be open at once."""
    verb = "Answered" if elicitation.action == Elicitation.Action.ACCEPT else "Declined"
    values = (elicitation.content or {}).items()
    lines = "".join(f"\n- {name}: {json.dumps(value, ensure_ascii=False)}" for name, value in values)
    return f"{verb} “{one_line(elicitation.message, 200)}”{lines}"


def _take_unheard_answer(run: Run, question: dict[str, str]) -> Elicitation | None:
    """Only one that no stream has carried: an agent that has heard it is asking anew."""
    for late in run.elicitations.filter(is_awaited=False, **question).exclude(action=""):
        event = run.task.events.filter(kind=Event.Kind.MESSAGE, data__form=late.id).first()
        if event and run.pushes.filter(data__seq=event.seq, is_sent=False).delete()[0]:
            return late
    return None


def _checked_url(url: str) -> str:
    url = checked_text(url, "url", URL_CHARACTERS)
    try:
        parts = urlsplit(url)
    except ValueError:
        raise Refused("The url is not valid.") from None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise Refused("The url must start with http:// or https://")
    return url


def _checked_schema(schema: Json) -> str:
    text = checked_text(json.dumps(schema), "schema", limits.SCHEMA)
    try:
        fields = parse_schema(text).get("properties", {})
    except ValueError as error:
        raise Refused(str(error)) from None
    is_flat = all(
        isinstance(field, dict) and field.get("type", "string") in FIELD_TYPES for field in fields.values()
    )
    if not is_flat or len(fields) > MAX_FIELDS:
        raise Refused(
            f"requestedSchema can have {MAX_FIELDS} properties, each of type {', '.join(FIELD_TYPES)}."
        )
    return text


def _checked_content(schema: str, content: Json) -> Json:
    text = checked_text(json.dumps(content, ensure_ascii=False), "answer", limits.MESSAGE)
    try:
        JsonFormat(parse_schema(schema)).read(text)
    except InvalidAnswer as error:
        raise Refused(str(error)) from None
    return content
