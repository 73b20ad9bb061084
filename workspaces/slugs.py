"""A workspace's name as it is typed in a command or an address: backend-review for "Backend review"."""

import unicodedata


def slug_of(name: str) -> str:
    """Unlike Django's, it parts words at every sign, and keeps the marks that are vowels in some scripts."""
    letters = unicodedata.normalize("NFKC", name).casefold()
    return "-".join("".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in letters).split())
