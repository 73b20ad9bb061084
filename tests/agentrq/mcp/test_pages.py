"""A model gets results in pages that its client will not cut, and a program gets them whole."""

import asyncio
import base64
import json
import random
import re
import threading

import pytest
from mcp import Client
from mcp.types import Implementation

from agentrq.mcp import server as tiers
from foundation import limits
from tasks.external.models import Elicitation
from tasks.jobs import index_reference
from tests.agentrq.mcp.agents import Failed, Wire
from tests.foundation.files.samples import over_mcp, pdf
from tests.integrations.automations import helpers
from tests.reviews.replay.replays import run_out
from tests.services import eventually
from tests.supervision.requests.requester import plan, settle, step
from tests.team import in_background, learn

ENDING = re.compile(r"\n\n\[((?:Characters |There is more)[^\n]*)\]\Z")
NEXT_CALL = re.compile(r"call (\w+) with the same arguments and (\{.*\})")
WORDS = 'harbour ledger "quoted" the of invoice 2026-03-14 naïve C:\\temp 账单 配送延迟 🙂 and\nwith'.split(
    " "
)
PNG = b"\x89PNG\r\n\x1a\n" + bytes(50_000)


@pytest.fixture
def claude(outside, connect, url_for):
    return connect(url_for(outside, "Claude"), client_name="claude-code")


@pytest.fixture
def codex(connect, url_for):
    return connect(url_for(name="Codex"), client_name="codex-mcp-client")


def prose(length, seed=""):
    """No stretch of it comes twice, so a gap or an overlap between pages would show."""
    return f"{seed} {' '.join(random.Random(seed).choices(WORDS, k=length // 4))}"[: length - 1].strip() + "."


def tokens_in(text):
    """As Codex counts, but with a token for each byte outside ASCII, which no tokenizer exceeds."""
    sent = json.dumps(text, ensure_ascii=False).encode()
    wide = sum(byte > 127 for byte in sent)
    return wide + (len(sent) - wide) / 4


def page_of(wire, tool, /, **arguments):
    """Its text without its ending, and the call that the ending asks for."""
    result = wire.result(tool, **arguments)
    (block,) = result["content"]
    if result.get("isError"):
        raise Failed(block["text"])
    assert "structuredContent" not in result
    assert tokens_in(block["text"]) < 8000, tool
    assert len(block["text"].encode()) < (11_950 if wire.client_name.startswith("codex") else 50_000), tool
    ending = ENDING.search(block["text"])
    follow = ending and NEXT_CALL.search(ending[1])
    return ENDING.sub("", block["text"]), follow and (follow[1], arguments | json.loads(follow[2]))


def pages_of(wire, tool, /, most=1000, **arguments):
    pages, call = [], (tool, arguments)
    while call and len(pages) < most:
        text, call = page_of(wire, call[0], **call[1])
        pages.append(text)
    return pages


def results_of(wire, tool, /, **arguments):
    """Each JSON result in the joined pages, with its pointers followed."""
    text, results = "".join(pages_of(wire, tool, **arguments)), []
    while text:
        result, end = json.JSONDecoder().raw_decode(text)
        results.append(with_repeats(result, result))
        text = text[end:]
    return results


def with_repeats(value, root):
    if isinstance(value, dict):
        return {key: with_repeats(each, root) for key, each in value.items()}
    if isinstance(value, list):
        return [with_repeats(each, root) for each in value]
    if isinstance(value, str) and (pointer := re.fullmatch(r"\[same as (.+)\]", value)):
        for key in re.findall(r"\w+", pointer[1]):
            root = root[int(key) if isinstance(root, list) else key]
        return root
    return value


def add_task(boss, workspace, body, **more):
    made = boss.data(
        "createTask", workspaceId=workspace.id, title="Long", body=body, assignee="agent", **more
    )
    return made["task"]


