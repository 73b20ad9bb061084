import pytest

from reviews.notes.code_comments import forbidden_in, is_only_for_its_place, own_words
from workspaces.memory.added_lines import literally

pytestmark = pytest.mark.standalone


def test_comments_that_mean_nothing_elsewhere_are_told_from_rules():
    local = [
        *("typo", "Typo: recieve", "why?", "Why did you change the timeout?", "remove this", "nit: unused"),
        *(
            "Please delete these lines.",
            "Rename to `total`",
            "same here",
            "LGTM, nice!",
            "This is wrong.",
            "👍",
        ),
        *("should be 5", "off by one", "Is this needed? Remove it.", "Remove `tmp`", "s/foo/bar/", ""),
        *("Unrelated change, please revert", "Out of scope", "Nice, much cleaner now", "+1", "Put this back"),
        *("Is this ever called?", "Can you explain this?", "There's a typo here", "Should be `>=`, not `>`"),
        *("Let's call this `total`", "**nit (non-blocking):** typo", "[nit] typo", "praise: a tidy solution"),
    ]
    general = [
        *(
            "Use the logger here",
            "Never say this.",
            "Can you use the logger?",
            "Add a docstring.",
            "No `print`",
        ),
        *("Why not use pathlib?", "Wrong: money is always a Decimal.", "Missing type hints", "Use `pathlib`"),
        *("Why? Queries belong in the repository layer.", "Bitte keine globalen Variablen.", "Too formal"),
        *("nit: rename to snake_case", "needs a test", "Shouldn't we always pass a timeout?"),
    ]
    assert [each for each in local if not is_only_for_its_place(each)] == []
    assert [each for each in general if is_only_for_its_place(each)] == []


def test_own_words_leave_out_suggestions_and_copies_of_the_code():
    comment = "nit: Not this:\n```py\nprint(x)\n```\nbut:\n```py\nlog(x)\n```\n```suggestion\nlog(x)\n```"
    assert own_words(comment, "    print(x)") == "Not this:\n\nbut:\n```py\nlog(x)\n```"


@pytest.mark.parametrize(
    ("words", "code", "forbidden"),
    [
        ("Don't use print, use the logger.", "print(x)", ["print("]),
        ("Use logging instead of print().", "print(x)", ["print("]),
        ("No console.log or `debugger`", "console.log(1); debugger", ["console.log(", "debugger"]),
        ("Use `is None`, not `== None`.", "if x == None:", ["== None"]),
        ("Use is None rather than == None", "if x==None:", ["== None"]),
        ("Replace `os.path` with pathlib.", "os.path.join(a)", ["os.path"]),
        ("Prefer `const` over `var`.", "var a; const b = 1", ["var"]),
        ("`utcnow()` is deprecated.", "datetime.utcnow()", ["utcnow("]),
        ("Never use a bare `except:`.", "except:", ["except:"]),
        ("Don\u2019t use `any`.", "let a: any", ["any"]),
        ("No bare except please", "except:", ["except:"]),
        ("use const, not var", "var a", ["var"]),
        ("no console.logs please", "console.log(1)", ["console.log("]),
        ("Please remove print statements", "print(x)", ["print("]),
        ("Don't use print for logging.", "print(x)", ["print("]),
        ("Use `===`, not `==`.", "a == b", ["=="]),
        ("Use `>=`, not `>`.", "a > b", []),
        ("Use a set, not a list.", "list(x)", []),
        ("Use `Decimal` for money, never `float`.", "float(x)", []),
        ("Why not use `map`?", "map(f, x)", []),
        ("It is not `Path` but a string.", "Path(x)", []),
        ("Don't remove `await`.", "await x", []),
        ("Use `log.info` here.", "log.info(x)", []),
        ("Never call `save()` in a loop.", "row.save()", []),
        ("In a loop, never call `save()`.", "row.save()", []),
        ("Don't call `get` without a timeout.", "get(url)", []),
        ("Don't forget `await`.", "await x", []),
        ("This is not a list.", "list(x)", []),
        ("Do not return early.", "return x", []),
        ("Don't use `print`.", "pprint(x)", []),
    ],
)
def test_only_code_that_a_comment_forbids_outright_is_proposed(words, code, forbidden):
    assert forbidden_in(words, lambda each: literally(each).search(code)) == forbidden
