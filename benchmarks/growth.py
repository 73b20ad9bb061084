"""Grows a team from three CLINC150 domains to ten, with the default routing, autopilot and no chat model.

python -m benchmarks.growth DATA --results results.jsonl --chart growth.svg

DATA holds clinc150-train.csv (text, domain), clinc150-validation.csv for more requests that are out of
scope, and clinc150-missions.json. Labels reach only the scripted person, who approves, picks the oldest
workspace of the request's domain, or says that none fits.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from unittest.mock import patch

import numpy as np
from django.core.management import call_command

from benchmarks import harness
from benchmarks.growth_results import (
    CURVE_EVERY,
    FIRST_DOMAINS,
    Result,
    append_result,
    growth_chart,
    read_results,
    report,
)
from benchmarks.harness import Row
from foundation.accounts.actors import Actor, ActorKind, Role
from foundation.database.leases import lease_end
from integrations.imports.examples import import_examples
from reviews.models import Verdict
from reviews.services import Judgement, record_verdict
from supervision.plans.models import Piece
from supervision.proposals.changes.reassignment import follow_next_closed
from supervision.proposals.detection.scan import look
from supervision.proposals.models import Proposal
from supervision.proposals.services import set_growth_rules
from supervision.reports import read_reports
from supervision.requests.models import Request
from supervision.requests.runner import think_on_next_request
from supervision.requests.services import NewRequest, choose_worker, say_none_fits, submit_request
from supervision.routing.models import Decision
from supervision.services import move_task
from tasks.lifecycle import changing, move
from tasks.models import Output, Task
from tasks.queue import open_run
from tasks.runs import submit_output
from tasks.states import Move
from workspaces.models import Workspace
from workspaces.services import create_workspace

IN_SCOPE, OUT_OF_SCOPE, EXAMPLES, LAST = 2850, 150, 20, 500
REVIEWED, ANSWERED, MOST_ANSWERS = 0.5, 0.3, 300
LOOK_EVERY = 50
ADMIN = Actor(ActorKind.PERSON, "admin", Role.ADMIN, "admin")
PERSON = Actor(ActorKind.PERSON, "reviewer", Role.REVIEWER, "reviewer")


class Team:
    """The product's side is only ever given texts. `domains` and `labels` are the scorer's and the
    person's."""

    def __init__(self, random: np.random.Generator) -> None:
        self.random = random
        self.domains: dict[str, str] = {}
        self.labels: dict[str, str] = {}
        self.answers = 0
        self._seen: set[str] = set()

    def found(self, name: str, domain: str, mission: str, examples: Sequence[Row]) -> Workspace:
        workspace = create_workspace(name, mission=mission, by=ADMIN)
        lines = "\n".join(json.dumps({"text": row.text}) for row in examples)
        import_examples(workspace, lines.encode(), by=ADMIN)
        self.domains[workspace.id] = domain
        return workspace

    def ask(self, row: Row) -> str | None:
        """The domain of the workspace that the first decision gave it to."""
        request = submit_request(NewRequest(row.text, planning=Request.Planning.NEVER), by=ADMIN)
        self.labels[request.id] = row.label
        think_on_next_request()
        decision = Decision.objects.get(request=request)
        if decision.task:
            self._maybe_review(request, decision.task)
        elif self.random.random() < ANSWERED and self.answers < MOST_ANSWERS:
            self.answers += 1
            if home := self._home(row.label):
                choose_worker(request, home, by=PERSON)
            else:
                say_none_fits(request, by=PERSON)
        read_reports()
        return self.domains[decision.workspace_id] if decision.workspace_id else None

    def let_it_look(self) -> None:
        look(by=ADMIN)
        for proposal in (
            Proposal.objects.filter(state=Proposal.State.ACCEPTED).exclude(pk__in=self._seen).reverse()
        ):
            self._seen.add(proposal.id)
            if proposal.created_id:
                self.domains[proposal.created_id] = self._commonest(proposal)
            for piece in Piece.objects.filter(
                step__request__in=proposal.handed_request_ids, replaced_at=None
            ).order_by("created_at"):
                self._maybe_review(piece.step.request, piece.task)
        while follow_next_closed() or read_reports():
            pass

    def served(self) -> set[str]:
        return {self.domains[each.id] for each in Workspace.objects.lasting()} - {""}

    def _commonest(self, proposal: Proposal) -> str:
        tasks = Piece.objects.filter(task__in=proposal.task_ids).values_list("step__request", flat=True)
        return Counter(self.labels[each] for each in tasks or proposal.evidence_ids).most_common(1)[0][0]

    def _home(self, domain: str) -> Workspace | None:
        oldest_first = Workspace.objects.lasting().order_by("created_at")
        return next((each for each in oldest_first if domain and self.domains[each.id] == domain), None)

    def _maybe_review(self, request: Request, task: Task) -> None:
        if self.random.random() >= REVIEWED:
            return
        domain = self.labels[request.id]
        if domain and self.domains[task.workspace_id] == domain:
            record_verdict(_output_of(task), Judgement(Verdict.Kind.APPROVE), by=PERSON)
        elif home := self._home(domain):
            move_task(task, home, by=PERSON)
        else:
            rejection = Judgement(
                Verdict.Kind.REJECT, "Not for this worker.", cause=Verdict.Cause.WRONG_WORKER
            )
            record_verdict(_output_of(task), rejection, by=PERSON)
            say_none_fits(request, by=PERSON)


