"""What to write instead, after an error that ordinary Python would not have given."""

import re

MODULES = (
    "base64 bisect collections copy csv dataclasses datetime decimal functools hashlib itertools json math "
    "os pathlib random re statistics time typing unicodedata"
).split()

# By the last line of the error. The first that matches is given.
_ADVICE = {
    r"No module named '(pandas|polars|openpyxl|xlrd)": "Use read_table(name), and plain lists and dicts.",
    r"No module named '(matplotlib|seaborn|plotly|PIL)": "For a chart, write SVG text to a .svg file.",
    r"No module named": f"You can import only these: {', '.join(MODULES)}.",
    r"attribute 'isocalendar'": "Use strftime('%G-W%V') for the ISO week.",
    r"'statistics'": "It has mean, median, mode, stdev, variance and quantiles. Calculate the rest yourself.",
    r"the 'del' statement": "Use pop().",
    r"print\(\) 'file' argument": "Use file.write().",
    r"'list' object is not an iterator": "Generator expressions, map and zip give lists here. Use iter().",
    r"^AttributeError: (type object )?'(dict|list|set|str)'": (
        "If Python has that method, call it inside a lambda: here it cannot be passed on."
    ),
    r"(write|read)_text\(\) takes|'encoding' argument": "Use open(name, mode, encoding=...).",
    r"^NameError": "Each call starts afresh: only files outside /tmp are left from earlier ones.",
}


def advice_on(error: str) -> str:
    last_line = error.rpartition("\n")[2]
    return next((advice for pattern, advice in _ADVICE.items() if re.search(pattern, last_line)), "")
