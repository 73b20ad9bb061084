"""Puts a request's answer together, the same for every door."""

from dataclasses import dataclass

from supervision.plans.briefs import title_of
from supervision.plans.models import Piece
from supervision.plans.progress import Plan, approved_outputs, stage_of
from tasks.files.models import Attachment
from tasks.files.services import files_of_outputs
from tasks.models import Output


@dataclass(frozen=True)
class AnswerPart:
    title: str
    piece: Piece
    output: Output
    files: list[Attachment]


@dataclass(frozen=True)
class RequestAnswer:
    """The approved pieces, word for word."""

    parts: list[AnswerPart]
    # Each as "title: why".
    missing: list[str]
    version: str

    @property
    def text(self) -> str:
        if len(self.parts) == 1 and not self.missing:
            return self.parts[0].output.text
        sections = [f"## {part.title}\n\n{part.output.text}" for part in self.parts]
        missing = "\n".join(f"- {line}" for line in self.missing)
        return "\n\n".join([*sections, f"## Missing\n\n{missing}"] if missing else sections)


def answer_of(plan: Plan) -> RequestAnswer:
    outputs, answer = approved_outputs(plan.pieces), RequestAnswer([], [], plan.answer_version)
    files = files_of_outputs(list(outputs.values()))
    for each in plan:
        if not each.pieces:
            answer.missing.append(f"{each.step.title}: {each.stage.label.lower()}")
        for piece in each.pieces:
            title, stage = title_of(each.step, piece.item), stage_of(piece)
            if piece.id in outputs:
                answer.parts.append(AnswerPart(title, piece, outputs[piece.id], files[outputs[piece.id].id]))
            else:
                why = "done by hand, with no output" if stage == stage.APPROVED else stage.label.lower()
                answer.missing.append(f"{title}: {why}")
    return answer