@pytest.fixture
def full(admin, outside, boss, worker, model):
    """An installation in which each kind of text is as long as it may be. Gives a value for each argument."""
    mission, brief = prose(limits.MISSION, "mission"), prose(limits.BRIEF, "brief")
    boss.data("updateWorkspace", id=outside.id, description=mission)
    file = over_mcp("notes.txt", prose(100_000, "file"))
    (reference,) = boss.data("addReferenceFiles", workspaceId=outside.id, files=[file])["files"]
    index_reference()
    for number in range(8):
        taught = boss.data(
            "teachWorkspace", workspaceId=outside.id, text=prose(limits.NOTE, f"rule {number}")
        )
    for verdict in ("approve", None):
        task = add_task(
            boss,
            outside,
            brief,
            criteria=prose(limits.CRITERIA, "criteria"),
            metadata={"note": prose(limits.METADATA // 4, "metadata")},
            attachments=[file],
        )
        worker.start_next()
        worker.text("reply", chatId=task["id"], text=prose(limits.MESSAGE, "reply"))
        worker.text("submitOutput", taskId=task["id"], text=prose(limits.OUTPUT, f"output {verdict}"))
        if verdict:
            admin.judge(outside.tasks.get(), verdict, note=prose(limits.NOTE, "note"))
    learn()
    other = admin.create_workspace("Writing", prose(limits.MISSION, "other mission"))
    model.script(plan(*(step(n, f"Part {n}", goal=prose(2000, f"goal {n}")) for n in range(1, 9))))
    request = boss.data("submitRequest", text=brief, planning="always")["request"]
    settle()
    schedule = boss.data("createSchedule", text=brief, cronSchedule="0 9 * * *", workspaceId=other.id)
    helpers.trigger(admin, "found", publishers=[outside])
    boss.data("fireTrigger", trigger="found", payload=prose(limits.BRIEF, "payload"))
    proposal = boss.data("draftProposal", kind="merge", workspaceId=outside.id, otherId=other.id)["proposal"]
    model.default = prose(limits.OUTPUT // 4, "replayed")
    variants = {
        "variants": {"withoutMemory": True},
        "standInModelId": boss.data("listModels")["models"][0]["id"],
    }
    replay = boss.data("startReplay", workspaceId=outside.id, judged=False, **variants)["replay"]
    run_out()
    given = {
        "workspaceId": outside.id,
        "taskId": task["id"],
        "attachmentId": task["attachments"][0]["id"],
        "referenceId": reference["id"],
        "lessonId": taught["lesson"]["id"],
        "scheduleId": schedule["schedule"]["id"],
        "replayId": replay["id"],
        "trigger": "found",
        "query": "harbour ledger invoice",
        "text": prose(limits.MESSAGE, "text"),
        "id": outside.id,
    }
    particular = {
        "getRequest": {"id": request["id"]},
        "getProposal": {"id": proposal["id"]},
        "getTranscript": {"includePrompts": True},
        "getMemory": {"includeExamples": True},
        "getReplay": {"taskId": outside.tasks.get(state="approved").id},
        "previewErasure": {"taskId": task["id"]},
        "previewMemoryImport": {"text": boss.data("exportMemory", workspaceId=outside.id)["text"]},
        "estimateReplay": variants,
    }

    def arguments_for(tool):
        schema = tool["inputSchema"]
        required = {name: given.get(name) for name in schema.get("required", ())}
        most = {"limit": 200} if "limit" in schema["properties"] else {}
        return required | most | particular.get(tool["name"], {})

    arguments_for.task_id = task["id"]
    return arguments_for


@pytest.mark.slow
def test_every_reading_tool_of_both_tiers_fits_in_pages_on_a_full_installation(full, claude, codex):
    counts = {}
    codex.url += "&tools=all"
    for tier, wire in (("worker", claude), ("supervisor", codex)):
        for tool in wire.request("tools/list")["result"]["tools"]:
            assert "outputSchema" not in tool
            if tool["annotations"]["readOnlyHint"]:
                assert "page" in tool["inputSchema"]["properties"]
                counts[tier, tool["name"]] = len(pages_of(wire, tool["name"], most=6, **full(tool)))
    counts["worker", "getTask"] = len(
        pages_of(claude, "getTask", taskId=full.task_id, includeConversation=True)
    )

    assert {name for (_, name), count in counts.items() if count > 1} >= {
        *("getTask", "getWorkspace", "downloadAttachment", "downloadReference", "getAttachment"),
        *(
            "listAllTasks",
            "getTranscript",
            "getMemory",
            "exportMemory",
            "getRequest",
            "getSchedule",
            "getReplay",
        ),
    }


def test_a_long_brief_comes_once_and_whole_though_the_task_starts_between_pages(admin, outside, boss, claude):
    brief = prose(limits.BRIEF)
    admin.teach(outside, "Sign with a lighthouse.")
    task = add_task(boss, outside, brief)

    first, (tool, arguments) = page_of(claude, "getNextTask")
    claude.text("updateTaskStatus", taskId=task["id"], status="ongoing")
    text = "".join([first, *pages_of(claude, tool, **arguments)])

    opening = f"Next assigned task:\nID: {task['id']}\nTitle: Long\nStatus: notstarted\nDetails: "
    assert text.startswith(f"{opening}{brief}\n\nYour mission:")
    assert (text.count(brief[:200]), text.count("Sign with a lighthouse.")) == (1, 1)


@pytest.mark.parametrize(("name", "most"), [("claude-code", 11), ("codex-mcp-client", 19)])
def test_english_takes_few_pages(outside, boss, connect, url_for, name, most):
    add_task(boss, outside, "The harbour office keeps a ledger of every boat. " * 4000)
    assert len(pages_of(connect(url_for(outside), client_name=name), "getTask")) <= most


def test_a_conversation_does_not_repeat_what_the_briefing_holds(outside, boss, claude):
    task, said = add_task(boss, outside, "Write."), prose(500, "said")
    boss.data("replyToTask", taskId=task["id"], text=said)

    text, conversation = claude.text("getTask", includeConversation=True).split("\n\nConversation:\n")

    assert said in text
    assert json.loads(conversation)["messages"][0]["text"] == f"{said[:30]}… [whole above]"


def test_the_pages_of_a_task_hold_what_a_program_gets_with_each_text_once(outside, boss, worker, codex):
    task, output = add_task(boss, outside, prose(60_000)), "Unique opening. " + prose(60_000, "output")
    worker.text("submitOutput", taskId=worker.start_next(), text=output)

    assert results_of(codex, "getTask", taskId=task["id"]) == [boss.data("getTask", taskId=task["id"])]
    assert "".join(pages_of(codex, "getTask", taskId=task["id"])).count("Unique opening.") == 1


def test_a_list_of_large_and_small_items_leads_through_each_once(outside, boss, codex):
    for number, length in enumerate([300] * 12 + [50_000, 300, 9000, 9000, 50_000] + [300] * 12):
        add_task(boss, outside, prose(length, str(number)))

    results = results_of(codex, "listAllTasks", limit=50)

    assert [task for each in results for task in each["tasks"]] == boss.data("listAllTasks", limit=50)[
        "tasks"
    ]
    assert len(results) < 15


def test_a_page_of_a_result_that_has_changed_is_refused(outside, boss, codex):
    boss.data("updateWorkspace", id=outside.id, description=prose(limits.MISSION, "old"))
    _, (tool, arguments) = page_of(codex, "getWorkspace", id=outside.id)
    boss.data("updateWorkspace", id=outside.id, description=prose(limits.MISSION, "new"))

    with pytest.raises(Failed, match="has changed since the previous page"):
        codex.text(tool, **arguments)


def test_a_wrong_page_is_explained_and_reserves_nothing(admin, outside, claude):
    task = admin.add_task(outside)
    for page in (2, "next", ["1"]):
        with pytest.raises(Failed, match="page takes the value at the end of the previous page"):
            claude.text("getTask", taskId=task.id, page=page)
    with pytest.raises(Failed, match="Pass taskId with page"):
        claude.text("getTask", page="10-00000000")
    with pytest.raises(Failed, match="no argument “page”"):
        claude.text("reply", chatId=task.id, text="Hello.", page="10-00000000")
    assert not task.runs.exists()


def test_a_change_is_made_once_and_its_long_result_is_abridged(outside, codex):
    text, follow = page_of(
        codex, "createTask", workspaceId=outside.id, title="Long", body=prose(limits.BRIEF)
    )

    result, ending = text.split("\n\n[")
    task = json.loads(result)["task"]
    assert (task["id"], task["state"], follow) == (outside.tasks.get().id, "waiting", None)
    assert task["body"].endswith(" more characters]")
    assert ending == "Done; do not call again. This result is abridged. getTask gives it whole.]"


def attached(boss, workspace, name, content):
    task = add_task(boss, workspace, "Read it.", attachments=[over_mcp(name, content)])
    return {"taskId": task["id"], "attachmentId": task["attachments"][0]["id"]}


def test_a_model_reads_a_text_file_as_text_and_a_program_as_base64(outside, boss, worker, claude):
    text = "账单和配送延迟的记录" * 3000
    ids = attached(boss, outside, "notes.txt", text)

    heading, _, read = "".join(pages_of(claude, "downloadAttachment", **ids)).partition("\n\n")

    assert (heading, read) == ("notes.txt (text/plain, 90,000 bytes), as text.", text)
    assert base64.b64decode(worker.text("downloadAttachment", **ids)).decode() == text
    assert worker.text("downloadAttachment", **ids, encoding="text") == text


def test_each_page_of_a_binary_file_is_base64_by_itself(outside, boss, claude):
    content = random.Random(1).randbytes(40_000)
    ids = attached(boss, outside, "data.bin", content)

    pages = [page.rpartition("\n\n")[2] for page in pages_of(claude, "downloadAttachment", **ids)]

    assert b"".join(base64.b64decode(page, validate=True) for page in pages) == content
    assert max(map(len, pages)) < 8000
    with pytest.raises(Failed, match=r'holds binary data.*\. Ask for the encoding "base64"'):
        claude.text("downloadAttachment", **ids, encoding="text")


def test_a_model_gets_a_documents_text_and_sees_an_image(outside, boss, claude):
    document, image = (
        attached(boss, outside, "a.pdf", pdf("Tea costs 3.")),
        attached(boss, outside, "a.png", PNG),
    )

    assert "Tea costs 3." in claude.text("downloadAttachment", **document)
    assert "in base64.\n\nJVBERi" in claude.text("downloadAttachment", **document, encoding="base64")
    assert claude.result("downloadAttachment", **image)["content"] == [
        {"type": "image", "mimeType": "image/png", "data": base64.b64encode(PNG).decode()}
    ]


@pytest.mark.parametrize(
    ("name", "query", "is_paged"),
    [
        ("claude-code", "", True),
        ("codex-mcp-client", "", True),
        ("claude-code", "&pages=off", False),
        ("my-agent", "&pages=on", True),
        ("my-claude-code-script", "", False),
        ("codex-gateway", "", False),
        ("agentrq work", "", False),
    ],
)
def test_the_address_or_the_clients_name_says_who_gets_pages(
    outside, boss, connect, url_for, name, query, is_paged
):
    brief = add_task(boss, outside, prose(limits.BRIEF))["body"]

    result = connect(url_for(outside) + query, client_name=name).result("getTask")

    if is_paged:
        assert "There is more" in result["content"][0]["text"]
    else:
        task = result["structuredContent"]["task"]
        assert task["body"] == brief
        assert brief in task["prompt"]


def test_a_misspelt_choice_of_pages_is_refused(url_for):
    response = Wire(url_for() + "&pages=yes", handshake=False).notify("ping")
    assert (response.status_code, "pages must be on or off" in response.text) == (400, True)


def test_a_client_without_a_session_is_known_by_the_name_in_its_request(outside, boss, url_for):
    task, url = add_task(boss, outside, prose(limits.BRIEF)), url_for()

    async def read():
        async with Client(url, client_info=Implementation(name="claude-code", version="1")) as client:
            return client.protocol_version, await client.call_tool("getTask", {"taskId": task["id"]})

    version, result = asyncio.run(read())
    assert (version, result.structured_content) == ("2026-07-28", None)
    assert "There is more" in result.content[0].text


def test_a_models_wait_ends_before_its_client_gives_up(admin, outside, claude, monkeypatch):
    monkeypatch.setattr(tiers, "MODEL_WAIT_SECONDS", 0.1)
    assert claude.text("getTask", waitSeconds=600) == "no pending tasks exist"

    task = admin.add_task(outside)
    claude.text("updateTaskStatus", taskId=task.id, status="ongoing")
    assert claude.data("elicit", taskId=task.id, message="Which?", waitSeconds=600) == {"action": "cancel"}


@pytest.mark.postgres
def test_a_long_answer_to_a_form_says_where_the_rest_is(admin, outside, boss, claude):
    task, answer = admin.add_task(outside), "账单" * 9000
    claude.text("updateTaskStatus", taskId=task.id, status="ongoing")
    form = {
        "message": "Why?",
        "requestedSchema": {"type": "object", "properties": {"why": {"type": "string"}}},
    }
    asking = in_background(lambda: page_of(claude, "elicit", taskId=task.id, **form))

    boss.data(
        "answerForm",
        formId=eventually(Elicitation.objects.first).id,
        action="accept",
        content={"why": answer},
    )

    assert asking.result(60)[0].endswith("getTask with includeConversation gives it whole.]")
    assert answer in "".join(pages_of(claude, "getTask", taskId=task.id, includeConversation=True))


def test_a_slow_call_says_so_in_time_and_can_be_made_again(outside, boss, claude, monkeypatch):
    ids, may_end = attached(boss, outside, "a.txt", "Tea costs 3."), threading.Event()
    with monkeypatch.context() as slow:
        slow.setattr(tiers, "MODEL_CALL_SECONDS", 0.1)
        slow.setattr("agentrq.mcp.paging.PagedCall.run", lambda call: may_end.wait(60))
        with pytest.raises(Failed, match=r"taking longer than your client waits.*Call again in a minute"):
            claude.text("downloadAttachment", **ids)
    may_end.set()
    assert claude.text("downloadAttachment", **ids).endswith("Tea costs 3.")


@pytest.mark.standalone
def test_agentrq_work_gets_the_longest_brief_and_the_largest_file_whole(product, tmp_path):
    workspace, brief = product.create_workspace("Whole"), prose(limits.BRIEF)
    content = random.Random(1).randbytes(limits.FILE_BYTES_A_MESSAGE)
    task_id = workspace.add_task(brief, attachments=[over_mcp("data.bin", content)])
    script = 'cat > prompt.txt; cp "$AGENTRQ_ATTACHMENTS_DIR/data.bin" .; echo Copied.'

    work = product.installation.spawn(
        "work", workspace.url, "--folder", str(tmp_path), "--", "sh", "-c", script
    )
    workspace.wait_for(task_id, "in_review")
    work.interrupt()

    assert brief in (tmp_path / "prompt.txt").read_text()
    assert (tmp_path / "data.bin").read_bytes() == content
