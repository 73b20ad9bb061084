"""Puts a request's answer together, the same for every door."""

from collections.abc import Collection
from dataclasses import dataclass

from supervision.plans.briefs import title_of
from supervision.plans.models import Piece
from supervision.plans.progress import Plan, approved_output_id, stage_of
from tasks.files.models import Attachment
from tasks.files.services import files_of_outputs
from tasks.models import Output


@dataclass(frozen=True)
class AnswerPart:
    title: str
    piece: Piece
    output: Output
    files: list[Attachment]

    @property
    def shared_files(self) -> list[Attachment]:
        """What a link shows. Those to older requests were made on the promise that they show no files."""
        return [] if self.piece.step.predates_deliverables else self.files


@dataclass(frozen=True)
class RequestAnswer:
    """The approved pieces of the plan's deliverable, word for word."""

    parts: list[AnswerPart]
    # Each as "title: why".
    missing: list[str]
    version: str

    @property
    def files(self) -> list[Attachment]:
        return [file for part in self.parts for file in part.files]

    @property
    def is_unreviewed(self) -> bool:
        return any(part.piece.task.is_unreviewed for part in self.parts)

    @property
    def text(self) -> str:
        if len(self.parts) == 1 and not self.missing:
            return self.parts[0].output.text
        sections = [f"## {part.title}\n\n{part.output.text}" for part in self.parts]
        missing = "\n".join(f"- {line}" for line in self.missing)
        return "\n\n".join([*sections, f"## Missing\n\n{missing}"] if missing else sections)


def answer_of(plan: Plan, judged: Collection[Piece] = ()) -> RequestAnswer:
    """Put the answer together, as it will be once the pieces in `judged` are approved.

    It names every step that gave nothing, since the deliverable was then made without it.
    """
    answer = RequestAnswer([], [], plan.version_with(judged))
    output_ids = {p: p.task.output_id if p in judged else approved_output_id(p) for p in plan.pieces}
    delivered = {piece: output_id for piece in plan.answer_pieces if (output_id := output_ids[piece])}
    outputs = Output.objects.in_bulk(delivered.values())
    files = files_of_outputs(list(outputs.values()))
    for each in plan:
        if not each.pieces:
            answer.missing.append(f"{each.step.title}: {each.stage.label.lower()}")
        for piece in each.pieces:
            title, stage = title_of(each.step, piece.item), stage_of(piece)
            if output_id := delivered.get(piece):
                answer.parts.append(AnswerPart(title, piece, outputs[output_id], files[output_id]))
            elif not output_ids[piece]:
                why = "done by hand, with no output" if stage == stage.APPROVED else stage.label.lower()
                answer.missing.append(f"{title}: {why}")
    return answer
