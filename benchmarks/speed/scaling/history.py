"""The rows that a year of work leaves, each table in one statement over the table `fate`."""

from benchmarks.speed.scaling.bulk import as_json, at, insert
from foundation.accounts.models import AuditLine
from foundation.llm.models import ModelCall
from reviews.judge.models import Assessment
from reviews.models import Verdict
from supervision.plans.models import Piece, Step
from supervision.requests.models import Entry, Request
from supervision.routing.models import Decision, Guess, Sample
from tasks.models import Event, Output, Run, Task
from workspaces.memory.models import MemoryChange, MemoryItem, MemoryVersion
from workspaces.needs.models import Need

PERSON_ID = "Ada00000000"
PERSON = {"by_kind": "'person'", "by_id": f"'{PERSON_ID}'", "by_name": "'ada'"}
WORKER = {"by_kind": "'worker'", "by_id": "''", "by_name": "'Worker'"}
SUPERVISOR = {"by_kind": "'supervisor'", "by_id": "'supervisor'", "by_name": "'Supervisor'"}
TASK, REQUEST, STEP = "'T' || k", "'Q' || k", "'S' || k"
# A row for each version of an output. `later` is how long after the first it came.
VERSIONS = "fate JOIN (SELECT 1 AS v, 0 AS later UNION ALL SELECT 2, 90) AS version ON v <= versions"
RUN, OUTPUT = "substr('RU', v, 1) || k", "substr('OP', v, 1) || k"
KIND = "CASE WHEN v = 1 THEN verdict ELSE 'approve' END"
# Three tasks in ten came as a request, and a tenth of those were planned.
IS_REQUESTED, IS_PLANNED = "luck < 300", "luck < 30"
HAS_LESSON = "note <> '' AND reviewer = 'person' AND n % 20 = 0"
HAS_EXAMPLE = "verdict = 'approve' AND reviewer = 'person' AND n % 3 = 0"


def _either(condition: str, then: dict[str, str], otherwise: dict[str, str]) -> dict[str, str]:
    return {name: f"CASE WHEN {condition} THEN {then[name]} ELSE {otherwise[name]} END" for name in then}


REVIEWER = _either("reviewer = 'person'", PERSON, SUPERVISOR)


def write_history() -> None:
    for write in (_tasks, _transcripts, _reviews, _requests, _routing, _memory):
        write()


def _tasks() -> None:
    insert(
        Task, "fate", id=TASK, workspace="w", title="title", brief="brief", state="state", sort_order="made",
        created_at=at("made"), state_changed_at=at("moved"), last_seq="1 + 4 * versions",
        priority="CASE WHEN n % 50 = 7 THEN 1 ELSE 0 END",
        reference="CASE WHEN luck >= 800 THEN 'TICKET-' || n ELSE '' END",
        waiting_for="CASE WHEN state = 'waiting' THEN 'answer' ELSE '' END",
        is_unreviewed="state = 'approved' AND verdict = ''",
        output="CASE WHEN versions > 0 THEN substr('OP', versions, 1) || k END",
        **_either(IS_REQUESTED, SUPERVISOR, PERSON),
    )  # fmt: skip
    insert(
        Run, VERSIONS, id=RUN, task=TASK, workspace="w", slot="0", mission="mission", model_name="'model'",
        started_at=at("CASE WHEN v = 1 THEN began ELSE judged + 1 END"),
        ended_at=at("CASE WHEN v = 1 THEN began ELSE judged END + 30"), lease_until=at("began"),
    )  # fmt: skip
    insert(
        Output, VERSIONS, id=OUTPUT, task=TASK, run=RUN, version="v", text="answer", shape_kind="'text'",
        previous="CASE WHEN v = 2 THEN 'O' || k END", created_at=at("began + 30 + later"), **WORKER,
    )  # fmt: skip
    calls = {
        "model_name": "'model'", "input_tokens": "900 + luck", "output_tokens": "80 + n % 200",
        "is_estimated": "false", "cost": "0.002 + luck * 0.000001", "seconds": "2.5", "failed": "false",
    }  # fmt: skip
    purposes = "(SELECT 'work' AS purpose UNION ALL SELECT 'judging' UNION ALL SELECT 'learning') AS purposes"
    is_made = "CASE purpose WHEN 'judging' THEN reviewer <> 'person' WHEN 'learning' THEN note <> '' "
    is_made += "ELSE true END"
    insert(
        ModelCall, f"{VERSIONS} JOIN {purposes} ON {is_made} ORDER BY n", purpose="purpose", workspace_id="w",
        task_id=TASK, created_at=at("began + 29 + later"), **calls,
    )  # fmt: skip
    insert(
        ModelCall, "fate WHERE luck < 75", purpose="'routing'", request_id=REQUEST, created_at=at("made"),
        **calls,
    )  # fmt: skip
    insert(
        Need, "fate WHERE state IN ('in_review', 'failed', 'waiting') ORDER BY moved", workspace="w",
        subject_id=TASK, role="'reviewer'", created_at=at("moved"),
        kind="CASE state WHEN 'in_review' THEN 'review' WHEN 'failed' THEN 'failure' ELSE 'question' END",
    )  # fmt: skip


