"""A workbook's cell as a value, and as people see it. Dates are ISO 8601, which nobody misreads."""

import math
import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal

from foundation.documents.sheets import Cell

_PIECE = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|[#0?][#0?,]*(?:\.[#0?]*)?,*|\.[#0?]+|.', re.DOTALL)
_DIGITS = re.compile(r"\.?[#0?]")
_LONGEST_FORMAT = 255
# Excel stores only the number of these.
BUILT_IN = {1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%"}
BUILT_IN |= dict.fromkeys((37, 38), "#,##0;(#,##0)") | dict.fromkeys((39, 40), "#,##0.00;(#,##0.00)")
BUILT_IN |= dict.fromkeys((5, 6, 42), "$#,##0;($#,##0)") | dict.fromkeys((7, 8, 44), "$#,##0.00;($#,##0.00)")
_ROUNDING = Context(prec=600, rounding=ROUND_HALF_UP)


def value_of(value: object) -> Cell:
    match value:
        case str():
            return value or None
        case float() if value.is_integer() and abs(value) < 1e15:
            return int(value)
        case float():
            # The digits that a spreadsheet keeps.
            return float(f"{value:.15g}") if math.isfinite(value) else None
        case None | int():
            return value
        case datetime() if value.time() == time.min:
            return value.date().isoformat()
        case datetime() | date() | time():
            return str(value)
        case timedelta():
            minutes, seconds = divmod(abs(round(value.total_seconds())), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        case _:
            return str(value)


def shown(value: Cell, number_format: str = "") -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case str():
            return value
        case _:
            return _formatted(value, number_format[:_LONGEST_FORMAT]) or str(value).removesuffix(".0")


def _formatted(number: float, number_format: str) -> str:
    """Empty for a format that would hide the amount, as fractions, thousands and conditions can."""
    if number_format in ("General", "") or re.search(r"\[[<>=]", number_format):
        return ""
    sections = number_format.split(";")
    has_own_sign = number < 0 and len(sections) > 1
    pieces = _PIECE.findall(sections[has_own_sign])
    digits = [piece for piece in pieces if _DIGITS.match(piece)]
    if len(digits) > 1 and re.fullmatch(r"[0#\\ ()-]+", sections[0]) and number == int(abs(number)):
        return _code(int(number), sections[0].replace("\\", ""))
    if len(digits) != 1 or digits[0].endswith(","):
        return ""
    amount = abs(Decimal(str(number))) * (100 if "%" in pieces else 1)
    text = "".join(
        _digits(amount, piece) if piece == digits[0] else _literal(piece) for piece in pieces
    ).strip()
    # A format may mark a loss by colour alone.
    return f"-{text}" if number < 0 and not (has_own_sign and re.search(r"[-(]", text)) else text


def _code(number: int, pattern: str) -> str:
    """A postcode or a phone number, such as 00000-0000, filled from the right."""
    places = len(re.findall("[0#]", pattern))
    digits = list(str(number).zfill(pattern.count("0")).rjust(places))
    return re.sub("[0#]", lambda _: digits.pop(0), pattern).strip() if len(digits) == places else ""


def _digits(amount: Decimal, pattern: str) -> str:
    whole, _, fraction = pattern.partition(".")
    rounded = amount.quantize(Decimal(1).scaleb(-len(fraction)), context=_ROUNDING)
    before, _, after = format(rounded, ",f" if "," in whole else "f").partition(".")
    after = after.rstrip("0").ljust(fraction.count("0"), "0")
    return before.zfill(whole.count("0")) + (f".{after}" if after else "")


def _literal(piece: str) -> str:
    if piece.startswith("[$"):
        return piece[2:-1].partition("-")[0]
    return "" if piece[0] in "[_*" else piece.strip('"').removeprefix("\\")
