"""Finds what a request asks for, as against what it tells or has pasted in. It knows only English."""

import re

from supervision.routing.texts import MOST_PARTS, distinct, sentences_of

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


def own_words(text: str) -> str:
    """What the requester wrote before anything that they pasted."""
    pasted = _PASTED.search(text)
    return text[: pasted.end() if pasted["lead"] else pasted.start()].strip() if pasted else text


def asks_in(text: str) -> list[str]:
    """The separate jobs that the requester asks for."""
    asks: list[str] = []
    is_making = False
    for clause in (part for sentence in sentences_of(own_words(text)) for part in _NEXT_ASK.split(sentence)):
        verb = found["verb"].lower() if (found := _ASK.match(clause)) else ""
        if verb and not (is_making and verb in _TELLING):
            asks.append(clause.strip(" ,"))
            is_making = verb in _MAKING
    return distinct(asks)[:MOST_PARTS]


def kind_of_work(ask: str) -> str:
    """“Write an e-mail” for “Write an e-mail about late parcels”, or "" if it names no kind of work."""
    found = _ASK.match(ask)
    if found is None or found["verb"].lower() not in _MAKING:
        return ""
    return _SUBJECT.split(ask[found.start("verb") :], maxsplit=1)[0]
