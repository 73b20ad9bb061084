"""Separates a worker's stated approach and assumptions from its output."""

from foundation import limits

_NAMES = ("approach", "assumptions")


def split_remarks(text: str) -> tuple[str, dict[str, str]]:
    """Only at the very end, so that an output which quotes such a tag keeps it."""
    remarks: dict[str, str] = {}
    for name in (*_NAMES, *_NAMES):
        body, opening, remark = text.rpartition(f"<{name}>")
        if opening and body.strip() and remark.endswith(f"</{name}>") and name not in remarks:
            remarks[name] = remark.removesuffix(f"</{name}>").strip()[: limits.MESSAGE]
            text = body.rstrip()
    return text, remarks
