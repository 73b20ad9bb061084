"""The checks of wording that a point of a note may mean: what never or always appears, opens or closes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice

import regex

from foundation import limits
from foundation.text import storable
from reviews.notes.correction import Correction, sign_off_of
from reviews.notes.cues import (
    CLOSING,
    HIDDEN,
    NEGATIVE,
    OPENING,
    STOP_WORDS,
    cue,
    hidden,
    is_empty,
    is_english,
    quotations_in,
    words_of,
)
from reviews.notes.word_families import FAMILIES, GREETINGS, STYLE_WORDS, inflections
from workspaces.memory.checked_text import Phrase, Words
from workspaces.memory.checks import Check, Kind

_TOKEN = regex.compile(r"\[\w++\]|#?\w++(?:[-'\u2019.@/:;]++\w++)*+")
_LIST_JOINT = regex.compile(r"(?i)[\s,/]*+(?:(?:n?or|and|oder|und|ou|ni|et|o|y|no)\b|[-*•、])?\s*+")
_BLANK = regex.compile(r"<[^<>]*+>|\[[^\[\]]*+\]|\{[^{}]*+\}+|\.{3}|…|\b(?:X+|NAME)\b|_{2,}")
_GREETING = regex.compile(rf"(?i)(?:{'|'.join(GREETINGS)}|hallo|bonjour|hola|ciao|guten tag|liebe)\b")
_NO_NAME = cue(r"there|team|all|everyone|customer|valued|sir|madam|friend|and|thanks?|from")
_AGAINST = r"(?:don'?t|do not|never|stop|quit|avoid|no more|no need to|not|shouldn't|mustn't)(?: ever)?"
_SAYING = (
    r"(?:say(?:ing)?|us(?:e|ing)|writ(?:e|ing)|call(?:ing)? (?:it|them|people|\w+s)|address \w+ as|"
    r"(?:start|open|begin|end|clos)\w* (?:\w+ ){0,2}with)"
)
_NAMING = r"(?:the |these |the following )?(?:words?|phrases?|terms?|expressions?)(?: like| such as)?:?"
_OBJECT = (
    r"\s+(?P<words>[^.;:!?()\u2013—\ue000]{1,300}?)"
    r"(?=\s*(?:\Z|[.;:!?()\u2013—]| - |,? (?:because|since|instead|anywhere|at all"
    r"|again|ever|please|in (?:a|the|your|any|our|replies|summaries)|(?:it|that|they|we)"
    r"(?:'s|'re| is| are| sounds?)"
    r"|is|are|sounds?|with|to (?:a |the )?customers?)\b|, (?:say|use|write|just|but)\b))"
)
_FORBIDDEN_WORDS = regex.compile(rf"(?i)\b(?:{_AGAINST} {_SAYING}(?: {_NAMING})?:?|{_NAMING}){_OBJECT}")
_FORBIDDEN_THINGS = regex.compile(
    rf"(?i)\b(?:{_AGAINST} (?:mention\w*|includ\w+|add\w*|refer\w* to|(?:tell|ask|send|refer)\w* "
    r"(?:them|people|(?:the )?customers?)(?: to| that| you)?)|no(?: more)?|avoid|drop|cut(?: out)?"
    r"|remove|delete|lose|skip"
    rf"|ditch|leave out|rid of|replace|instead of|rather than|not|never)(?: the| all| that| any)*{_OBJECT}"
)
_DISPLACED = regex.compile(
    rf"(?i)\b(?:say|use|write|call|prefer|it's(?=.*never))\b[^.;]{{1,40}}? "
    rf"(?:not|never|instead of|rather than)(?: an?)?{_OBJECT}"
)
_EXAMPLES = regex.compile(
    r"(?i)(?:\(|: |\b(?:like|such as|e\.g\.) )(?:(?:like|such as|e\.g\.),? )?"
    r"(?P<words>[\w' -]{1,40}(?:, [\w' -]{1,40})+)"
)
_ABOUT_WORDING = cue(
    r"say\w*|said|words?|wording|phrase\w*|terms?|writ\w+|use|using|call\w*|spell\w*|sounds?|reads?"
    r"|banned|avoid"
    r"|stiff|formal|clich\w+|jargon|filler|robotic|prefer|tone"
)
# Words that the reviewer dictates without quotation marks.
_DICTATED = regex.compile(
    r"(?i)\b(?:always say|the (?:words|phrase)):? (?!that\b|sorry\b)((?:[\w'-]+ ){1,5}[\w'-]+)(?:[,.]|$)"
)
_ASKS_FOR = cue(
    r"mention\w*|tell\w*|told|remind\w*|point\w*|refer\w*|direct\w*|send|includ\w+|add\w*|say"
    r"|recommend\w*|suggest\w*"
    r"|advis\w+|offer\w*|link\w*|know|warn\w*|give|missing|forgot|needs?|(?:note|state|explain) that"
    r"|ask\w*|contain|invite|quote"
)
# These stand for something that is different in each task.
_VARIES = cue(
    r"names?|numbers?|dates?|amounts?|results?|data.?sets?|methods?|reasons?|details?|examples?"
    r"|steps?|findings?"
    r"|problems?|issues?|questions?|titles?|authors?|prices?|totals?|contributions?|limitations?|benchmarks?"
    r"|models?|approach|papers?|main|key|next|specific|exact|actual|time|figures?|context|information"
    r"|sources?"
)
_FOR_EXAMPLE = r"e\.g|such as|for (?:example|instance)|something like|with the answer"
_PRONOUN = cue("i|we|our|my")
_LITERAL = regex.compile(r"\w[.@/]\w{2}|\d{3}|[A-Z]-\d")
_WORDS_IN_A_PHRASE = 12


def about(kind: Kind, phrases: Iterable[str]) -> Iterator[Check]:
    """Yield a check of those of the phrases that a check can hold, if there are any."""
    usable: dict[str, str] = {}
    for each in map(str.strip, phrases):
        if Phrase(each).key.strip() and len(each) <= limits.PHRASE and each == storable(each):
            usable.setdefault(Phrase(each).key, each)
    if usable:
        yield Check(kind=kind, phrases=tuple(usable.values())[: limits.PHRASES_A_CHECK])


@dataclass
class PointReading:
    """A point without its situation, read beside the correction that came with it."""

    text: str
    correction: Correction
    quoted: Sequence[str] = ()

    @cached_property
    def bare(self) -> str:
        return hidden(self.text)

    @cached_property
    def english(self) -> bool:
        return is_english(self.bare)

    @cached_property
    def is_against(self) -> bool:
        return bool(NEGATIVE.search(regex.sub(r"(?i)(?:don'?t|not|never) forget", "", self.bare)))

    @cached_property
    def lists(self) -> list[tuple[str, list[str]]]:
        """List the quoted phrases, those of one list together, each list with the words that lead to it."""
        lists: list[tuple[str, list[str]]] = []
        place = 0
        for start, end, words in quotations_in(self.text)[: limits.PHRASES_A_CHECK]:
            if not (lists and _LIST_JOINT.fullmatch(self.bare, place, start)):
                lists.append((self.bare[place:start], []))
            lists[-1][1].append(words.rstrip(",.") if regex.search(r"\w[,.]$", words) else words)
            place = end
        return lists

    @cached_property
    def unwanted(self) -> list[str]:
        """List the quoted phrases that the point is against."""
        found = []
        for lead, phrases in self.lists:
            fixed = [self._longest_fixed(each) for each in phrases]
            forms = [form for each in fixed for form in self._forms(each)]
            is_said = NEGATIVE.search(regex.split(r"[,.;:] (?=\w)", lead)[-1])
            if any(map(self.correction.removed, forms)) or (is_said and not self.correction.added(fixed[0])):
                found += [each for each in fixed if each]
        return found

    def ends(self) -> Iterator[Check]:
        """Yield the openings and closings that the point may want, or be against."""
        after, before = self.correction.after.whole, self.correction.before.whole
        # An example is one task's words, though that of a greeting shows how they all begin.
        lists = [
            phrases
            for lead, phrases in self.lists
            if _GREETING.match(phrases[0]) or not cue(_FOR_EXAMPLE).search(lead)
        ]
        if self.lists and not lists:
            return
        is_opening, is_closing = OPENING.search(self.bare), CLOSING.search(self.bare)
        if is_opening or (self.unwanted and _GREETING.match(after.text)):
            for phrases in [*lists, self._spelled_out(after, at_start=True)]:
                fixed = [self._fixed_opening(each) for each in phrases]
                yield from about("opens", fixed)
                yield from about("opens", (_as_written(each, after.text, at_start=True) for each in fixed))
        if is_closing or self.correction.changes_the_sign_off:
            for phrases in [*lists, self._spelled_out(after, at_start=False) if is_closing else []]:
                fixed = [self._fixed_parts(each)[-1].lstrip(",. ") for each in phrases]
                yield from about("closes", fixed)
                yield from about("closes", (_as_written(each, after.text, at_start=False) for each in fixed))
        if is_opening or is_closing:
            # The edit put it near the end or the start, beside a name or a greeting.
            yield from (
                check for phrases in lists for check in about("always", [self._longest_fixed(phrases[0])])
            )
        if is_opening:
            yield from about(
                "never_opens", map(self._fixed_opening, self.unwanted or self._objects(_FORBIDDEN_WORDS))
            )
            if self.is_against and not lists:
                yield from about("never_opens", self._spelled_out(before, at_start=True))
        if is_closing:
            yield from about("never_closes", self.unwanted)

    def edited_ends(self) -> Iterator[Check]:
        """Yield what the edit did to a greeting or a sign-off that the point does not spell out."""
        before, after = self.correction.before.whole.text, self.correction.after.whole.text
        if cue(r"greet\w*|salutation|opener|opening|hello|address them").search(self.bare):
            if _GREETING.match(after):
                if not cue(r"our|usual|standard|house|edit").search(self.bare):
                    yield from about("opens", GREETINGS)
                yield from about("opens", [self._fixed_opening(regex.split(r"[,!.\n]", after[:200])[0])])
            elif self.is_against:
                yield from about("never_opens", GREETINGS)
        if cue(r"sign(?:ed|ing)?(?![ -](?:in|up))|signoffs?|signature|closing|footer").search(self.bare):
            new, old = self.correction.new_sign_off, sign_off_of(before)
            if new and self.correction.added(new) and not self.names_its_task(new):
                yield from about("closes", [new])
            elif self.is_against:
                yield from about("never_closes", [old])
        elif CLOSING.search(self.bare):
            # "End by asking if there is anything else" nearly spells out the sentence that the edit added.
            last = regex.split(r"(?<=[.!?])\s+|\n", after[-limits.PHRASE :])[-1]
            words, said = words_of(last), set(words_of(self.text))
            if len(words) > 2 and sum(each in said for each in words) >= 0.75 * len(words):
                yield from about("closes", [last.rstrip(".!?")])

    def forbidden(self) -> Iterator[Check]:
        """Yield the words that the point names as unwanted, with the rest of their family."""
        named = self.unwanted or self._objects(_FORBIDDEN_WORDS)
        named = named or (self._objects(_EXAMPLES) if self.is_against else [])
        family = next((words for words in self._families() if any(map(self.correction.removed, words))), ())
        phrases = [*(form for each in named for form in self._forms(each)), *family]
        if not named:
            phrases += [
                each
                for each in self._objects(_DISPLACED)
                if not regex.search(r"\d", each) and each not in STOP_WORDS
            ]
        yield from about("never", (each for each in phrases if not self.correction.kept(each)))
        for each in named:
            # Only its capitals were wrong, which a phrase does not see.
            if len(each) < 60 and any(
                each != other and each.lower() == other.lower() for _, some in self.lists for other in some
            ):
                yield Check(
                    kind="pattern",
                    pattern=rf"(?-i:\b{regex.escape(each, literal_spaces=True)}\b)",
                    present=False,
                )

    def perhaps_forbidden(self) -> Iterator[Check]:
        """Yield unwanted words that the point does not mark as words, so that they may be a task's matter."""
        things = [
            each
            for each in self._objects(_FORBIDDEN_THINGS)
            if not is_empty(each) or _PRONOUN.fullmatch(each)
        ]
        yield from about(
            "never", (form for each in things for form in self._forms(each) if not self.correction.kept(form))
        )
        if self.is_against or _ABOUT_WORDING.search(self.bare) or not self.english:
            runs = [run for run in self._runs(self.correction.before.own) if self.correction.removed(run)]
            yield from about("never", (each for each in runs if self._stands_out(each)))
            if cue(r"this|that|these|it").search(self.bare) or not self.english:
                passages = (each for each in self.quoted if len(each.split()) <= _WORDS_IN_A_PHRASE)
                yield from about(
                    "never", (each.strip(" .,") for each in passages if self.correction.removed(each))
                )

    def demanded(self) -> Iterator[Check]:
        """Yield what the point asks an output to say."""
        for lead, phrases in self.lists:
            fixed = [each for each in map(self._longest_fixed, phrases) if each not in self.unwanted]
            if cue(f"{_FOR_EXAMPLE}|like").search(lead) or not fixed:
                continue
            if len(fixed) > 1 and regex.search(rf"{HIDDEN},? or {HIDDEN}", self.bare):
                either = "|".join(regex.escape(each, literal_spaces=True) for each in fixed)
                if len(either) < limits.PHRASE // 2:
                    yield Check(kind="pattern", pattern=rf"(?<!\w)(?:{either})(?!\w)")
            elif not self.unwanted and not cue("instead").search(self.bare):
                yield from about("always", fixed)
        if self.lists or cue(r"(?:don'?t|do not|never)(?! forget)|stop|avoid").match(self.bare):
            return
        yield from self._demanded_without_quotes()

    def _demanded_without_quotes(self) -> Iterator[Check]:
        if (said := _DICTATED.search(self.text)) and not any(map(self._is_of_task, said[1].split())):
            yield from about("always", [said[1]])
        if cue(r"apologi[sz]e|apology|say sorry").search(self.bare):
            yield Check(kind="pattern", pattern=r"\b(?:sorry|apolog)")
        if not self.english:
            runs = [run for run in self._runs(self.correction.after.whole) if self.correction.added(run)]
            yield from about(
                "always", sorted((run for run in runs if " " in run or _LITERAL.search(run)), key=len)[-1:]
            )
        elif asking := _ASKS_FOR.search(self.bare):
            yield from about("always", self._new_matter(asking.end() if asking[0] != "missing" else 0))

    def _new_matter(self, start: int) -> list[str]:
        """List the fewest words that show the matter which the point asks for and the edit added."""
        rest = rf"[.!?]\s|,? (?:because|so that|since) |\b(?:{_FOR_EXAMPLE})\b|, like "
        sentence = regex.split(rest, self.text[start:])[0]
        chunks = [
            " ".join(words)
            for run in self._runs(self.correction.after.whole, sentence)
            for is_matter, words in groupby(run.split(), lambda word: not is_empty(word))
            if is_matter
        ]
        new = [
            each for each in chunks if self.correction.added(each) and not self.correction.is_in_task(each)
        ]
        if not new:
            stems = regex.findall(r"\b(\w{4,})ing\b", sentence)
            new = [each for stem in stems for each in (stem, f"{stem}e") if self.correction.added(each)]
        new = [each for each in new if " " in each] or new if ":" in sentence else new
        if literal := [each for each in new if _LITERAL.search(each)]:
            return [
                " ".join(word for word in each.split() if regex.search(r"[\d.@/]", word))
                for each in literal[:2]
            ]
        return [
            each
            for each in new
            if len(each) > 2 and not _VARIES.search(each) and not _ASKS_FOR.fullmatch(each)
        ][:2]

    def _families(self) -> list[Sequence[str]]:
        """List the families that the point names, first those of which the edit left no word."""
        named = [words for name, words in FAMILIES if name.search(self.bare)]
        gone = [words for words in named if not any(map(self.correction.kept, words))]
        return [*gone, *(named if self.is_against else [])]

    def _forms(self, phrase: str) -> list[str]:
        if not self.english or not phrase.isascii() or len(phrase) < 4:
            return [phrase]
        seen = (phrase + ending for ending in ("s", "es", "d", "ed", "ing"))
        return [*inflections(phrase), *filter(self.correction.removed, seen)]

    def _objects(self, pattern: regex.Pattern[str]) -> list[str]:
        """List the words that follow a cue, where the edit removed at least one of them."""
        for found in islice(pattern.finditer(self.bare), 8):
            listed = regex.split(
                r",? (?:n?or|and) |\s*[,/\n]\s*(?:[-*•] )?", self.text[slice(*found.span("words"))]
            )
            listed = [each.strip("-*• ") for each in listed if 0 < len(each.split()) <= 7][
                : limits.PHRASES_A_CHECK
            ]
            listed = [
                each
                for each in listed
                if each.lower() not in ("it", "that", "this", "them", "so", "the")
                # A reason that follows the list is no part of it.
                and (self.correction.removed(each) or not cue("it|that|they|he|she").match(each))
            ]
            listed = [regex.sub(r"\btheir\b", "your", each) for each in listed]
            if any(self.correction.removed(form) for each in listed for form in self._forms(each)):
                return listed
        return []

    def _runs(self, within: Words, text: str | None = None) -> Iterator[str]:
        """Yield the longest runs of the point's words that a text has, without empty words at their ends."""
        for clause in regex.split(r"[,;:.!?]\s|\n", self.text if text is None else text):
            tokens, start = _TOKEN.findall(clause), 0
            while start < len(tokens):
                end = start
                while end < min(len(tokens), start + _WORDS_IN_A_PHRASE) and within.has(
                    Phrase(" ".join(tokens[start : end + 1]))
                ):
                    end += 1
                if full := [place for place in range(start, end) if not is_empty(tokens[place])]:
                    yield " ".join(tokens[full[0] : full[-1] + 1])
                start = max(end, start + 1)

    def _stands_out(self, run: str) -> bool:
        if self.english:
            is_marked = _ABOUT_WORDING.search(self.bare) and not self.correction.is_in_task(run)
            return is_style(run) or bool(
                is_marked and self.correction.picked_out(run) and not _VARIES.search(run)
            )
        return len(run) > 4 and self.correction.picked_out(run) and not self.correction.is_in_task(run)

    def _spelled_out(self, output: Words, *, at_start: bool) -> list[str]:
        """Find the longest run of the point's unquoted words that opens or closes an output."""
        tokens = list(_TOKEN.finditer(self.text))[:80]
        found = []
        for first, token in enumerate(tokens):
            is_announced = regex.search(
                r"(?i)(?:\b(?:with|as|say|saying|use|be|is|to|now)|[:\u2013—-])\s*$",
                self.text[: token.start()],
            )
            if not is_announced and not (first and token[0][0].isupper()):
                continue
            for last in tokens[first : first + _WORDS_IN_A_PHRASE]:
                run = self.text[token.start() : last.end()]
                is_whole = regex.match(
                    r"(?i)\s*(?:$|[^\w\s])| (?:and|not|instead|rather|from|every|each|on|in|at|please"
                    r"|now|then|followed|plus|going|like)\b",
                    self.text[last.end() :],
                )
                words = " ".join(words_of(run))
                if (
                    is_whole
                    and (output.opens if at_start else output.closes)(Phrase(words))
                    and (run[0].isupper() or not is_empty(run))
                ):
                    # The output's own punctuation is the one to ask for.
                    found.append(_as_written(run, output.text, at_start=at_start))
        return sorted(found, key=len)[-1:]

    def _fixed_parts(self, phrase: str) -> list[str]:
        """Split a phrase at its blanks, such as "<name>", unless an output has it just so."""
        return (
            [phrase]
            if self.correction.kept(phrase) or self.correction.removed(phrase)
            else _BLANK.split(phrase)
        )

    def _longest_fixed(self, phrase: str) -> str:
        return max(self._fixed_parts(phrase), key=len).strip(" ,") or phrase

    def _fixed_opening(self, phrase: str) -> str:
        """Cut an opening off where it starts to vary by task: "Hi Olga," gives "Hi"."""
        phrase = self._fixed_parts(phrase)[0].strip()
        if (
            (greeting := _GREETING.match(phrase))
            and (name := regex.match(r",? (\p{Lu}\w+)", phrase[greeting.end() :]))
            and not _NO_NAME.fullmatch(name[1])
        ):
            return greeting[0]
        for token in list(_TOKEN.finditer(phrase))[1:]:
            if self._is_of_task(token[0]):
                return phrase[: token.start()].rstrip(" ,#")
        return phrase

    def names_its_task(self, phrase: str) -> bool:
        return any(map(self._is_of_task, _TOKEN.findall(phrase)))

    def _is_of_task(self, word: str) -> bool:
        """Say whether a word is a name or a number that comes from the task."""
        if (not word[0].isupper() and not word[0].isdigit()) or word.casefold() in STOP_WORDS:
            return False
        return bool(
            regex.search(
                rf"(?<![.!?]\s|^|\n)\b{regex.escape(word)}\b|(?m:^){regex.escape(word)}\W*\Z",
                self.correction.task.text[:20_000],
            )
        ) and not _NO_NAME.fullmatch(word)


def is_style(phrase: str) -> bool:
    """Say whether a phrase is a habit of style rather than a task's matter."""
    adverb = regex.fullmatch(r"(?i)(?!month|week|year|quarter|supp|app|fami)\w{4,}ly", phrase)
    return bool(adverb) or not STYLE_WORDS.isdisjoint([phrase.casefold(), *words_of(phrase)])


def _as_written(run: str, output: str, *, at_start: bool) -> str:
    if not run[:1].isalnum() and run in (output[:400] if at_start else output[-400:]):
        return run
    words = r"\W+".join(map(regex.escape, regex.findall(r"\w+", run)))
    found = words and regex.findall(words, output[:400] if at_start else output[-400:], regex.IGNORECASE)
    return str(found[0 if at_start else -1]) if found else run
