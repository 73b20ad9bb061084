"""Tells talk about the team from work, with no chat model. See benchmarks/talk.py.

It knows only English. The routing model, where that is called anyway, catches what it misses.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from foundation.accounts.actors import Actor, ActorKind
from foundation.errors import NotAllowed
from foundation.llm.similarity.embeddings import Embedder, Vectors, cosines, embedder
from foundation.llm.similarity.words import can_read, content_words, unrelated_cosine
from supervision.requests.models import Request
from supervision.routing.matcher import Matcher
from supervision.routing.phrases import gist, kind_of_work, own_words
from supervision.talk import examples
from workspaces.models import Workspace

# Of a longer text, only the opening's cues are read.
SHORT = 300
# How like an example of talk a text must be, and how much more than like any work.
LIKENESS, MARGIN = 0.55, 0.1
# What each of its first two words about something else adds to that, unless it names a worker.
FOR_A_STRANGE_WORD = 0.1
# From this likeness on, a text that is about as near to talk as to work is worth a question to the model.
LEANING = 0.4
# After a reply, a short message goes on with the talk unless a worker fits this well.
CLEARLY_WORK = 0.85
_NAME = "the worker"

_WORKER = r"(?:(?:the|our|my|this|that|each|every|any|all(?: the| our)?) )?(?:workers?|workspaces?)"
_THAT = r"(?:this|that|it|these|those)(?: (?:one|request|task|plan|thread|job|answer|all))?"
_TIMES = r"(?:(?:mon|tues|wednes|thurs|fri|satur|sun|week|work)?day|morning|evening|night|week|month|hour)"
_PERIOD = (
    rf"(?:,? (?:in (?:all|total)|altogether|so far|today|yesterday|(?:in |over |during )?(?:this|last|the"
    rf" (?:last|past)) (?:\w+ )?(?:{_TIMES}|year|quarter)s?"
    rf"|(?:in|since) \w+|on (?:models?|tokens|{_WORKER}))){{0,3}}"
)
_END = r"\W*$"
_OPENING = r"^(?:(?:please|and|so|ok|okay|now|also|great|thanks|hey|(?:can|could|would) you)\W+)*"
# What only somebody who runs the team says, whatever else the text holds.
_INSTRUCTIONS = (
    r"supervisor[,:]",
    rf"(?:tell|teach|remind|instruct) {_WORKER},? (?:that it|(?:to )?(?:never|always|not|stop)|from now)",
    rf"teach {_WORKER} (?:to|that)",
    rf"(?:from now on,? {_NAME}|{_WORKER} (?:should|must)(?: never| always| not|n't| stop| also))",
    rf"(?:let|have|make sure|i want) {_NAME} .*\b(?:always|never|from now on|in future|forget)\b",
    r"(?:make|create|add|hire|set up|(?:i|we) (?:need|want)) (?:me |us )?(?:a|an|another) (?:new )?"
    r"(?:worker|workspace) (?:for|to|that|who|which|called|named)",
    rf"(?:pause|resume|unpause|archive|retire|merge|split|rename) {_WORKER}"
    rf"(?:{_END}| (?:and|in|to|with|for|until))",
    rf"(?:do|run|repeat|schedule) (?:{_THAT}|the same) (?:again )?(?:for )?"
    rf"(?:(?:every|each) (?:\w+ )?{_TIMES}|daily|weekly|monthly)",
)
_QUESTIONS = (
    rf"(?:which|what) (?:of (?=the|our|my))?{_WORKER} (?:is|are|has|have|needs?|gets?|costs?|spen|did|does)",
    rf"(?:what(?:'s| is)|is anything|anything) (?:stuck|blocked|overdue|waiting for (?:me|review))"
    rf"(?: right now| now)?{_END}",
    rf".*{_NAME}'s (?:lesson|memory|mission|budget|spend|cost|queue|task|output|approval|revision|score)",
    rf"how many (?:tasks|requests|outputs|lessons) (?:did|does|has|have) (?:we|the team|{_WORKER})",
    rf"what needs (?:me|(?:my )?(?:attention|review|approval)){_PERIOD}{_END}",
    rf"(?:what|how much) (?:did|have|has) (?:we|the team|{_WORKER}) (?:spen[dt]|cost(?: us)?){_PERIOD}{_END}",
    rf"why (?:did|was|were) .{{1,60}} (?:(?:go|routed|sent|given|assigned) to|end up with) {_WORKER}",
    rf"what (?:has|have|did) {_WORKER} learn",
    rf"(?:how|what)(?:'s| is| are| has) (?:the team|{_WORKER}) (?:been )?(?:doing|performing|working on)",
    r"(?:how many|which|what|are(?: there)? any) (?:tasks|requests|outputs) (?:are |were |have |did )?"
    r"(?:still )?(?:stuck|open|wait|fail|running|queued|in review|approved|rejected|finish)",
)
# These need a turn before them to be about.
_ABOUT_THE_TURN = (
    rf"(?:what|how much|how many tokens) (?:did|has) (?:all )?(?:of )?{_THAT} (?:cost|use)(?: us| me)?"
    rf"{_PERIOD}{_END}",
    rf"what (?:was|is) the (?:total )?cost of (?:this|that|the) (?:request|task|plan|thread|answer){_END}",
    rf"(?:how long|why) did {_THAT} take(?: so long)?{_END}",
    rf"who (?:did|handled|worked on|approved|reviewed) {_THAT}{_END}",
)
_INSTRUCTION, _QUESTION, _FOLLOW_UP = (
    re.compile(rf"{_OPENING}(?:{'|'.join(cues)})") for cues in (_INSTRUCTIONS, _QUESTIONS, _ABOUT_THE_TURN)
)
_ASKS = re.compile(
    rf"{_OPENING}(?:who|what|which|why|how|where|is|are|was|were|has|have|did|do|does|any|anything|should|show|list)\b"
)
_QUESTION_MARK = re.compile("[?¿\N{FULLWIDTH QUESTION MARK}\N{ARABIC QUESTION MARK}]")
_TEAM_WORDS = content_words(examples.TEAM_WORDS)
_KNOWN_WORDS = _TEAM_WORDS | content_words(examples.COMMON_WORDS)
# A customer speaks of "your" people, and of what is theirs or was done to them.
_CUSTOMER = re.compile(
    r"\byour\b|\b(?:was|am|did|have) i (?!ask|approv|review|reject|miss)"
    r"|\bmy (?!(?:last |latest |open )?(?:team|worker|workspace|agent|request|task|attention|review|approv))"
)


def workers_named(text: str, workers: Iterable[Workspace]) -> list[Workspace]:
    folded = text[: 2 * SHORT].casefold()
    return [each for each in workers if each.name.casefold() in folded and _name_of(each).search(folded)]


def about_of(given: str | None, by: Actor, *, in_own_words: bool = False) -> Request.About:
    """Settle what a request is about. A program may be passing on a customer's words, so it has to say."""
    if by.kind != ActorKind.SUBMITTER:
        return Request.About(given or (Request.About.AUTO if in_own_words else Request.About.WORK))
    if given == Request.About.TEAM:
        raise NotAllowed("A submit-only token can send only work. Leave “about” out.")
    return Request.About.WORK


