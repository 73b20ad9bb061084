import base64
import re

import pytest

from foundation import limits
from foundation.llm.models import ChatModel, ModelCall
from reviews.judge.assessment import assess
from tasks.files.models import FileText
from tasks.models import Task
from tests.foundation.files.samples import BINARY, LOCKED_OFFICE, PNG, bomb, pdf, upload, word, workbook
from tests.model_server import Error, Reply
from tests.team import prompt_of, text_of, work

DIFF = "--- a/pay.py\n+++ b/pay.py\n-total = 0.0\n+total = Decimal(0)\n"
LOG = "".join(f"line {number} of the log\n" for number in range(3000))


def stored_prompt(task):
    return task.events.filter(kind="prompt").last()


def shown_prompt(admin, task):
    return admin.get(f"/tasks/{task.id}/prompts/{stored_prompt(task).seq}/?format=json").json()


def read_on(request):
    """A model that does as the last turn tells it."""
    told = re.search(r'read_file with name "(.+)" and start (\d+)', request["messages"][-1]["content"])
    return Reply(tool_calls=[("read_file", {"name": told[1], "start": int(told[2])})]) if told else "Done."


def has_images(request):
    return any(isinstance(message["content"], list) for message in request["messages"])


@pytest.mark.parametrize(
    ("path", "field", "name", "make", "cause"),
    [
        ("/tasks/new/", "brief", "a.pdf", lambda: pdf("Terms", password="secret"), "encrypted"),
        ("/requests/new/", "text", "a.docx", lambda: LOCKED_OFFICE, "encrypted"),
        ("/tasks/{}/", "message", "a.xlsx", lambda: bomb(workbook(S=[])), "zip bomb"),
        ("/tasks/new/", "brief", "a.csv", lambda: bytes(limits.FILE_BYTES_A_MESSAGE + 1), "too large"),
    ],
)
def test_a_bad_file_is_refused_and_what_was_typed_stays(admin, workspace, path, field, name, make, cause):
    task = admin.add_task(workspace)
    fields = {field: "My words.", "workspace": workspace.id, "attachments": upload(name, make())}

    response = admin.post(path.format(task.id), **fields)

    assert response.status_code == 422
    assert re.search(f"“{name}” [^“]*{cause}", text_of(response))
    assert "My words." in text_of(response)
    assert (Task.objects.count(), task.events.count()) == (1, 1)


def test_short_files_are_in_the_prompt_which_refers_to_them(admin, workspace, model):
    files = [
        upload("pay.diff", DIFF),
        upload("terms.docx", word("Due in sixty days.")),
        upload("a.bin", BINARY),
    ]
    task = admin.finished_task(workspace, attachments=files)

    [request] = model.requests
    assert f'<file name="pay.diff">\n{DIFF}' in prompt_of(request)
    assert "Due in sixty days." in prompt_of(request)
    assert '"a.bin" is attached, but you cannot read it' in prompt_of(request)
    assert not re.search("Decimal|sixty", stored_prompt(task).text)
    assert shown_prompt(admin, task) == request


def test_a_long_file_is_read_in_parts_that_miss_nothing(admin, workspace, model):
    model.default = read_on
    task = admin.finished_task(workspace, attachments=upload("a.log", LOG))

    parts = re.findall(r"<file.*?>\n(.*?)\n</file>", prompt_of(model.requests[-1]), re.DOTALL)
    assert len(parts) > 3
    assert "".join(parts) == LOG
    assert task.state == "in_review"
    assert "of the log" not in stored_prompt(task).text
    assert shown_prompt(admin, task) == model.requests[-1]


def test_a_wrong_name_is_answered_with_the_right_ones(admin, workspace, model):
    model.script(Reply(tool_calls=[("read_file", {"name": "b.log"}), ("read_file", {"name": "/A.LOG"})]))
    admin.finished_task(workspace, attachments=upload("a.log", "Started."))

    wrong, near = (message["content"] for message in model.requests[1]["messages"][-2:])
    assert "The files are: “a.log”" in wrong
    assert "Started." in near


def test_a_model_without_tools_gets_as_much_as_fits(admin, workspace, model):
    ChatModel.objects.update(quirks=["no_tools"])
    admin.finished_task(workspace, attachments=[upload("a.log", LOG), upload("pay.diff", DIFF)])

    prompt = prompt_of(model.requests[0])
    assert DIFF in prompt
    assert "line 2000 of" in prompt
    assert "line 2999 of" not in prompt
    assert "You cannot read more of it" in prompt


