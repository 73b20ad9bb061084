"""Bridges the gaps between Python and Monty that everyday code falls into. Every line keeps its number."""

import ast
import re
from collections.abc import Iterator
from itertools import accumulate

# A line, a column in bytes, and what to put there.
Insertion = tuple[int, int, str]

_TAKE_A_KEY = {"sorted", "sort", "min", "max", "groupby"}
_METHODS = {*dir(dict), *dir(list), *dir(str)}
# In Monty these give lists.
_ITERATORS = {"enumerate", "filter", "map", "reversed", "zip"}
_FRAME = re.compile(r'  File "<python-input-(\d+)>", line (\d+)(.*)\n(?:    .*\n)*')


def adapted(code: str) -> str:
    """Rewrite code for Monty. It also shows the value of its last line, as a notebook does."""
    try:
        tree = ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return code
    insertions = [each for node in ast.walk(tree) if isinstance(node, ast.Call) for each in _bridges(node)]
    ending = "pass"
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):
        insertions.insert(0, (last.lineno, last.col_offset, "_last_value = "))
        # It is turned to text inside, since that can take any time and memory.
        ending = "_show(_last_value)"
    source = bytearray(code.encode())
    starts = [0, *accumulate(map(len, source.splitlines(keepends=True)))]
    insertions.sort(key=lambda each: each[:2])
    for line, column, text in reversed(insertions):
        place = starts[line - 1] + column
        source[place:place] = text.encode()
    return f"{source.decode()}\n{ending}"


def as_written(traceback: str, code: str, feed: int) -> str:
    """Rewrite a traceback with the lines of `code`, which was input `feed`, and without our own frames."""
    lines = code.encode().splitlines()

    def frame(match: re.Match[str]) -> str:
        if int(match[1]) != feed or not 0 < (number := int(match[2])) <= len(lines):
            return ""
        return f"  Line {number}{match[3]}\n    {lines[number - 1].decode().strip()[:200]}\n"

    return _FRAME.sub(frame, traceback)


def _bridges(call: ast.Call) -> Iterator[Insertion]:
    name = getattr(call.func, "id", "") or getattr(call.func, "attr", "")
    first = call.args[0] if call.args and isinstance(call.func, ast.Name) else None
    if name == "next" and first and _is_new_iterator(first):
        yield from _around(first, "(iter(", "))")
    functions = [each.value for each in call.keywords if each.arg == "key" and name in _TAKE_A_KEY]
    for function in [first] if name in ("map", "filter") else functions:
        # In Monty, a method of a built-in type can be called and cannot be passed on.
        if isinstance(function, ast.Attribute) and function.attr in _METHODS:
            if not isinstance(owner := function.value, ast.Name):
                continue
            if owner.id == "str":
                # Insertions alone turn `str.strip` into `(str and _text).strip()`.
                yield from _around(owner, "(lambda _text, *_rest: (", " and _text)")
                yield _after(function, "(*_rest))")
            else:
                yield from _around(function, "(lambda *_rest: ", "(*_rest))")


def _is_new_iterator(node: ast.expr) -> bool:
    is_call = isinstance(node, ast.Call) and getattr(node.func, "id", "") in _ITERATORS
    return is_call or isinstance(node, ast.GeneratorExp)


def _around(node: ast.expr, before: str, after: str) -> list[Insertion]:
    return [(node.lineno, node.col_offset, before), _after(node, after)]


def _after(node: ast.expr, text: str) -> Insertion:
    return node.end_lineno or 0, node.end_col_offset or 0, text
