"""A scripted planner and workers, and people who make requests."""

import json
import re

from reviews.jobs import judge_outputs
from supervision.jobs import find_concerned_steps, read_reports, think_on_requests
from supervision.plans.models import Piece
from supervision.requests.models import Request
from tasks.models import Task
from tests.team import fresh, prompt_of, text_of, work

MISSIONS = {
    "Research": "Research markets and competitors.",
    "Writing": "Write blog posts and newsletters.",
    "Legal": "Check contracts for legal risks.",
}


def step(number, title, workspace="Writing", **fields):
    written = {"goal": f"Do {title}.", "rationale": f"It suits {title}.", "needs_person": True}
    return {"number": number, "title": title, "workspace": workspace} | written | fields


def plan(*steps):
    return json.dumps({"steps": steps})


THREE_STEPS = plan(
    step(1, "Facts", "Research"),
    step(2, "Draft", after=[1], acceptance_criteria=["Is short."]),
    step(3, "Terms", "Legal"),
)


def purpose_of(body):
    opening = body["messages"][0]["content"]
    if opening.startswith("You break a request"):
        return "planning"
    if opening.startswith("You route"):
        return "routing"
    return "learning" if "existing_lessons" in prompt_of(body) else "work"


def task_in(body):
    """The task itself, which comes after any examples."""
    turns = [turn["content"] for turn in body["messages"] if turn["role"] == "user"]
    return next(turn for turn in reversed(turns) if "## Goal" in turn or turn is turns[0])


def by_goal(body):
    """A worker whose output names its step, its item and its version."""
    if purpose_of(body) == "routing":
        return json.dumps({"reason": "Hard to say.", "choice": "unsure", "certainty": "low"})
    if purpose_of(body) == "learning":
        return "Nothing usable."
    brief = task_in(body)
    names = [
        *re.findall(r"## Goal\n\nDo (.+?)\.\n?", brief),
        *re.findall(r"## The item to work on\n\n(.*)", brief),
    ]
    is_revision = body["messages"][-1]["content"] != brief
    return f"{'Revised' if is_revision else 'Result'} of {' / '.join(names) or 'the request'}."


def calls(model, purpose):
    return [body for body in model.requests if purpose_of(body) == purpose]


def settle():
    """Let the supervisor and the workers go on until they wait for a person."""
    while True:
        think_on_requests()
        find_concerned_steps()
        work()
        judge_outputs()
        if not Task.objects.filter(is_unreported=True).exists():
            return
        read_reports()


def ask(person, text="Prepare the launch.", **fields):
    made = person.create("/requests/new/", text=text, **fields)
    settle()
    return Request.objects.get(pk=made)


def propose(person, model, written=THREE_STEPS, text="Prepare the launch.", **fields):
    model.script(written)
    return ask(person, text, planning="always", **fields)


def start(person, model, written=THREE_STEPS, **fields):
    request = propose(person, model, written, **fields)
    act(person, f"/requests/{request.id}/approve/")
    return fresh(request)


def act(person, path, **fields):
    response = person.submit(path, **fields, follow=True)
    settle()
    return response


def acceptance_form(page):
    """What the page's button would post."""
    return dict(re.findall(r'<input type="hidden" name="(version|approves)" value="(\w+)">', page))


def step_of(request, title):
    return request.steps.get(title=title, dropped_at=None)


def pieces_of(request, title):
    return list(Piece.objects.filter(step=step_of(request, title), replaced_at=None))


def piece_of(request, title):
    (piece,) = pieces_of(request, title)
    return piece


def judge(person, request, title, kind="approve", **fields):
    for piece in pieces_of(request, title):
        assert person.judge(piece.task, kind, **fields, follow=True).status_code == 200
    settle()


def finish(person, request):
    while tasks := list(Task.objects.filter(state="in_review")):
        for task in tasks:
            page = person.judge(task, "approve", edited_text="" if task.output.text else "Done.", follow=True)
            assert fresh(task).state != "in_review", text_of(page)
        settle()
    return fresh(request)


def states_of(request):
    steps = request.steps.filter(dropped_at=None)
    return {each.title: " ".join(p.task.state for p in pieces_of(request, each.title)) for each in steps}


def edit(person, request, title, **changes):
    """Posts the step's form as it is shown, with these changes."""
    path = f"/steps/{step_of(request, title).id}/"
    shown = {name: value for name, value in person.get(path).context["form"].initial.items() if value}
    response = person.post(path, **shown | changes)
    settle()
    return response