def _output_of(task: Task) -> Output:
    """Only the route is judged, so the worker's part is a fixed word."""
    with changing(task):
        move(task, Move.START)
        run = open_run(task, task.workspace, model_name="none", lease_until=lease_end())
    submit_output(run, output := Output(text="Done."))
    return output


def grow(seed: int, rows: Sequence[Row], missions: dict[str, str]) -> Result:
    call_command("flush", interactive=False)
    random = np.random.default_rng(seed)
    team, first = Team(random), random.permutation(sorted(missions))[:FIRST_DOMAINS].tolist()
    rest = [rows[index] for index in random.permutation(len(rows))]
    starters = []
    for name, domain in [*zip(first, first, strict=True), (f"{first[0]} 2", first[0])]:
        examples = [row for row in rest if row.label == domain][:EXAMPLES]
        rest = [row for row in rest if row not in examples]
        starters.append(team.found(name, domain, missions[domain], examples))
    stream = [row for row in rest if row.label][:IN_SCOPE] + [row for row in rest if not row.label][
        :OUT_OF_SCOPE
    ]
    set_growth_rules(Proposal.Kind.values, expand_percent=80, most_a_week=1000, hours_between=0, by=ADMIN)
    log: list[tuple[str, str | None]] = []
    curve = []
    for number, index in enumerate(random.permutation(len(stream)), 1):
        log.append((stream[index].label, team.ask(stream[index])))
        if number % LOOK_EVERY == 0:
            team.let_it_look()
        if number % CURVE_EVERY == 0:
            curve.append((_scores(log[-CURVE_EVERY:])[0], len(team.served())))
    start = [place for place, (label, _) in enumerate(log) if label][-LAST:][0]
    accepted = list(Proposal.objects.filter(state=Proposal.State.ACCEPTED))
    merged = [{each.workspace_id, each.other_id} for each in accepted if each.kind == Proposal.Kind.MERGE]
    return Result(
        seed,
        len(team.served() - set(first)),
        Workspace.objects.lasting().count(),
        *_scores(log[start:]),
        is_duplicate_merged={starters[0].id, starters[-1].id} in merged,
        wrong_merges=sum(len({team.domains[each or ""] for each in pair}) > 1 for pair in merged),
        answers=team.answers,
        accepted=dict(Counter(each.kind for each in accepted)),
        curve=curve,
    )


def _scores(log: Sequence[tuple[str, str | None]]) -> tuple[float, float]:
    """The share in scope that reached its domain, and of all that were routed, the share that were right."""
    right = sum(bool(label) and label == went for label, went in log)
    return right / sum(bool(label) for label, _ in log), right / max(
        1, sum(went is not None for _, went in log)
    )


def grow_each(seeds: Sequence[int], data: Path) -> Iterator[Result]:
    rows = harness.read_rows(data / "clinc150-train.csv", "domain")
    rows += [row for row in harness.read_rows(data / "clinc150-validation.csv", "domain") if not row.label]
    missions = harness.read_missions(data)
    for seed in seeds:
        # No worker process is running: the benchmark calls each job's function itself.
        with harness.remembering(harness.real_embedder()), patch("foundation.signals._send"):
            yield grow(seed, rows, missions)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--results", type=Path, help="gets a line for each seed, which is then not run again")
    parser.add_argument("--chart", type=Path, help="an SVG file, for the mean of the seeds")
    options = parser.parse_args()
    results = read_results(options.results) if options.results else []
    done = {each.seed for each in results}
    seeds = [seed for seed in dict.fromkeys(options.seeds) if seed not in done]
    for result in grow_each(seeds, options.data):
        results.append(result)
        print(result.as_json(), flush=True)
        if options.results:
            append_result(options.results, result)
    print(f"Seeds {options.seeds}")
    results = [each for each in results if each.seed in options.seeds]
    report(results)
    if options.chart:
        options.chart.write_text(growth_chart(results), "utf-8")


if __name__ == "__main__":
    main()
