"""What a reviewer writes around a note's point: courtesies, and references to the task at hand."""

import re

_COURTESY = (
    r"please|pls|plz|kindly|thanks(?: a lot)?|thank you|thx|ty|tia|cheers|sorry|hi|hey|hello|ok|okay"
    r"|(?:once |yet )?again|as (?:i|we) (?:said|asked)(?: before)?|(?:same )?as (?:before|last time)"
    r"|(?:just )?(?:a )?(?:friendly |quick )?reminder|next time|in (?:the )?future|fyi|btw|nit(?:pick)?"
    r"|from now on|going forward|every time|each time"
    r"|(?:good|nice|great) (?:work|job)|otherwise (?:good|fine)"
)
_SMILE = "[\U0001f44d\U0001f600\U0001f603\U0001f609\U0001f60a\U0001f642\U0001f64f]+"
_OPENING = re.compile(rf"^(?:\W*(?:{_COURTESY})\b(?! (?:is|sounds)\b))+", re.I)
_CLOSING = re.compile(
    r"(?<!with)(?<!say)(?<!use)(?<!add)(?<!write)(?<!avoid)(?<!\bno)"
    rf"(?:\s+(?:{_COURTESY}|{_SMILE})){{1,4}}\s*$|^\s*{_SMILE}\s*$",
    re.I,
)
_PRAISE = re.compile(
    r"^\W*(?:(?:looks|very|pretty|mostly|all) )?(?:good|great|fine|nice|ok|close|almost|better|lgtm)"
    r"(?: work| job| overall)?[,.!]?\s+but\s+",
    re.I,
)
_SIGNATURE = re.compile(r"(?<=[.!])\s+(?i:thanks|thank you|thx|cheers|regards),?\s+[A-Z]\w+\W*$")
_REFERENCE = re.compile(
    r"(?:^\W*|\b(?:see|re|cf|as in|like in|like|as on|for|in|on|from|about|with)\s+)(?:the\s+)?"
    r"(?:ticket|order|case|task|invoice|note|ref|request|review|item|message|draft|customer)\s*"
    r"(?:no\s*|number\s*)?#?[a-z]{0,4}-?\d[\w-]*\W*$|(?:^\s*(?:see|re|cf)\s*|^|(?<!use)\s)#\d+\s*$|^\s*\d+\s*$",
    re.I,
)
# A tracker's key, as in SUP-4021, or its link.
_KEY = r"(?!(?:ISO|RFC|IEC|EN|DIN|BS|UTF|SHA|CVE)-)[A-Z]{1,6}-\d{3,}"
_LINK = r"https?://\S{1,200}/(?:t|tickets?|issues?|cases?|browse|conversations?)/[A-Z-]{0,8}\d+/?"
# Before one of these, the word is what the note is about: "KT-2000 ships in a week".
_VERB = r"(?:are|must|should|can|cannot|will|(?!always|pls|thanks)[a-z]+s)\b"
_TICKET_FIRST = re.compile(rf"^\s*(?:{_KEY}|#\d+)(?:\s+(?!{_VERB})|$)")
_TICKET_LAST = re.compile(rf"(?:^|(?<!\S)(\S+)\s+)(?:{_KEY}|{_LINK})\s*$")
# After one of these, a key or a link is the note's point.
_INTRODUCING = frozenset(
    """a an the as at be is by for from in of on to with and or not never no avoid use see cite quote mention
    add give include offer recommend suggest follow attach link tag say write code template form policy model
    product part item sku article plan version standard error label category queue voucher coupon""".split()
)


def without_frame(note: str) -> str:
    """Without "Looks good, but" and the reviewer's own signature."""
    # The patterns would take seconds over a long run of spaces.
    note = re.sub(r"\s+", lambda gap: "\n" if "\n" in gap[0] else " ", note)
    return _SIGNATURE.sub("", _PRAISE.sub("", re.sub(r"\bcf\.", "cf", note)))


def without_trimmings(piece: str) -> str:
    piece = _TICKET_FIRST.sub("", _OPENING.sub("", _TICKET_FIRST.sub("", piece)))
    piece = _REFERENCE.sub("", _CLOSING.sub("", piece))
    if (ticket := _TICKET_LAST.search(piece)) and (ticket[1] or "").lower() not in _INTRODUCING:
        piece = piece[: max(ticket.end(1), 0)]
    return _CLOSING.sub("", piece).strip()
