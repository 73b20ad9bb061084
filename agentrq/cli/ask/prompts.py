"""What a person can settle at the terminal while the command waits: a question, a plan or an output."""

from collections.abc import Callable
from dataclasses import dataclass, field

from agentrq.cli.ask.server import Json, Post
from foundation.text import one_line

_GOAL = 300


@dataclass(frozen=True)
class Prompt:
    lines: list[str]
    question: str
    # Turns what was typed into a call, or into None if it calls for none.
    post_for: Callable[[str], Post | None] = field(compare=False)
    # It can be left to the page.
    is_optional: bool = False
    # Tells apart two that read alike.
    version: object = None


def question_prompt(work: Json) -> Prompt:
    def post_for(typed: str) -> Post | None:
        return answer_to(work, typed) if typed else None

    return Prompt(question_lines(work), "A number, or your own answer:", post_for)


def question_lines(work: Json) -> list[str]:
    question = work["question"]
    choices = [f"  {number}. {choice}" for number, choice in enumerate(question["choices"], 1)]
    return [f"The supervisor asks: {question['text']}", *choices]


def answer_to(work: Json, typed: str) -> Post:
    """Make the call that answers. A number stands for its choice, unless it is itself one."""
    choices = (work.get("question") or {}).get("choices", [])
    by_number = {str(number): choice for number, choice in enumerate(choices, 1)}
    answer = typed if typed in choices else by_number.get(typed.removesuffix("."), typed)
    return Post("requests/{id}/answer-question", {"answer": answer}, work["id"])


def plan_prompt(work: Json) -> Prompt | None:
    if not work["steps"]:
        return None
    numbers = {step["id"]: str(number) for number, step in enumerate(work["steps"], 1)}
    lines = [f"The plan: {work['url']}"]
    for step in work["steps"]:
        after = ", ".join(numbers[each] for each in step["after"] if each in numbers)
        about = [
            step.get("worker") or step["workspaceId"] or "no worker yet",
            after and f"after {after}",
            "the answer" if step.get("isDeliverable") else "",
            "stops for a person" if step.get("stopsForPerson") else "",
        ]
        lines.append(f"  {numbers[step['id']]}. {step['title']} ({'; '.join(filter(None, about))})")
        lines += [f"     {one_line(step['goal'], _GOAL)}"] if step["goal"] else []
    if guess := (work.get("question") or {}).get("bestGuess"):
        lines.append(f"Best guess: {guess}")
    if work["replaces"]:
        lines.append(f"It replaces: {'; '.join(work['replaces'])}")
    if work["stateNote"]:
        lines.append(work["stateNote"])
    approval = Post("requests/{id}/approve-plan", {"planVersion": work["planVersion"]}, work["id"])
    return _approval(lines, "Start this plan?", approval)


def output_prompt(task: Json) -> Prompt | None:
    """Offer a task's output for approval, unless that would push a diff that is not shown here."""
    output = task["output"]
    if (task["waiting"] or {}).get("reason") != "review" or not output or task.get("change"):
        return None
    lines = [f"To review: {task['title']} {task['url']}", "", output["text"], ""]
    if output["problem"]:
        lines.append(f"It may be unusable: {output['problem']}")
    if names := [file["filename"] for file in output["files"]]:
        lines.append(f"With the files: {', '.join(names)}")
    return _approval(lines, "Approve it?", Post("verdicts", {"outputId": output["id"], "kind": "approve"}))


def _approval(lines: list[str], question: str, post: Post) -> Prompt:
    def post_for(typed: str) -> Post | None:
        return post if typed.lower() in ("y", "yes") else None

    return Prompt(lines, f"{question} [y, or n to leave it to the page]", post_for, True, post.body)
