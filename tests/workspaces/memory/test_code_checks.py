import pytest

from workspaces.memory import added_lines
from workspaces.memory.added_lines import AddedLines
from workspaces.memory.code_checks import CodeCheck
from workspaces.memory.paths import around, paths_in

pytestmark = pytest.mark.standalone


def diff_of(path, *lines):
    return f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -7,9 +7,9 @@\n" + "\n".join(
        [*lines, ""]
    )


def fault(diff, **check):
    return CodeCheck(**check).fault_in(AddedLines(diff), paths_in("*.py"))


def test_patterns_are_told_from_situations_and_match_as_in_gitignore():
    for when in (
        "",
        "a card is lost",
        "refunds/returns",
        "Node.js",
        "5* reviews",
        "*urgent*",
        "*.py, refunds",
    ):
        assert paths_in(when) is None, when
    files = ["a.py", "src/a.py", "src/api/a.py", "src/api/v2/a.py", "lib/src/a.py", "src/[id].tsx"]
    for when, matching in {
        "src/api/*.py": ["src/api/a.py"],
        "src/**/*.py": files[1:4],
        "*.py": files[:5],
        "src/api/, /a.py": ["a.py", *files[2:4]],
        "src/[id].tsx": files[5:],
        "**": files,
        "*.tsx, a.py, Makefile,": files,
        "lib/ *.tsx": files[4:],
        "src/*.{py,tsx}": ["src/a.py", "src/[id].tsx"],
        "*.py, !src/**": ["a.py", "lib/src/a.py"],
        "!*.py": files[5:],
    }.items():
        assert list(filter(paths_in(when).matches, files)) == matching, when


@pytest.mark.parametrize(
    "path",
    ["Makefile", ".env", "a b,c/d*.x y", "app/[id]/p.tsx", "bin/run", "x" * 300 + "/a.py", "a." + "b" * 300],
)
def test_the_files_around_any_file_can_be_stored_and_include_it(path):
    assert paths_in(str(around(path))).matches(path)
    assert paths_in(str(around("src/a.c").widened_to(path))).matches(path)
    assert len(str(around(path))) <= 200


def test_a_check_reads_added_lines_literally():
    diff = diff_of(
        "a.py", " print(0)", "-print(1)", "+pprint(2); Print(3); a === None", "+x = `print(_a_)`\r"
    )
    diff += diff_of("b.md", "+print(4)") + diff_of("print(.py", "+if a==None:")

    assert fault(diff, kind="never", phrases=["print(", "== None"]) == (
        "It adds “print(” in a.py, line 9; “==None” in print(.py, line 7."
    )
    assert fault(diff, kind="never", phrases=["print(0)", "print(1)", "print(4)", "print(a)"]) == ""
    assert fault(diff, kind="pattern", pattern="`$", present=False) == "It adds “`” in a.py, line 9."
    assert fault(diff, kind="always", phrases=["pprint(", "log("]).endswith("lack “log(”.")


def test_a_check_that_runs_out_of_time_tells_nothing(monkeypatch):
    monkeypatch.setattr(added_lines, "SECONDS_A_CHECK", 0.02)
    assert (
        fault(diff_of("a.py", "+" + "a" * 5000 + "!b"), kind="pattern", pattern="^(a|aa)+b", present=False)
        is None
    )