def _transcripts() -> None:
    """Made; then for each version the prompt, a question or some progress, the output and the verdict."""
    lines = " UNION ALL ".join(f"SELECT {seq} AS seq, {(seq + 2) // 4} AS v" for seq in range(1, 10))
    is_there = "seq <= 1 + 4 * versions AND (seq <> 5 OR verdict <> '') AND (seq % 4 <> 3 OR luck % 25 = 0)"
    prompt = """'{"messages": [{"role": "system", "content": [["mission", null]]}, """
    prompt += """{"role": "user", "content": [["brief", null]]}]}'"""
    facts = f"""CASE WHEN seq % 4 = 2
        THEN '{{"model": "model", "lessons": 0, "examples": 0, "run": "' || {RUN} || '"}}'
        WHEN seq IN (5, 9) THEN '{{"verdict": "approve", "cause": "worker", "version": ' || v || '}}'
        ELSE '{{}}' END"""
    insert(
        Event, f"fate JOIN ({lines}) AS lines ON {is_there} ORDER BY n", task=TASK, seq="seq",
        kind="CASE WHEN seq = 1 THEN 'created' WHEN seq % 4 = 2 THEN 'prompt' "
        "WHEN seq % 4 = 3 THEN 'question' WHEN seq % 4 = 0 THEN 'output' "
        "WHEN seq = 5 AND versions = 2 THEN 'revision' ELSE 'verdict' END",
        text=f"CASE WHEN seq % 4 = 2 THEN {prompt} WHEN seq % 4 = 3 THEN title "
        "WHEN seq = 5 THEN note ELSE '' END",
        output=f"CASE WHEN seq % 4 = 0 THEN {OUTPUT} END", data=as_json(facts), created_at=at("began + seq"),
        **_either("seq % 4 = 1", PERSON, WORKER),
    )  # fmt: skip


def _reviews() -> None:
    judged = f"{VERSIONS} WHERE verdict <> ''"
    verdict_id, when = "substr('VW', v, 1) || k", at("judged + later")
    insert(
        Verdict, judged, id=verdict_id, workspace="w", task=TASK, output=OUTPUT, kind=KIND, seq="1 + 4 * v",
        note="CASE WHEN v = 1 THEN note ELSE '' END", is_first="v = 1", worked_at=at("began + later"),
        own_words="CASE WHEN v = 1 THEN note ELSE '' END",
        edit_size="CASE WHEN verdict = 'edit' THEN luck / 2000.0 END", created_at=when, **REVIEWER,
    )  # fmt: skip
    insert(
        AuditLine, judged, action="'record_verdict'", subject_id=verdict_id, created_at=when,
        detail=as_json(f"""'{{"task": "T' || k || '", "kind": "' || {KIND} || '"}}'"""), **REVIEWER,
    )  # fmt: skip
    is_watched = "w IN (SELECT id FROM workspaces_workspace WHERE review_policy <> 'person')"
    insert(
        Assessment, f"{VERSIONS} WHERE {is_watched} ORDER BY n, v", workspace="w", output=OUTPUT,
        model_name="'model'", created_at=at("began + 33 + later"),
        outcome=f"CASE WHEN luck % 20 = 1 THEN 'unsure' "
        f"WHEN {KIND} = 'revise' THEN 'failed' ELSE 'passed' END",
    )  # fmt: skip


