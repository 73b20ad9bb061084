"""Finds the situation that a point of a note is for, such as "a card is lost or stolen"."""

import regex

from foundation import limits
from reviews.notes.cues import FILLER, ORDER, STOP_WORDS, VERB, any_case, any_of, cue, hidden

_ANY_TASKS = any_of(
    """messages? questions? quer(?:y|ies) requests? tickets? cases? e-?mails? repl(?:y|ies) answers?
    responses? issues? problems? papers? abstracts? articles? summar(?:y|ies) tasks? reports? posts?
    [ie]nquir(?:y|ies) customers? clients? users? people ones anything anyone someone work"""
)
# Each of these is a situation by itself.
_SOME_TASKS = r"(?:complaints?|disputes?|(?<!\bin )orders?)"
_TASKS = f"(?:{_ANY_TASKS}|{_SOME_TASKS})"
_IF = (
    r"(?:when(?:ever)?|if|should(?= an? | they | the )|where(?:ver)?|in case(?: of)?|in "
    r"(?:cases|the event) (?:of|where)|"
    r"(?:any|every|each) ?time"
    r"|wenn|falls|bei|si|quand|lorsque|cuando|quando|если|когда)"
)
_ABOUT = (
    r"(?:about|on|regarding|concerning|involving|from|where|that|which|who|asking|mentioning"
    r"|related to|to do with)"
)
_START = rf"^{FILLER}{{0,4}}(?:only )?"
# A verb after one of these belongs to the situation: "if they ask".
_NO_SUBJECT = (
    r"(?<!\b(?:they|you|we|i|to|an?|the|their|customers|people|users|clients|not|n't|can|or|and|is|has))"
)
# After one of these, "for" names no situation: "say sorry for delays".
_NO_OBJECT = (
    r"(?<!\b(?:ask|thanks?|them|sorry|wait|look|check|apply|pay|charges?|fees?|reasons?|app|us|page))"
)
_REST = r"[^,;:.!?()\n\u2013—]"
_KIND = rf"(?:(?!(?:{'|'.join(sorted(STOP_WORDS - {'up', 'and', 'or'}))}) )[\w/-]+ ){{1,4}}"
_TASKS_OF_A_KIND = rf"(?:{_KIND}{_TASKS}|{_SOME_TASKS})"
# What stands before a colon may only announce the rule.
_LABEL = r"[^:]*\b(?:rules?|notes?|reminders?|policy|guide\w*|tips?|feedback|again|said|told|team|editor)\b"
_LONGEST_READ = 600
_PATTERNS = [
    any_case(pattern)
    for pattern in (
        rf"{_START}(?:{_IF}|for) (?P<when>{_REST}+?){_NO_SUBJECT} "
        r"(?:(?:we|you) (?:always|never|should|must)|always|please)\b",
        rf"{_START}(?:{_IF}|for) (?P<when>{_REST}+(?:, (?!{ORDER}){_REST}{{1,30}}(?=,))*?)"
        rf"(?:[,:\u2013—]| -) ?(?=then |{ORDER})",
        rf"{_START}(?:{_IF}|for) (?P<when>{_REST}+)(?:[,:\u2013—]| - )",
        rf"{_START}(?:on|in|with) (?P<when>{_REST}*\b{_TASKS}\b{_REST}*|{_REST}+ \w+s)[,:]",
        rf"{_START}(?:{_IF}|for) (?P<when>\S+(?: \S+)+?){_NO_SUBJECT} (?=then |{ORDER})",
        rf"{_START}(?:on|in|with) (?P<when>{_TASKS_OF_A_KIND}) (?={ORDER})",
        rf"{_START}(?:always )?(?:open|start|begin|end|close|finish|sign(?: off)?+)\K (?:all |any |every )?"
        rf"(?P<when>{_TASKS_OF_A_KIND}) (?:with|as|by)\b",
        rf"{_START}(?!{ORDER})(?:(?:all|any|every|an?) )?"
        rf"(?P<when>{_TASKS_OF_A_KIND}|(?:[\w-]+ )?{_TASKS} (?:{_ABOUT}|to|of) {_REST}+?)"
        r"(?::| (?:should|must|needs?|ha(?:ve|s) to|always|never|gets?|ought)\b)",
        rf"{_START}(?:(?:as|since|because) )?(?:this|it)(?: one)?(?:'s| is| was) (?:about (?P<when>{_REST}+?)"
        rf"|an? (?P<when>{_TASKS_OF_A_KIND}|{_TASKS} {_ABOUT} {_REST}+?))(?:[,.;:]| -| so) ",
        rf"{_START}(?!{ORDER}|wh[ya]|where)(?P<when>{_REST}{{4,50}})(?:\?| ?->| →| =>) (?={ORDER})",
        rf"{_START}(?!{ORDER}|{_LABEL})(?P<when>\w+(?:,? [\w-]+){{1,7}}): (?=always|never)",
        r"(?<!\b(?:even|as|know|ask|asking|ask them|asking them|check|see|say|them|us|sorry|explain"
        r"|state|mention|and)) \(?(?:only )?"
        rf"(?:when(?:ever)?|if|(?:any|every) ?time) (?P<when>{_REST}+)",
        rf" (?:for|in|on|to|with) (?:all |any |every )?(?P<when>{_TASKS} {_ABOUT} {_REST}+)",
        rf" (?:for|in|on) (?:all |any |every )?(?P<when>{_TASKS_OF_A_KIND}(?<=s))\b",
        rf"\b(?:mention|say|tell|add|include|link|give|point|remind|end|start)\b{_REST}+{_NO_OBJECT}\K"
        rf" (?:for|in cases? of) (?:all |any )?(?P<when>(?:{_KIND})?[\w-]+s)\W*$",
        rf"\b(?:all|any|every|each) (?P<when>{_TASKS} (?:about|regarding|concerning) {_REST}+?)"
        r"(?= with\b|\W*$)",
    )
]
# Words that name no kind of task. A situation needs one that is not among them.
_VAGUE = cue(
    rf"{_ANY_TASKS}|"
    + any_of(
        r"""they're numbered bulleted shorter
        (?:start|end)ing a about address(?:ing)? again all an and answering any anything apologi[sz]\w+
        applicable appropriate are at be being brand brevity can case clarity clos(?:e|ing) compliance
        consistency could customer's details do does done doubt dr drafts? each else emojis? end ever every
        everything example fact final finish(?:ing)? first formal further future general god's good goodness
        greet(?:ings?)? help house i in instance instructions is it it's its just kind last legal like
        lines? long me moment most much my möglich necessary needed new next not now of off once one
        open(?:ing)? other our outputs? particular plain plaît please posible possible readability ready
        reasons? record refer(?:ring)? reference relevant replying required respond(?:ing)? s sake second
        sentences? short sign(?:ing)?(?:-?offs?)? similar simplicity single so sort start starters steps
        style such summari[sz](?:e|ing) support sure that the them these they thing things this those time
        tl to tone too type unsure us vous way we what words? wordy worth would writ(?:e|ing) you you're
        your"""
    )
)
# About the output or its writing, which says nothing of the task.
_ABOUT_WRITING = regex.compile(
    rf"(?:you(?:'re| are)?|we) (?:{VERB}|mean|need|want|have|must|can)\b|(?:they|you) (?:need|have) "
    r"(?:any|more|further)"
    r"|\d|(?:list|us|mention|nam|giv|referr|sign|quot|cit|describ)ing\b|(?:the )?\ue000+$",
    regex.IGNORECASE,
)
# What follows is an exception, or only the plainest case: "even for complaints".
_NOT_ITS_SITUATION = regex.compile(
    r"(?i)\b(?:except|other than|but not|even|especially|particularly|including) \(?(?:\w+ ){1,2}$"
)
_NAMES_TASKS = cue(
    rf"{_TASKS} {_ABOUT}|(?:answer|reply|respond|summari[sz]e)(?:ing)?(?: to)? an?|(?:talk|writ)\w+ about"
)


def situation_in(text: str) -> tuple[str, str]:
    """Return the situation that a point names, or "", and the point without it."""
    bare = hidden(text)[:_LONGEST_READ]
    sentences = [0, *(each.end() for each in regex.finditer(r"[.!?\n]\s+", bare))][:4]
    for pattern in _PATTERNS:
        for start in sentences if pattern.pattern.startswith("^") else [0]:
            if (found := pattern.search(bare[start:])) and _is_situation(found["when"]):
                first, last = (start + place for place in found.span("when"))
                if _NOT_ITS_SITUATION.search(bare[:first]):
                    continue
                rest = f"{text[: start + found.start()]} {text[last:].lstrip(',: ')}"
                return text[first:last].strip(), rest.strip()
    return "", text


def _is_situation(words: str) -> bool:
    if len(words) > limits.WHEN or (_ABOUT_WRITING.match(words) and not _NAMES_TASKS.search(words)):
        return False
    return bool(regex.search(r"[\w\ue000]", _VAGUE.sub("", words)))
