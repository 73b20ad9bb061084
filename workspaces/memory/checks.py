"""A lesson's check: data from a closed set, which says whether an output has kept the lesson."""

import re
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from foundation import limits
from foundation.errors import Refused
from foundation.llm.types import Json
from foundation.patterns import ADVICE, fault_of, probes_for
from foundation.text import did_you_mean, one_line, storable
from workspaces.memory.checked_text import FORMS, CheckedText, Form, Phrase, Unit

Kind = Literal[
    "never",
    "always",
    "opens",
    "closes",
    "never_opens",
    "never_closes",
    "length",
    "pattern",
    "form",
    "question",
]
_ABOUT_PHRASES = {
    "never": "Never says",
    "always": "Always says",
    "opens": "Opens with",
    "closes": "Ends with",
    "never_opens": "Never opens with",
    "never_closes": "Never ends with",
}
_ORDERS = {"says": "say", "opens": "open", "ends": "end", "has": "have", "matches": "match"}
_FIELDS = dict.fromkeys(_ABOUT_PHRASES, ("phrases",)) | {
    "length": ("unit", "most", "least"),
    "pattern": ("pattern", "present"),
    "form": ("form", "present"),
    "question": ("question",),
}
# Few enough that a workspace's patterns all compile in a moment.
_MOST_REPEATS = 2_000
_EXAMPLE = '{"kind": "never", "phrases": ["sorry"]}'
_Count = Annotated[int, Field(ge=0, le=limits.OUTPUT)]


class Check(BaseModel):
    """What must be true of an output, such as {"kind": "never", "phrases": ["sorry"]}."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Kind
    phrases: Annotated[tuple[str, ...], Field(description="Whole words, in any case.")] = ()
    unit: Unit = "words"
    most: _Count | None = None
    least: _Count | None = None
    pattern: Annotated[str, Field(description="A regular expression.")] = ""
    form: Form | None = None
    present: Annotated[bool, Field(description="False forbids the pattern or form.")] = True
    question: Annotated[str, Field(description="For the judge's model. Yes passes.")] = ""

    @model_validator(mode="before")
    @classmethod
    def _has_known_fields(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for name in map(str, given.keys() - cls.model_fields.keys()):
            raise _refusal(
                f"A check has no field “{one_line(name, 40)}”.{did_you_mean(name, cls.model_fields)}"
            )
        return {name: value for name, value in given.items() if value is not None}

    @model_validator(mode="after")
    def _has_what_its_kind_needs(self) -> Self:
        if extra := sorted(self.as_json().keys() - {"kind", *_FIELDS[self.kind]}):
            raise _refusal(f"A check of the kind “{self.kind}” takes no {extra[0]}.")
        if self.kind == "length":
            if self.most is None and not self.least:
                raise _refusal("A length check needs most, least or both.")
            if self.most is not None and self.most < max(self.least or 0, 1):
                raise _refusal("No output could have that length.")
        elif not getattr(self, needed := _FIELDS[self.kind][0]):
            raise _refusal(f"A check of the kind “{self.kind}” needs its {needed}.")
        if len(self.phrases) > limits.PHRASES_A_CHECK:
            raise _refusal(f"A check has {limits.PHRASES_A_CHECK} phrases at most.")
        self._refuse_unusable_texts()
        return self

    def _refuse_unusable_texts(self) -> None:
        for text in self.texts:
            if len(text) > limits.PHRASE:
                raise _refusal(f"“{one_line(text, 40)}” is longer than a check's {limits.PHRASE} characters.")
            if text != storable(text) or not Phrase(text).key.strip():
                raise _refusal("A check's words cannot be blank, or hold a NUL character.")
        if self.pattern and (fault := fault_of(self.pattern, most_repeats=_MOST_REPEATS)):
            raise _pattern_refusal(self.pattern, fault)

    @classmethod
    def given(cls, value: Any) -> Self:
        """Read a check that somebody has supplied. Raises `Refused`, also for a pattern that is slow."""
        try:
            check = cls.model_validate(value)
        except ValidationError as error:
            raise _refusal(_explained(error)) from None
        if check.pattern:
            _try_out(check.pattern)
        return check

    def as_json(self) -> Json:
        return self.model_dump(mode="json", exclude_defaults=True)

    @property
    def texts(self) -> list[str]:
        """List the words in it that a person chose."""
        return [*self.phrases, *filter(None, (self.pattern, self.question))]

    @property
    def plain_words(self) -> str:
        """Its texts, one to a line, without a pattern's backslashes, which would hide an address."""
        return re.sub(r"\\[bs]|\\", lambda found: " " * (len(found[0]) - 1), "\n".join(self.texts))

    @property
    def wants_words(self) -> bool:
        return self.kind in ("always", "opens", "closes")

    @property
    def particulars(self) -> list[str]:
        """List the words and numbers that a worker must know to pass it."""
        numbers = [str(each) for each in (self.least, self.most) if each]
        return [*self.texts, *numbers, *([FORMS[self.form].name.split()[0]] if self.form else [])]

    @property
    def as_order(self) -> str:
        """Say it to a worker, such as: End with “Kind regards”."""
        if self.kind == "question":
            return f"The answer to this must be yes: {self.question}"
        words = str(self).split(" ")
        verb = int(words[0] in ("Never", "Always"))
        words[verb] = _ORDERS[words[verb].lower()]
        return " ".join([words[0].capitalize(), *words[1:]])

    @cached_property
    def key(self) -> str:
        """A text that two checks share if they ask for the same."""
        return repr(
            self.model_dump()
            | {"phrases": sorted({each.key for each in self._phrases}), "least": self.least or 0}
        )

    def __str__(self) -> str:
        """Say it in plain words."""
        match self.kind:
            case "length":
                return f"Has {self._span} {self._units(self.most or self.least or 0)}"
            case "pattern":
                return f"{'Matches' if self.present else 'Never matches'} the pattern {self.pattern}"
            case "form":
                assert self.form
                return f"Has {'' if self.present else 'no '}{FORMS[self.form].name}"
            case "question":
                return f"The judge answers yes to: {self.question}"
        return (
            f"{_ABOUT_PHRASES[self.kind]} {_listed(self.phrases, 'and' if self.kind == 'always' else 'or')}"
        )

    def passes(self, text: CheckedText) -> bool | None:
        """Say whether the text passes. None where code cannot tell: a question, or a pattern that is slow."""
        return None if (fault := self.fault(text)) is None else not fault

    def fault(self, text: CheckedText) -> str | None:
        """Say in a sentence what is wrong with the text, or "" if nothing is. None as for `passes`."""
        phrases = self._phrases
        match self.kind:
            case "never":
                return _found("It says", [each.text for each in phrases if text.own.has(each)])
            case "always":
                return _found("It lacks", [each.text for each in phrases if not text.whole.has(each)])
            case "never_opens":
                return _found("It opens with", [each.text for each in phrases if text.whole.opens(each)])
            case "never_closes":
                return _found("It ends with", [each.text for each in phrases if text.whole.closes(each)])
            case "opens":
                return "" if any(map(text.whole.opens, phrases)) else "It opens with something else."
            case "closes":
                return "" if any(map(text.whole.closes, phrases)) else "It ends with something else."
            case "length":
                count = text.count(self.unit)
                fits = (self.least or 0) <= count <= (self.most or count)
                return "" if fits else f"It has {count:,} {self._units(count)}."
            case "form":
                assert self.form
                has = text.has_form(self.form)
                return "" if has == self.present else f"It has {'' if has else 'no '}{FORMS[self.form].name}."
            case "pattern":
                return self._pattern_fault(text)
        return None

    def _pattern_fault(self, text: CheckedText) -> str | None:
        try:
            found = text.search(self.pattern, own=not self.present)
        except TimeoutError:
            return None
        if self.present:
            return "Nothing in it matches." if found is None else ""
        if found is None:
            return ""
        return _found("It says", [one_line(found, 60)]) if found.strip() else "It matches."

    @cached_property
    def _phrases(self) -> list[Phrase]:
        return [Phrase(each) for each in self.phrases]

    @property
    def _span(self) -> str:
        if self.most is None:
            return f"at least {self.least:,}"
        if not self.least:
            return f"at most {self.most:,}"
        return f"exactly {self.most:,}" if self.least == self.most else f"{self.least:,} to {self.most:,}"

    def _units(self, count: int) -> str:
        return self.unit.removesuffix("s") if count == 1 else self.unit