def could_be_talk(request: Request) -> bool:
    """Whether it is for the supervisor to tell. Whoever forces or forbids a plan has work in mind."""
    is_open = request.about == Request.About.AUTO and not request.is_known_work
    # A follow-up has only inherited that choice.
    return is_open and (request.planning == Request.Planning.AUTO or bool(request.thread_id))


def is_in_own_words(text: str) -> bool:
    """Whether nothing in it was pasted, such as a customer's e-mail."""
    return own_words(text[: 10 * SHORT]) == text[: 10 * SHORT]


def is_talk(
    text: str, workers: Sequence[Workspace], matcher: Matcher | None, *, after: Request.About | None = None
) -> bool:
    """Say whether a typed text is clearly about the team.

    `matcher` is routing's own, if there are workers. `after` is what the turn before was about, if any.
    """
    return _sounds_like_talk(text, workers, matcher, after) and not (matcher and matcher.has_sample(text))


def leans_to_talk(text: str, workers: Sequence[Workspace], matcher: Matcher, *, is_follow_up: bool) -> bool:
    """Say whether a model should be asked if it is about the team, however well a worker fits.

    Embeddings go by the subject, so "Is Finance any good?" is very like the work of Finance.
    """
    named = workers_named(text, workers)
    if _is_plainly_work(text, _with_plain_names(text, named)) or matcher.has_sample(text):
        return False
    asks_about_the_team = is_question(text) and content_words(text) & _TEAM_WORDS
    if asks_about_the_team or any(_is_written_as_name(worker, text) for worker in named):
        return True
    talk, work = _likenesses(gist(text), text, matcher, is_follow_up)
    return talk >= max(LEANING, work - MARGIN)


