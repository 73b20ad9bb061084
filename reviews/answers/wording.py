"""Words a worker's question and a person's answer as a lesson, unless they are about one case.

A person still reads the result. The words sought are mostly English; details are found in any language.
"""

import re
from collections.abc import Callable, Iterable

import regex

from foundation import limits
from foundation.text import one_line
from workspaces.privacy.formats import DetailKind
from workspaces.privacy.identifiers import Identifier

QUESTION_CHARACTERS = 300
# A shorter answer says too little without its question.
FEWEST_WORDS_ALONE = 4


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(patterns)})(?!\w)", re.IGNORECASE)


_PERSON = "customer|client|user|caller|sender|buyer|guest|patient|applicant|candidate|tenant|member|person"
_CASE = (
    "order|account|case|ticket|invoice|booking|parcel|package|payment|transfer|charge|card|refund|claim|"
    "request|complaint|subscription|task|message|e-?mail|letter|reply|file|document|paper|report|item"
)
_ONE_CASE = _any_of(
    "he|she|him|his|hers?",
    rf"(?:this|that|these|those|their) (?:\w+ )?(?:{_PERSON}|{_CASE}|address|name|one|time)s?",
    rf"(?<!tell )the (?:{_PERSON})",
    # What happened is no rule.
    r"(?:did|was|were|ha(?:s|ve|d)) (?:the|they|it)|(?:it|they|we) (?:was|were)|they(?: have|'ve) been",
    # Nor is how one case stands.
    rf"(?:^is|(?:why|where) is|will) the (?:{_CASE})(?: (?!polic|form|page|fee|limit)\w+)?(?=\s*\?)",
    r"the (?:balance(?=\s*\?)|[£$€]\d[\d.,]*(?=\s*\?))|do they want",
    rf"(?:on|of|for) the (?:{_CASE})(?=\s*\?)|the (?:first|second|former|latter)(?: one)?(?=\W*$)",
    rf"(?:which|what) (?:{_PERSON}|{_CASE})s? (?:is|are|was|were|do|does|did|should)",
    r"(?:the|their) (?:\w+ )?(?:order|account|ticket|invoice|booking|tracking|reference) (?:number|no|id)",
    r"(?:just|only|this) (?:this )?once|one-off|(?:an|one-time) exception|for now|in this instance",
    "today|tonight|tomorrow|yesterday|attached|which of (?:the|these)",
    r"diese[rmn]? (?:kund\w+|bestellung|fall)|diesmal|ausnahmsweise",
    r"ce(?:tte)? (?:cliente?|commande|fois)|est[ea] (?:clienta|cliente|pedido|vez)",
)
_SECRET = _any_of(
    r"pass(?:word|wort|code|phrase)s?(?! (?:resets?|rules?|polic|must|need|expire))|mot de passe|contraseña",
    r"(?:api|secret|private|access|licen[cs]e|ssh|wi-?fi)[ _-]?(?:key|token)s?",
    r"secret|token|credentials?|log-?in(?= is|\?|:)",
    r"(?:security|verification|one-time|2fa|door|access|login) code",
    r"(?:the|my|our) pin|pin(?= is|:)|otp|cvv|cvc",
    r"(?=[\w-]{0,60}\d)(?=[\w-]{0,60}[a-z])\w{20,}|\w{1,20}://[^\s/:]{1,80}:[^\s@]{1,80}@\w+",
)
_NO_ANSWER = _any_of(
    r"(?:don't|do not) know|no idea|not sure|never ?mind|up to you|(?:your|best) (?:judge?ment|guess|call)",
    r"(?:i'll|i will|let me) (?:check|ask|find|look|handle|do|get)|(?:skip|ignore|leave) (?:it|that|this)",
    r"^(?:go ahead|go on|carry on|continue|proceed|try again|stop)\W*$",
)
# It leans on something that was said before.
_LEANS = _any_of(
    r"(?<!is )(?<!does )it(?! takes)|they|them|these|those|the (?:first|second|former|latter)",
    r"(?:this|that|so)(?=\s*[.?!,])|(?:is|does|was) (?:this|that)|which one",
)
_GENERAL = _any_of(
    "always|never|usually|normally|every|everyone|any|all|policy|as a rule|in general|from now on",
    r"^(?:\w+ ){0,2}\w{2,}[^\Wsiu]s (?:are|take|cost|go|get|need|must|can|have|last|arrive|ship|expire)",
)
_OURS = _any_of("we|our|us|support|team|office|company|department|desk|returns|escalat\\w+|unser\\w*|notre")
_CONTACTS = (DetailKind.NAME, DetailKind.ADDRESS, DetailKind.EMAIL, DetailKind.PHONE)
_YES_OR_NO = re.compile(r"^(?:yes|no|ok|okay|sure)\b[\s,.:;!-]+", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<!\bM[rs]\.)(?<!\bMrs\.)(?<!\bDr\.)(?<=[.?!])\s+|(?<=[。\uff1f])|\n+")
# What a text box would hide from the person who decides. Some scripts need the two joiners.
_UNSEEN = regex.compile(r"[[\p{Default_Ignorable_Code_Point}\p{Cc}]--[\s\u200c\u200d]]", regex.V1)

