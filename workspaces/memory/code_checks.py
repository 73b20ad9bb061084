"""The check of a lesson for files. It is stored as any other, but reads the lines that a change adds."""

from functools import cached_property, lru_cache

import regex

from foundation.errors import Refused
from foundation.text import one_line
from workspaces.memory.added_lines import AddedLines, literally
from workspaces.memory.checked_text import CheckedText
from workspaces.memory.checks import Check
from workspaces.memory.paths import Paths

KINDS = ("never", "always", "pattern")
MOST_PLACES = 5


class CodeCheck(Check):
    """It can tell nothing of a text, so whatever checks or mends prose passes it by."""

    def fault(self, text: CheckedText) -> None:
        return None

    def fault_in(self, lines: AddedLines, paths: Paths) -> str | None:
        """Say what is wrong and where, or "" if nothing is. None if it took too long."""
        try:
            return self._forbidden(lines, paths) if self.forbids else self._lacking(lines, paths)
        except TimeoutError:
            return None

    @property
    def forbids(self) -> bool:
        return self.kind == "never" or not self.present

    @property
    def wants_words(self) -> bool:
        return False

    @property
    def as_order(self) -> str:
        return f"{'Never add' if self.forbids else 'Always add'} {self._what}"

    @cached_property
    def key(self) -> str:
        return repr((self.kind, self.present, sorted(" ".join(each.split()) for each in self.texts)))

    def is_named_in(self, text: str) -> bool:
        return all(each.rstrip("(") in text for each in self.texts)

    def __str__(self) -> str:
        return f"{'Never adds' if self.forbids else 'Always adds'} {self._what}"

    def __eq__(self, other: object) -> bool:
        """Equal the check from which it was stored, or saving a lesson unchanged would reword it."""
        return isinstance(other, Check) and self.as_json() == other.as_json()

    def __hash__(self) -> int:
        return hash(self.key)

    @property
    def _what(self) -> str:
        if self.pattern:
            return f"code that matches the pattern {self.pattern}"
        return (" or " if self.forbids else " and ").join(f"“{each}”" for each in self.phrases)

    @cached_property
    def _sought(self) -> dict[str, regex.Pattern[str]]:
        if self.pattern:
            return {self.pattern: regex.compile(self.pattern, regex.MULTILINE)}
        return {each: literally(each) for each in self.phrases}

    def _forbidden(self, lines: AddedLines, paths: Paths) -> str:
        found = [
            place for each in self._sought.values() for place in lines.find(each, paths, MOST_PLACES + 1)
        ]
        places = [
            f"“{one_line(code, 60)}” in {one_line(path, 200)}, line {line}"
            for path, line, code in sorted(set(found))[:MOST_PLACES]
        ]
        return f"It adds {'; '.join(places)}{'; and more' * (len(found) > MOST_PLACES)}." if found else ""

    def _lacking(self, lines: AddedLines, paths: Paths) -> str:
        lacking = [f"“{text}”" for text, each in self._sought.items() if not lines.find(each, paths, 1)]
        names = ", ".join(one_line(file.path, 200) for file in lines.files_in(paths)[:MOST_PLACES])
        return f"The lines added to {names} lack {' and '.join(lacking)}." if lacking else ""


@lru_cache(maxsize=4096)
def stored_code_check(json_text: str) -> CodeCheck:
    return CodeCheck.model_validate_json(json_text)


def refuse_unless_for_code(check: Check) -> None:
    if check.kind not in KINDS:
        raise Refused(
            f"A check of the kind “{check.kind}” cannot read code. A lesson for files takes one that forbids "
            "or demands words or a pattern.",
            field="check",
        )
