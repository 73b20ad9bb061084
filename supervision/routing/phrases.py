"""Cuts missions and requests into the pieces that are compared. It recognises asks only in English."""

import re
from collections.abc import Iterable

from foundation.llm.similarity.ranking import passages
from foundation.llm.similarity.words import content_words
from foundation.text import one_line
from tasks.files.models import StoredFile
from tasks.files.text import start_of
from tasks.models import Event, Task

EXCERPT = 4_000
MOST_PHRASES = 80
MOST_PARTS = 12
_GAP = "\n[…]\n"
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。\uff01\uff1f])|\n")
_NEXT_PART = re.compile(r"[,;]? and (?:also|then) |[,;] (?:also|then),? ")
_CLAUSE_END = re.compile(r"[,:;、\uff0c\uff1a\uff1b]")
_CONJUNCTION = re.compile(r"\b(?:and|or)\b")
_BULLET = re.compile(r"^[ \t]*(?:[-*•]|\(?\d{1,2}[.)])[ \t]+", re.MULTILINE)
# What the worker is told not to do, as against “parcels that never arrive”.
_EXCLUSION = re.compile(
    r"(?:(?:^|[,;] |\b(?:you|but|and) )(?:never|do not|don['\u2019]t)|\b(?:but not|except))\b.*",
    re.IGNORECASE,
)
# All e-mails are alike in these, so they would make any two look like the same request.
_COURTESY = re.compile(
    r"""^[> \t]*(?:(?:From|To|Cc|Sent|Date):\ .*|(?:Dear|Hi|Hello)\b[^\n.?,]{0,30},[ \t]*$)
    |\b(?:I\ )?hope\ (?:you|this|all)\b[^\n.!]{0,60}\b(?:well|weekend|good)\b[^\n.!]{0,40}[.!]
    |\b(?:thank(?:s|\ you)\ (?:so\ much|very\ much|in\ advance|for\ your)|let\ me\ know\ if\ you
        |sorry\ for\ the\ (?:long|late|delay)|look(?:ing)?\ forward\ to)\b[^\n.!,?]{0,50}[.!,]""",
    re.MULTILINE | re.VERBOSE | re.IGNORECASE,
)
_SIGNATURE = re.compile(
    r"^[> \t]*(?:(?:best|kind|warm) (?:regards|wishes)|regards|best|(?:yours )?sincerely|cheers|thanks|--)"
    r"[, ]*\n(?:.+\n?){0,8}(?:\n+.*\bconfidential\b.*)?",
    re.MULTILINE | re.IGNORECASE,
)
_PASTED = re.compile(
    r"""^[ \t]*(?:```|~~~|>|\|.*\||diff\ -|---|@@\ |Traceback\ |Subject:\ |On\ .{5,80}\ wrote:
        |(?:From|To|Sent):\ |(?:Dear|Hi|Hello|Hey)\b[^\n.?]{0,30}$)
    |(?P<lead>\b(?:this|these|following|below|wrote|writes|says|asks)\b[^\n.:]{0,60}:)
        (?!\s*(?:[-*•]|\d[.)])\ )\s
    |(?<!\w)["“](?=[^"”]{60})""",
    re.MULTILINE | re.VERBOSE | re.IGNORECASE,
)
# After these comes a kind of work, and then a subject that may be any workspace's.
_MAKING = """analyse analyze classify compose draft edit proofread review rewrite summarise summarize tag
    triage write""".split()
# After one of those, these only say what should be in the result.
_TELLING = """add answer check describe explain give identify list look put recommend show suggest tell verify
    what how when where which why who""".split()
# Verbs that can only qualify a job (keep, mention, include, use) are left out.
_DOING = """arrange assess audit book build calculate call cancel change chart choose clean collect compare
    compile compute convert count create debug define delete deploy design document draw email estimate
    evaluate extract file find fix forecast freeze gather generate get help implement investigate migrate
    order outline pay plan play plot post prepare produce publish rank refactor refund remind remove renew
    reply report research reserve reset respond run schedule search send set sort test track transfer
    translate turn tweet update""".split()
_LEAD_IN = r"(?:(?:please|also|then|next|first|finally|after that|and|(?:can|could|would) you),?\s+){0,4}"
_WISH = r"(?:i|we)(?: also)?(?: need| want| would like|['\u2019]d like)"
_QUESTION = r"(?:is|are|am|do|does|did|can|should|will|has|have) (?:i|we|my|our|the|there|it|you)"
_VERB = rf"(?:{'|'.join([*_MAKING, *_TELLING, *_DOING])}|make(?! sure| it)|{_WISH}|{_QUESTION})"
_ASK = re.compile(rf"{_LEAD_IN}(?P<verb>{_VERB})\b", re.IGNORECASE)
_NEXT_ASK = re.compile(rf"(?:[,;]|\s(?:and|then))\s(?={_LEAD_IN}{_VERB}(?:['\u2019]s)?\s)", re.IGNORECASE)
_SUBJECT = re.compile(r"[:,]|\s(?:about|on|for|to|that|which|whose|who|saying|explaining|announcing)\s")
FILES = 3
CHARACTERS = 300
NAME = 60
# Of a larger file only the name is used, since the requests behind it would wait while it is read.
BYTES = 2_000_000