def test_a_small_context_gets_less_of_the_files(admin, workspace, model):
    model.script(Error(400, "This model's maximum context length is 8192 tokens."))
    task = admin.finished_task(workspace, attachments=upload("a.log", LOG[:30_000]))

    assert ["line 1000 of" in prompt_of(request) for request in model.requests] == [True, False]
    assert "call read_file" in prompt_of(model.requests[1])
    assert task.state == "in_review"


def test_a_later_file_comes_with_its_message(admin, workspace, model):
    model.script(Reply(tool_calls=[("ask_question", {"question": "Is there a newer one?"})]))
    task = admin.finished_task(workspace, attachments=upload("pay.diff", "The old diff."))
    assert b'type="file"' in admin.get(task.get_absolute_url()).content

    admin.submit(task.get_absolute_url(), attachments=upload("pay.diff", DIFF))
    work()

    first, _, last = (message["content"] for message in model.requests[1]["messages"][1:])
    assert "The old diff." in first
    assert f'<file name="pay.diff (2)">\n{DIFF}' in last


def test_the_ask_box_takes_files_for_a_chosen_workspace(admin, workspace):
    admin.submit("/requests/new/", text="Review.", workspace_id=workspace.id, attachments=upload("a", DIFF))
    assert workspace.tasks.get().attachments.get().content == DIFF.encode()


def test_an_image_is_sent_but_not_recorded_or_counted_as_text(admin, workspace, model):
    large = PNG + bytes(300_000)
    admin.submit(f"/workspaces/{workspace.id}/budget/", token_limit=50_000)

    model.script(Reply("A dot.", usage=None))

    task = admin.finished_task(workspace, attachments=upload("dot.png", large))

    image = model.requests[0]["messages"][1]["content"][1]["image_url"]["url"]
    assert image == f"data:image/png;base64,{base64.b64encode(large).decode()}"
    assert "max_tokens" in model.requests[0]
    assert 1_000 < ModelCall.objects.get(task_id=task.id).input_tokens < 3_000
    assert len(stored_prompt(task).text) < 10_000
    assert shown_prompt(admin, task)["messages"][1]["images"] == [f"image/png, {len(large):,} bytes"]


@pytest.mark.parametrize(
    ("refusal", "is_lasting"),
    [
        (Error(400, "Invalid content type. image_url is only supported by certain models."), True),
        (Error(500, "image input is not supported - hint: you may need to provide the mmproj"), True),
        (Error(404, "No endpoints found that support image input"), True),
        (Error(400, "messages[1].content must be a string"), True),
        (Error(400, "You uploaded an unsupported image. Please make sure your image is valid."), False),
        (Error(400, "Bad request."), False),
    ],
)
def test_a_model_that_refuses_images_is_asked_without(admin, workspace, model, refusal, is_lasting):
    model.default = lambda request: refusal if has_images(request) else "I cannot see it."
    task = admin.finished_task(workspace, attachments=upload("dot.png", PNG))

    assert task.state == "in_review"
    assert "You cannot see the attached image (dot.png)" in prompt_of(model.requests[1])
    assert ChatModel.objects.get().quirks == (["no_images"] if is_lasting else [])


def test_an_example_shows_the_start_of_its_files_until_the_task_is_erased(admin, workspace, model):
    task = admin.finished_task(workspace, "Review this.", attachments=upload("pay.diff", DIFF))
    admin.judge(task, "approve")
    assert (
        workspace.memory.examples().get().current.text
        == f"Review this.\n\nAttached: pay.diff\n{DIFF}".strip()
    )

    admin.submit(f"/tasks/{task.id}/erase/", confirm="on", tasks=task.id)

    assert not FileText.objects.exists()
    assert "Decimal" not in workspace.memory.get().current.text


def test_files_help_to_choose_the_lessons(admin, model):
    workspace = admin.create_workspace(recall_tokens=200)
    admin.teach(workspace, "Keep money in a Decimal total.")
    for number in range(8):
        admin.teach(workspace, f"Rule {number}: " + f"greet{number} warmly and sign the letter " * 5)
    admin.finished_task(workspace, "Review this letter.", attachments=upload("pay.diff", DIFF))

    assert "Keep money in a Decimal" in prompt_of(model.requests[-1])


def test_the_judge_reads_the_short_files(admin, workspace, model):
    task = admin.finished_task(workspace, attachments=[upload("pay.diff", DIFF), upload("a.log", LOG)])
    assess(task, task.output, ChatModel.objects.get())

    prompt = prompt_of(model.requests[1])
    assert DIFF in prompt
    assert "files that you cannot open: a.log." in prompt
