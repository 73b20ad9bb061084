"""Reads a comment: which of its words can teach, and which code they forbid."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import regex

from foundation import limits
from reviews.notes.cues import STOP_WORDS, cue, hidden, words_of

_FENCED = regex.compile(r"(?ms)^[ \t]*+(`{3,}+|~{3,}+)([^\n]*+)\n(.*?)(?:^[ \t]*+\1[^\n]*+|\Z)")
_QUOTED_LINE = regex.compile(r"(?m)^[ \t]*+>[^\n]*+\n?")
_LABEL = regex.compile(r"(?i)\A(?:nit(?:pick)?|minor|suggestion|optional|style)\s*+[:,-]\s*+")
_SENTENCE_END = regex.compile(r"(?<=[.!?;])\s++|\n++")
_A_RULE = cue(
    r"always|never|ever|every\w*|prefer\w*|avoid|instead|rather|convention|policy|as a rule|in general"
    r"|from now on|going forward|we (?:use|don't|do not|keep|write|want)|don't (?:use|call|leave|add)"
    r"|do not|deprecated|banned"
)
_A_REQUEST = regex.compile(
    r"(?i)(?:(?:can|could|would|should|shall) (?:you|we)|why not|how about|what about|please)\b"
)
# It mends one spot, or answers another comment.
_ONE_SPOT = regex.compile(
    r"(?i)(?:please |(?:can|could) you )?(?:typo|spelling|s/|rename|revert|undo|off.by.one|same (?:here|as)"
    r"|ditto|see (?:above|below|my)|as (?:above|below)|wrong\b|move (?:this|it|these) (?:up|down|above|below)"
    r"|(?:(?:this|that|it) )?should (?:be|say|read) \S++\W*+$|(?:i think )?you mean"
    r"|(?:remove|delete|drop) (?:the )?\ue000++\W*+$|(?:change|set) (?:this|that|it) to \S++\W*+$"
    r"|(?:this|that|it)(?: \w++)? (?:is|was|looks|seems) (?:wrong|incorrect|broken|unused|unrelated|off)\b)"
)
# Words that point, praise or complain, and name no matter of their own.
_EMPTY = frozenset(
    """above add again bad below bit block broken catch change changed check clean code confusing correct cut
    delete done drop duplicate extra file fine fix fixed go good great hm hmm huh idea incorrect keep left
    leftover lgtm line lines look looks lose love missing move needed nice nit odd oops ok okay part passage
    perfect redo remove removed rephrase reword rewrite seems sentence sure take thank thanks think todo
    unclear unnecessary unneeded unused update weird wording work wrong""".split()
)
_FORBIDS = regex.compile(
    r"(?i)(?<![\w.])(?:do(?:n't| not)|dont|never|avoid|stop|no(?: more)?|not|instead of|rather than|replace"
    r"|swap|remove|drop|get rid of|(?:should|must)n't|(?<=prefer .{1,80})(?:over|to))(?![\w.(])"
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
    r"|twice|while|until|on|more than"
)
_WITH = regex.compile(r"(?i) with\b")
_LOOKS_LIKE_CODE = regex.compile(r"[\ue000._(=:@$]|\p{Ll}\p{Lu}")
_OF_USE = cue(r"use|using|call|calling|import|instead of|rather than|avoid|no|replace|over")
_ENDS_THE_NAME = regex.compile(
    r"(?i)\s*+(?:\W|\Z)|\s++(?:with|for|in|here|please|anywhere|calls?|statements?)\b"
)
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
    bare = hidden(_LABEL.sub("", words))
    return not _A_RULE.search(bare) and all(map(_says_nothing_general, _SENTENCE_END.split(bare)))


def _says_nothing_general(sentence: str) -> bool:
    if _ONE_SPOT.match(sentence) or (sentence.endswith("?") and not _A_REQUEST.match(sentence)):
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
    return bool(_LOOKS_LIKE_CODE.search(ban) or (_OF_USE.search(ban) and _ENDS_THE_NAME.match(after)))


def _forms_of(name: str) -> tuple[str, ...]:
    """Put the call first, so that a ban on `print` spares the word in a string."""
    bare = regex.sub(r"\((?:\.\.\.|…)?\)$", "(", name.strip())
    if not bare or len(bare) >= limits.PHRASE or bare.lower() in STOP_WORDS - {"any"} or bare in _EMPTY:
        return ()
    return f"{bare}(", bare
