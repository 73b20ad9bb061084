"""How reviewers word their notes: what they quote, and the English words that mark an order."""

from functools import cache
from typing import cast

import regex
from django.utils.functional import SimpleLazyObject

from workspaces.memory.checked_text import CheckedText

# Stands for each character of a quotation, so that no rule looks inside one and places stay the same.
HIDDEN = "\ue000"
_QUOTATION = regex.compile(
    r"```(?s:(.+?))```|`([^`\n]++)`|(?<!\d)\"([^\"]{1,400}+)\"|[“„]([^“”\"]{1,400}+)[”“\"]"
    r"|«([^«»]{1,400}+)»|»([^«»]{1,400}+)«|[「『]([^」』]{1,400}+)[」』]|(?m:^>[ \t]*+([^\n]++))"
    r"|(?<![\w'])['\u2018](?=\S)((?:[^'\u2019]|(?<=\w)['\u2019](?=\w)){1,400}+)['\u2019](?!\w)"
)


def any_case(pattern: str) -> regex.Pattern[str]:
    """Compile a pattern when it is first used, since all of them together slow down every start."""
    return cast("regex.Pattern[str]", SimpleLazyObject(lambda: regex.compile(pattern, regex.IGNORECASE)))


@cache
def cue(pattern: str) -> regex.Pattern[str]:
    """Compile alternatives that match as whole words, in any case."""
    return any_case(rf"(?<!\w)(?:{pattern})(?!\w)")


def any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