_NEGATION = _any_of(r"no|not|never|cannot|\w+n['\u2019]t")
_FILLER_WORDS = """a an the i we our us you it is are be do does can should will what when where which who how
    long much many to of for in on at and that yes no not never cannot don doesn t s answer usually please"""
_FILLERS = frozenset(_FILLER_WORDS.split())
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
_DIGITS = {word: str(number) for number, word in enumerate(_NUMBER_WORDS.split())}

Details = Callable[[str], list[Identifier]]


def lesson_from(question: str, answer: str, *, of_task: Details, of_anybody: Details) -> str:
    """Word the lesson, or return "". `of_task` finds the details that a text shares with its task, and
    `of_anybody` all of them."""

    def is_particular(text: str) -> bool:
        if _ONE_CASE.search(text) or any(each.is_personal for each in of_task(text)):
            return True
        is_ours = _OURS.search(text)
        return any(each.is_personal and not (is_ours and each.kind in _CONTACTS) for each in of_anybody(text))

    asked, answer = core_of(question), _seen(answer).strip()
    both = f"{asked}\n{answer}".replace("\u2019", "'")
    if not answer or len(answer) > limits.NOTE - 2 * QUESTION_CHARACTERS:
        return ""
    if _SECRET.search(both) or _NO_ANSWER.search(answer.replace("\u2019", "'")):
        return ""
    if asked and not is_particular(both):
        return f"{opening_for(question)} {answer}"
    rule = _YES_OR_NO.sub("", answer)
    stands_alone = len(rule.split()) >= FEWEST_WORDS_ALONE and _GENERAL.search(rule)
    return (
        rule[0].upper() + rule[1:]
        if stands_alone and not (_LEANS.search(rule) or is_particular(rule))
        else ""
    )


def opening_for(question: str) -> str:
    return f"The answer to “{core_of(question)}” is:"


def core_of(question: str) -> str:
    """Keep the sentences that ask, with those before only if they lean on them. "" if nothing is there."""
    sentences = [each.strip() for each in _SENTENCE_END.split(_seen(question)) if each.strip()]
    asking = [place for place, each in enumerate(sentences) if each.rstrip('*_"”)').endswith(("?", "\uff1f"))]
    core = " ".join([sentences[place] for place in asking] or sentences)
    if asking and _LEANS.search(core):
        if not asking[0] and len(core.split()) <= FEWEST_WORDS_ALONE:
            return ""
        core = " ".join(sentences[: asking[-1] + 1])
    return one_line(core, QUESTION_CHARACTERS)


def is_said_in(lessons: Iterable[str], question: str, answer: str) -> bool:
    """Say whether a lesson has the answer's words, on the question's subject, and does not deny them."""
    claims = [f"{core_of(question)} {answer}"]
    if _GENERAL.search(rule := _YES_OR_NO.sub("", answer)) and len(rule.split()) >= FEWEST_WORDS_ALONE:
        claims.append(rule)
    sought = [(stems, _denies(claim)) for claim in claims if (stems := _stems(claim))]
    return any(
        stems <= said and denies == _denies(lesson)
        for lesson in lessons
        for said in [_stems(lesson)]
        for stems, denies in sought
    )


def _denies(text: str) -> bool:
    return bool(_NEGATION.search(text))


def _stems(text: str) -> set[str]:
    words = (word for word in re.findall(r"\w+", text.casefold()) if word not in _FILLERS)
    return {_DIGITS.get(word) or word.removesuffix("s") for word in words}


def _seen(text: str) -> str:
    return _UNSEEN.sub("", text)
