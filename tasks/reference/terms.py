"""What a passage and a query are matched by."""

import re

from foundation.llm.similarity import content_words

_JOINED = re.compile(r"(?<!\w)\w{1,40}(?:[-./]\w{1,40}){1,8}")


def terms_of(text: str) -> set[str]:
    """Its words, and each code as a whole: in a price list, "AB" and "217" are everywhere, but not AB-217."""
    codes = (joined.casefold() for joined in _JOINED.findall(text) if any(map(str.isdigit, joined)))
    return content_words(text) | set(codes)
