"""Reads a comment: which of its words can teach, and which code they forbid."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import regex

from foundation import limits
from reviews.notes.cues import STOP_WORDS, cue, hidden, words_of

_FENCED = regex.compile(r"(?ms)^[ \t]*+(`{3,}+|~{3,}+)([^\n]*+)\n(.*?)(?:^[ \t]*+\1[^\n]*+|\Z)")
_QUOTED_LINE = regex.compile(r"(?m)^[ \t]*+>[^\n]*+\n?")
_LABEL = regex.compile(
    r"(?i)\A[*\[]*+(?:nit(?:pick)?|minor|suggestion|optional|style|issue)(?: ?\([^)\n]*+\))?"
    r"\**+\s*+[:,\]-]\**+\s*+"
)
_ASKS_FOR_NOTHING = regex.compile(r"(?i)\W*+(?:praise|question|thought)\W*?:")
_A_NAMING_STYLE = cue(r"(?:snake|camel|pascal|kebab)[ _-]?case")
_SENTENCE_END = regex.compile(r"(?<=[.!?;])\s++|\n++")
_A_RULE = cue(
    r"always|never|ever|every\w*|prefer\w*|avoid|instead|rather|convention|policy|as a rule|in general"
    r"|from now on|going forward|we (?:use|don't|do not|keep|write|want)|don't (?:use|call|leave|add)"
    r"|do not|deprecated|banned"
)
_A_REQUEST = regex.compile(
    r"(?i)(?:(?:can|could|would|should|shall)(?:n?'t)? (?:you|we)|why not|how about|what about|please)\b"
)
# It mends one spot, or answers another comment.
_ONE_SPOT = regex.compile(
    r"(?i)(?:please |(?:can|could) you )?(?:typo|spelling|s/|rename|revert|undo|off.by.one|same (?:here|as)"
    r"|same comment|ditto|see (?:above|below|my)|as (?:above|below)|wrong\b"
    r"|move (?:this|it|these) (?:up|down|above|below)"
    r"|(?:(?:this|that|it) )?should (?:be|say|read) \S++(?: (?:not|instead of) \S++)?\W*+$"
    r"|(?:i think )?you mean|(?:let's )?(?:call|name) (?:this|it) \S++\W*+$|\+1\b"
    r"|(?:remove|delete|drop) (?:the )?\ue000++\W*+$|(?:change|set) (?:this|that|it) to \S++\W*+$"
    r"|(?:this|that|it)(?: \w++)? (?:is|was|looks|seems) (?:wrong|incorrect|broken|unused|unrelated|off)\b)"
)
# Words that point, praise or complain, and name no matter of their own.
_EMPTY = frozenset(
    """above add again anymore back bad below better bit block broken catch change changed changes
    check clarify clean cleaner code confusing cool correct cut delete done drop duplicate explain
    extra file fine fix fixed go good great hm hmm huh idea incorrect keep left leftover lgtm line lines look
    looks lose love missed missing move neat needed nice nit odd oops ok okay part passage perfect pr
    put redo refactor remove removed rephrase restore revert reword rewrite scope seems sentence small sure
    take thank thanks think todo typo unclear understand unnecessary unneeded unrelated unused update weird
    wording work wrong wtf""".split()
)
_FORBIDS = regex.compile(
    # "Why not `map`?", "it is not `None`" and "don't remove `await`" forbid nothing.
    r"(?i)(?<![\w.])(?:do(?:n't| not)|dont|never|avoid|stop|no(?: more)?|(?<!\b(?:why|is|it's|are|was) )not"
    r"|instead of|rather than|(?<!(?:n'?t|not|never) )(?:replace|swap|remove|drop|get rid of)"
    r"|(?:should|must)n't|(?<=prefer .{1,80})(?:over|to))(?![\w.(])"
)
_LEADS_IN = (
    r"(?:ever|use|using|call|calling|add|adding|leave|leaving|commit|write|import|compare|comparing|with|to"
    r"|a|an|the|any|bare|raw|plain|debug|stray)"
)
_CODE = (
    r"`(?<code>[^`\n]++)`|\"(?<code>[^\"\n]++)\"|“(?<code>[^”\n]++)”"
    r"|(?<code>(?:[=!]==?+ ?+)?+[\w$@](?:[\w$]|(?:\.|::|->)(?=\w))*+(?:\((?:\.\.\.|…)?\)|\(|!(?=\())?+)"
)
_NAMED = regex.compile(
    rf"(?i)(?: ++{_LEADS_IN}(?= ))*+ ++(?:{_CODE})(?:(?:,? (?:or|nor|and)|/) ?(?:{_CODE}))*"
)
_CONDEMNED = regex.compile(
    rf"(?i)(?<![\w$.])(?:{_CODE}) (?:(?:is|are) (?:deprecated|banned|forbidden|not allowed|unsafe)|-> |→ )"
)
# A check knows no conditions, so "never call `save()` in a loop" gets none.
_CONDITION = cue(
    r"inside|within|in (?:an?|loops?|the loop)|when(?:ever)?|if|unless|except(?! ?:)|before|after|without"
    r"|twice|while|until|on|more than|for(?! (?:logg|debugg|output))"
)
_WITH = regex.compile(r"(?i) with\b")
_LOOKS_LIKE_CODE = regex.compile(r"[\ue000._(=:@$]|\p{Ll}\p{Lu}")
_OF_USE = cue(r"use|using|call|calling|import|instead of|rather than|avoid|no|replace|over")
_IN_ITS_PLACE = regex.compile(r"(?i)\buse \S++ (?:not|never) \w++$")
_ENDS_THE_NAME = regex.compile(
    r"(?i)\s*+(?:\W|\Z)|\s++(?:with|for|in|here|please|anywhere|calls?|statements?)\b"
)
# Wrong in one place and right in the next, as in "use `>=`, not `>`".
_EVERYDAY = regex.compile(r"(?i)\W|[<>+-]=|&&|\|\||-?[\d.]++|true|false|none|null|nil")
_MOST_NAMED = 10


def own_words(comment: str, quote: str) -> str:
    """Take out of a comment on code what it quotes, and any replacement that it suggests for those lines."""
    copied = "".join(quote.split())

    def unless_theirs(block: regex.Match[str]) -> str:
        is_theirs = block[2].strip().startswith(("suggestion", "diff")) or "".join(block[3].split()) in copied
        return "" if is_theirs else block[0]

    text = _QUOTED_LINE.sub("", _FENCED.sub(unless_theirs, comment)).strip()
    return regex.sub(r"\n{3,}", "\n\n", _LABEL.sub("", text))


def is_only_for_its_place(words: str) -> bool:
    """Say whether a comment would mean nothing anywhere else, as with "typo", "why?" or "remove this"."""
    if _ASKS_FOR_NOTHING.match(words):
        return True
    sentences = _SENTENCE_END.split(hidden(_LABEL.sub("", words)))
    said = [each for each in sentences if not each.endswith("?") or _A_REQUEST.match(each)]
    is_rule = any(map(_A_RULE.search, said)) or (said and _A_NAMING_STYLE.search(words))
    return not is_rule and all(map(_says_nothing_general, said))


def _says_nothing_general(sentence: str) -> bool:
    if _ONE_SPOT.match(sentence):
        return True
    has_matter = any(word not in STOP_WORDS and word not in _EMPTY for word in words_of(sentence))
    return not has_matter and not regex.search(r"\w.*\ue000|\ue000.*\w", sentence)


def forbidden_in(words: str, is_added: Callable[[str], bool]) -> list[str]:
    """List what the words forbid outright, as the code has it. What the code lacks is left out."""
    named = list(dict.fromkeys(_named(words.replace("\u2019", "'"))))[:_MOST_NAMED]
    return list(dict.fromkeys(filter(None, (next(filter(is_added, _forms_of(each)), "") for each in named))))


def _named(words: str) -> Iterator[str]:
    bare = hidden(words)
    for start, end in pairwise([0, *(each.end() for each in _SENTENCE_END.finditer(bare)), len(words)]):
        for order in _FORBIDS.finditer(bare, start, end):
            named = _NAMED.match(words, order.end(), end)
            if named and _is_outright(
                bare[start : order.start()], bare[order.start() : named.end()], bare[named.end() : end]
            ):
                yield from named.captures("code")
        if not _CONDITION.search(bare, start, end):
            yield from (each["code"] for each in _CONDEMNED.finditer(words, start, end))


def _is_outright(before: str, ban: str, after: str) -> bool:
    """Say whether a ban, between the rest of its sentence, has no condition and is surely of code."""
    is_swap = ban.lower().startswith(("replace", "swap"))
    if _CONDITION.search(f"{before} {after}") or (_WITH.match(after) and not is_swap):
        return False
    # "Do not return early" and "this is not a list" forbid no `return` and no `list`.
    is_of_use = _OF_USE.search(ban) or _IN_ITS_PLACE.search(before + ban) or after.startswith(" statement")
    return bool(_LOOKS_LIKE_CODE.search(ban) or (is_of_use and _ENDS_THE_NAME.match(after)))


def _forms_of(name: str) -> tuple[str, ...]:
    """Put the call first, so that a ban on `print` spares the word in a string. "No prints" is a plural."""
    bare = regex.sub(r"\((?:\.\.\.|…)?\)$", "(", name.strip())
    if not bare or len(bare) >= limits.PHRASE or bare.lower() in STOP_WORDS - {"any"} or bare in _EMPTY:
        return ()
    if bare == "except":
        return ("except:",)
    return () if _EVERYDAY.fullmatch(bare) else (f"{bare}(", bare, f"{bare.removesuffix('s')}(")
