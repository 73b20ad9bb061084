"""The work of a drill, all drawn from its seed: what is asked, and what the reviewer will say of it."""

import json
from dataclasses import dataclass
from enum import Enum

WORKSPACES = ("North", "South", "East", "West")
# The verdicts that a task gets, in order, and how often.
FATES = {
    ("approve",): 60,
    ("revise", "approve"): 15,
    ("edit",): 10,
    ("reject",): 10,
    ("escalate", "approve"): 5,
}
SHARE_WITH_TOOL = 0.2


class Bait(Enum):
    """The first such call is held open until the fault strikes, so that no fault misses the work."""

    MODEL_CALL = "model call"
    TOOL_CALL = "tool call"


@dataclass(frozen=True)
class Job:
    name: str
    workspace: str
    verdicts: tuple[str, ...]
    # Made-up words for the reviewer's note or edit, so that no two lessons are alike.
    remark: str
    uses_tool: bool
    bait: Bait | None = None
    is_urgent: bool = False

    @property
    def brief(self):
        return f"Do job {self.name}."

    def output(self, version):
        return f"Result of {self.name}, version {version}."

    @property
    def edited(self):
        return f"{self.output(1)} {self.remark}"

    @property
    def outputs(self):
        later = {"revise": [self.output(2)], "edit": [self.edited]}
        return [self.output(1), *later.get(self.verdicts[0], [])]

    @property
    def lesson(self):
        """As the model words it, if the first verdict teaches one."""
        return f"{self.remark} always." if self.verdicts[0] in ("revise", "reject", "edit") else None

    @property
    def end_state(self):
        return "rejected" if self.verdicts[-1] == "reject" else "approved"


@dataclass(frozen=True)
class Plan:
    name: str
    # The last builds on the others.
    steps: tuple[Job, ...]

    @property
    def brief(self):
        return f"Carry out plan {self.name}."

    @property
    def written(self):
        steps = [
            {"number": number, "title": job.brief, "goal": job.brief, "workspace": job.workspace}
            | {"rationale": "It is free.", "needs_person": True}
            for number, job in enumerate(self.steps, 1)
        ]
        steps[-1]["after"] = list(range(1, len(steps)))
        return json.dumps({"steps": steps})


class Workload:
    def __init__(self, random):
        self._random, self.jobs, self.plans = random, {}, {}

    def job(self, **fixed):
        draw = self._random
        words = ("".join(draw.choices("bcdfghklmnprtvz", k=8)) for _ in range(3))
        drawn = {
            "workspace": draw.choice(WORKSPACES),
            "verdicts": draw.choices(list(FATES), list(FATES.values()))[0],
            "remark": " ".join(words).capitalize(),
            "uses_tool": draw.random() < SHARE_WITH_TOOL,
        }
        job = Job(f"J{len(self.jobs) + 1}", **drawn | fixed)
        self.jobs[job.name] = job
        return job

    def plan(self):
        fates = [("approve",), ("revise", "approve"), ("approve",)]
        plan = Plan(f"P{len(self.plans) + 1}", tuple(self.job(verdicts=fate) for fate in fates))
        self.plans[plan.name] = plan
        return plan