def excerpt(text: str, length: int = EXCERPT) -> str:
    """Shorten a text to its start and its end, which is where people say what they want."""
    if len(text) <= length:
        return text
    tail = length // 4
    return text[: length - tail - len(_GAP)] + _GAP + text[-tail:]


def gist(text: str) -> str:
    """Reduce a request or a sample to what is compared, without greetings and signatures."""
    if "\n" not in text:
        return excerpt(text)
    short = excerpt(text, 2 * EXCERPT)
    return excerpt(_COURTESY.sub("", _SIGNATURE.sub("", short)).strip() or short)


def phrases_of(name: str, mission: str) -> list[str]:
    """List the mission as a whole, and then each thing that it names, since a request is about one."""
    sentences = [_EXCLUSION.sub("", sentence) for sentence in sentences_of(mission)]
    clauses = [clause for sentence in sentences for clause in _CLAUSE_END.split(sentence)]
    items = [item for clause in clauses for item in _CONJUNCTION.split(clause)]
    phrases = distinct([phrase.strip(" .") for phrase in (*clauses, *items)])
    if len(phrases) > MOST_PHRASES:
        phrases = distinct([*phrases[: MOST_PHRASES // 2], *_spread(distinct(sentences), MOST_PHRASES // 2)])
    return list(dict.fromkeys([f"{name}: {' '.join(sentences)}"[:EXCERPT], *phrases]))


def parts_of(text: str) -> list[str]:
    """Split a text into sentences, or into passages where there are too many of those."""
    parts = distinct([part for sentence in sentences_of(text) for part in _NEXT_PART.split(sentence)])
    return parts if len(parts) <= MOST_PARTS else _spread(passages(text), MOST_PARTS)


def sentences_of(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_END.split(_BULLET.sub("", text)) if sentence.strip()]


def distinct(texts: list[str]) -> list[str]:
    return [text for text in dict.fromkeys(texts) if content_words(text)]


def _spread(texts: list[str], count: int) -> list[str]:
    if len(texts) <= count:
        return texts
    return [texts[index * (len(texts) - 1) // (count - 1)] for index in range(count)]


def own_words(text: str) -> str:
    """Return what the requester wrote before anything that they pasted."""
    pasted = _PASTED.search(text)
    return text[: pasted.end() if pasted["lead"] else pasted.start()].strip() if pasted else text


def asks_in(text: str) -> list[str]:
    """List the separate jobs that the requester asks for, as against what they tell or paste."""
    asks: list[str] = []
    is_making = False
    for clause in (part for sentence in sentences_of(own_words(text)) for part in _NEXT_ASK.split(sentence)):
        verb = found["verb"].lower() if (found := _ASK.match(clause)) else ""
        if verb and not (is_making and verb in _TELLING):
            asks.append(clause.strip(" ,"))
            is_making = verb in _MAKING
    return distinct(asks)[:MOST_PARTS]


def kind_of_work(ask: str) -> str:
    """Cut “Write an e-mail about late parcels” to “Write an e-mail”, or to "" if it names no kind of work."""
    found = _ASK.match(ask)
    if found is None or found["verb"].lower() not in _MAKING:
        return ""
    return _SUBJECT.split(ask[found.start("verb") :], maxsplit=1)[0]


def with_attachments(text: str, files: Iterable[StoredFile], *, is_quick: bool = False) -> str:
    """Add the start of each file, since "Have a look at this" says nothing about whose work it is. Each file
    is one quoted line, so that nothing in it is taken for something that the request asks."""
    chosen = sorted(files, key=lambda file: file.filename)[:FILES]
    lines = [_attachment_line(file, CHARACTERS // len(chosen), is_quick) for file in chosen]
    return "\n".join([text, *lines])


def routed_text(task: Task) -> str:
    """Return a task's text as the router saw it, or would have. It can be called in a transaction."""
    return with_attachments(
        task.brief, task.attachments.filter(event__kind=Event.Kind.CREATED), is_quick=True
    )


def _attachment_line(file: StoredFile, length: int, is_quick: bool) -> str:
    start = start_of(file, 2 * length, is_quick=is_quick) if file.size <= BYTES else ""
    return f"> Attached {one_line(file.filename, NAME)}: {one_line(start, length)}".removesuffix(": ")