def _requests() -> None:
    requested, is_over = f"fate WHERE {IS_REQUESTED}", "state IN ('approved', 'rejected', 'cancelled')"
    insert(
        Request, requested, id=REQUEST, title="title", text="brief", created_at=at("made - 1"),
        state=f"CASE WHEN state = 'approved' THEN 'accepted' "
        f"WHEN {is_over} THEN 'cancelled' ELSE 'running' END",
        ended_at=f"CASE WHEN {is_over} THEN {at('moved')} END", **PERSON,
    )  # fmt: skip
    insert(Request.involved.through, requested, request=REQUEST, workspace="w")
    insert(Entry, requested, request=REQUEST, text="'made the request.'", created_at=at("made - 1"), **PERSON)
    insert(
        Step, requested, id=STEP, request=REQUEST, title="title", workspace="w", is_as_planned=IS_PLANNED,
        goal=f"CASE WHEN {IS_PLANNED} THEN brief ELSE '' END",
    )  # fmt: skip
    insert(
        Piece, requested, id="'C' || k", step=STEP, task=TASK, created_at=at("made"),
        is_brief_tried=f"{IS_PLANNED} AND versions > 0",
        brief_faults=as_json("""CASE WHEN luck = 25 THEN '["question"]' ELSE '[]' END"""),
    )  # fmt: skip


def _routing() -> None:
    requested, confidence = f"fate WHERE {IS_REQUESTED}", "0.6 + (n % 397) / 1000.0"
    insert(
        Decision, requested, id="'D' || k", request=REQUEST, step=STEP, workspace="w", task=TASK,
        decider=f"CASE WHEN {IS_PLANNED} THEN 'planner' WHEN luck < 75 THEN 'model' "
        "WHEN luck < 85 THEN 'person' ELSE 'embeddings' END",
        confidence=confidence, rationale="'It is like earlier work there.'", created_at=at("made"),
        outcome="CASE WHEN verdict <> '' THEN 'right' ELSE '' END", **SUPERVISOR,
    )  # fmt: skip
    insert(
        Guess, requested, decision="'D' || k", task=TASK, workspace_ids=as_json("""'["' || w || '"]'"""),
        made_with="CASE WHEN luck < 75 THEN 'chat:model' ELSE 'words' END", odds="2", confidence=confidence,
        was_right="CASE WHEN verdict <> '' THEN verdict <> 'reject' END",
    )  # fmt: skip
    insert(
        Sample, f"{requested} AND verdict <> ''", workspace="w", task=TASK, text="brief", source="'verdict'",
        created_at=at("judged"),
    )  # fmt: skip


def _memory() -> None:
    taught, item, when = f"fate WHERE {HAS_LESSON} OR {HAS_EXAMPLE}", "'M' || k", at("judged")
    insert(
        MemoryVersion, taught, id="n", item=item,
        text="CASE WHEN note = '' THEN brief ELSE note || ' ' || title END",
        output="CASE WHEN note = '' THEN answer ELSE '' END",
    )  # fmt: skip
    insert(
        MemoryItem, taught, id=item, workspace="w", source="'verdict'", source_task_id=TASK, current="n",
        kind="CASE WHEN note = '' THEN 'example' ELSE 'lesson' END", is_active="luck % 10 <> 3",
        created_at=when, **PERSON,
    )  # fmt: skip
    insert(MemoryChange, taught, id="n", item=item, action="'add'", version="n", created_at=when, **PERSON)
    insert(Verdict.changes.through, taught, verdict="'V' || k", memorychange="n")
    # Each run is given its workspace's oldest lesson.
    oldest = f"(SELECT w AS owner, MIN(n) AS lesson FROM fate WHERE {HAS_LESSON} GROUP BY w) AS oldest"
    insert(
        Run.recalled.through, f"{VERSIONS} JOIN {oldest} ON owner = w AND lesson < n", run=RUN,
        memoryversion="lesson",
    )  # fmt: skip