@lru_cache(maxsize=4096)
def stored_check(json_text: str) -> Check:
    """Read a check from the database. Every output meets the same few, so they are kept."""
    return Check.model_validate_json(json_text)


def _refusal(message: str) -> Refused:
    return Refused(message, field="check")


def _pattern_refusal(pattern: str, fault: str) -> Refused:
    return _refusal(f"The pattern “{one_line(pattern, 40)}” {fault}.")


def _try_out(pattern: str) -> None:
    """Refuse a pattern that tells no two texts apart, or that is slow on texts made to trouble it."""
    try:
        found = [CheckedText(each).search(pattern) for each in ("", pattern, *probes_for(pattern))]
    except TimeoutError:
        raise _pattern_refusal(pattern, f"takes too long on some texts: {ADVICE}") from None
    if None not in found:
        raise _pattern_refusal(pattern, "matches every text, even an empty one")


def _explained(error: ValidationError) -> str:
    fault = error.errors()[0]
    if not fault["loc"]:
        return f"A check is an object, such as {_EXAMPLE}."
    field = fault["loc"][0]
    if field == "kind":
        return f"A check's kind is one of: {', '.join(get_args(Kind))}."
    if field == "phrases":
        return f"A check's phrases are a list of texts, as in {_EXAMPLE}."
    return f"The check's “{field}” is not valid. {fault['msg']}."


def _listed(phrases: Iterable[str], conjunction: str) -> str:
    *first, last = (f"“{' '.join(each.split())}”" for each in phrases)
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def _found(opening: str, phrases: list[str]) -> str:
    return f"{opening} {_listed(phrases, 'and')}." if phrases else ""