def is_question(text: str) -> bool:
    """Say whether a short text asks something. Only in English does it need no question mark."""
    return len(text) <= SHORT and bool(_QUESTION_MARK.search(text) or _ASKS.match(text.casefold()))


def is_instruction(text: str, workers: Sequence[Workspace]) -> bool:
    """Say whether a text plainly orders a change to the team."""
    plain = _with_plain_names(text, workers_named(text, workers))
    return bool(_INSTRUCTION.match(re.sub(rf"{_OPENING}supervisor[,:] *", "", plain)))


def _sounds_like_talk(
    text: str, workers: Sequence[Workspace], matcher: Matcher | None, after: Request.About | None
) -> bool:
    is_follow_up, follows_talk = after is not None, after == Request.About.TEAM
    named = workers_named(text, workers)
    plain = _with_plain_names(text, named)
    if _INSTRUCTION.match(plain):
        return True
    if _is_plainly_work(text, plain):
        return False
    if _QUESTION.match(plain) or (is_follow_up and _FOLLOW_UP.match(plain)):
        return True
    if follows_talk and (matcher is None or matcher.rank(text).fits[0].confidence < CLEARLY_WORK):
        return True
    # In "Which countries do you support?", the word is no name.
    proper = [worker for worker in named if _is_written_as_name(worker, text)]
    plain = _with_plain_names(text, proper) if proper else gist(text)
    words = {word for word in content_words(plain) if not word.isdigit()}
    strange = words - _KNOWN_WORDS
    if words & _TEAM_WORDS and not strange and _ASKS.match(plain.casefold()):
        return True
    needed = LIKENESS + (0 if proper else FOR_A_STRANGE_WORD * min(len(strange), 2))
    talk, work = _likenesses(plain, text, matcher, is_follow_up)
    return talk >= max(needed, work + MARGIN)


def _is_plainly_work(text: str, plain: str) -> bool:
    return (
        len(text) > SHORT or not is_in_own_words(text) or bool(kind_of_work(text) or _CUSTOMER.search(plain))
    )


def _name_of(worker: Workspace) -> re.Pattern[str]:
    name = re.escape(worker.name.casefold())
    return re.compile(rf"(?<!\w)(?:(?:the|our) )?{name}(?: (?:worker|workspace|agent))?(?!\w)")


def _is_written_as_name(worker: Workspace, text: str) -> bool:
    """Whether it has a capital or several words, and is no opening verb, as in "Research the market"."""
    name = rf"(?<!\w){re.escape(worker.name)}(?: work(?:er|space))?(?!\w)"
    written = re.findall(
        rf"(?:(?!^)|(?={name}(?:\S| should| must| is| has| keeps))){name}", text, re.IGNORECASE
    )
    return any(not each.islower() or " " in each for each in written)


def _with_plain_names(text: str, named: Sequence[Workspace]) -> str:
    plain = " ".join(text[: 2 * SHORT].casefold().replace("\u2019", "'").split())
    for worker in sorted(named, key=lambda worker: -len(worker.name)):
        plain = _name_of(worker).sub(_NAME, plain)
    return plain


def _likenesses(plain: str, text: str, matcher: Matcher | None, is_follow_up: bool) -> tuple[float, float]:
    """Measure how like the nearest example of talk it is, and how like the nearest work."""
    if (model := embedder()) is None or not can_read(model, text):
        return 0, 0
    vector = matcher.vector_of(plain, model) if matcher else model.embed([plain])[0]
    floor = unrelated_cosine(model)
    talk, of_a_turn, work = ((cosines(each, vector).max() - floor) / (1 - floor) for each in _examples(model))
    talk = max(talk, of_a_turn) if is_follow_up else talk
    return float(talk), max(float(work), matcher.nearest(text) if matcher else 0)


@lru_cache(maxsize=1)
def _examples(model: Embedder) -> tuple[Vectors, Vectors, Vectors]:
    return model.embed(examples.TALK), model.embed(examples.ABOUT_THE_TURN), model.embed(examples.WORK)