VERB = any_of(
    """acknowledge add address advise aim answer apologi[sz]e append ask attach avoid ban be begin bold break
    call cap capitali[sz]e check cite close conclude confirm convert cut define delete describe direct ditch
    drop end ensure escalate explain express finish fix flag focus follow format get give go greet highlight
    include introduce invite keep kill lead leave let limit link list look lose make mark mention move name
    note offer omit open point prefer prefix promise provide put quote reassure recommend refer remember
    remind remove repeat replace reply report respond restate return round run say send shorten show sign
    skip sort speak spell split start state stay stick stop strip suggest summari[sz]e swap switch take talk
    tell thank tighten tone translate trim try turn use verify warn watch wrap write"""
)
FORBIDDING = r"(?:don'?t|do not|never)"
FILLER = (
    r"(?:(?:and|but|also|oh|plus|please|pls|just|so|now|again|ps|btw|finally|lastly|first|second|third"
    r"|from now on|going forward|in (?:the )?future|next time|as a rule|remember(?: that)?|reminder"
    r"|note that)\b[,:.]? )"
)
ORDER = (
    rf"{FILLER}{{0,4}}(?:{FORBIDDING}|always|only {VERB}|no(?= )|max(?:imum)?|at (?:most|least)|less|fewer"
    r"|(?:you|we) (?:should|must|need|have to|always|never|don'?t|do not)|(?:can|could) you|(?:i|we)"
    rf"(?:'d| would)? (?:want|prefer|like|rather)|{VERB})(?![\w-])"
)
NEGATIVE = cue(
    r"\w+n't|dont|not|never|no|none|nor|without|avoid\w*|drop\w*|stop|quit|cut|remov\w+|delet\w+|lose|skip"
    r"|omit|ditch|kill|strip\w*|scrap|ban|banned|forbidden|rid of|"
    r"(?:leave|take|took|keep|left)\b[^.]{0,40} out"
    r"|instead of|rather than|replace\w*|swap|too|hate|dislike|enough|less|fewer|zero|unnecessary|off.limits"
    r"|steer clear|stay away|refrain|go easy|lay off|(?:has|have|needs?) to go|(?:can|must) go|\w+.free|plain"
)
EVERYWHERE = cue(
    r"always|never|ever|every\w*|each|all|any (?:reply|answer|message|summary)|house|policy|as a rule"
    r"|standard"
    r"|from now on|going forward|in (?:the )?future|in general|replies|summaries|answers|emails|responses"
    r"|immer|nie(?:mals)?|toujours|jamais|siempre|nunca|sempre|altijd|nooit|zawsze|всегда|никогда"
)
OPENING = cue(
    r"(?:open|start|begin|lead|kick)\w*(?! (?:the|their|an?|your) (?:app|account|case|ticket|claim))"
    r"(?: [\w']+){0,4}? ?(?:with|by|on|as|:|\ue000+)|greet\w*|salutation|opener|opening|prefix\w*"
    r"|address (?:them|people|customers)"
    r"|first (?:line|words?|thing)|(?:goes|comes?) first|at the (?:very )?"
    r"(?:start|top|beginning|front)|before (?:any|every)thing else|up front|on the front|in front"
)
CLOSING = cue(
    r"sign(?:s|ed|ing)?(?![ -](?:in|up|into)\b)|signoffs?|signature|closing|closer|ending|footer|valediction"
    r"|(?:end|close|finish|conclud|wrap)\w*(?: [\w']+){0,4}? ?(?:with|w/|by|on|as|:|\ue000+)"
    r"|(?:last|final) (?:line|words?|thing|sentence)|(?:goes|comes?) last|at the (?:very )?"
    r"(?:end|bottom|foot)"
)
STOP_WORDS = frozenset(
    """a about after again all also always am an and any anything are as at be because been before being
    both but by can can't could did do does doesn't don't each either else even ever every for from get got
    had has have he her here him his how i if in instead into is isn't it its just let like may me might
    more most much must my need needs never no nor not now of off on once one only or other our out over own
    per please rather really right same she should so some something still such than that the their them
    then there these they thing things this those through to too under up us very via want was way we well
    were what when where which while who why will with within without won't would yes yet you your 's 're
    've 'll 'd 'm""".split()
)
# What a note says about an output, which is no part of what the output should say.
INSTRUCTION_WORDS = frozenset(
    """add answer answers ask avoid client customer customers email end give include keep know line long make
    mention message messages note output paragraph people phrase point put refer remind replies reply response
    say saying says sentence sentences short start summaries summary sure tell term text tone use user users
    using word words write""".split()
)
_ENGLISH = (STOP_WORDS | INSTRUCTION_WORDS) - set(
    "a also am an as at be do her i in is me no of on once or over per so to via want was we will for".split()
)
_FOREIGN = cue(
    r"der|die|das|und|nicht|kein\w*|bitte|mit|immer|nie|le|les|des|pas|une?|avec|et|el|la|los|las|de"
    r"|que|con|por|una"
    r"|sin|nunca|siempre|non|il|di|sempre|het|een|niet|geen|inte|och|ikke|ei|jangan|\w*[^\W\x00-\x7f]\w*"
)


def hidden(text: str) -> str:
    """Blank the quotations, and make apostrophes plain. The text keeps its length."""
    return _QUOTATION.sub(lambda found: HIDDEN * len(found[0]), text).replace("\u2019", "'")


def quotations_in(text: str) -> list[tuple[int, int, str]]:
    return [(*found.span(), found[found.lastindex or 0].strip()) for found in _QUOTATION.finditer(text)]


def words_of(text: str) -> list[str]:
    return CheckedText(text).whole.bare.split()


def stems_of(text: str) -> set[str]:
    """Return the starts of the words that carry a text's matter, by which two texts are seen to share one."""
    words = set(words_of(text)) - STOP_WORDS - INSTRUCTION_WORDS
    return {"apolo" if word == "sorry" else word.removesuffix("s")[:5] for word in words if len(word) > 2}


def is_english(bare: str) -> bool:
    return sum(word in _ENGLISH for word in words_of(bare)) >= len(_FOREIGN.findall(bare))


def is_empty(phrase: str) -> bool:
    """Say whether a phrase has only words that any note or output may have."""
    return all(word in STOP_WORDS or word in INSTRUCTION_WORDS for word in words_of(phrase))
