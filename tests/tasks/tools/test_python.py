import random
import re
import threading

import pytest

from foundation.sandbox import limits
from foundation.sandbox.runner import _LIMITS, MODULES, run_code
from tasks.files.models import Attachment, FileContent
from tasks.files.services import files_of_output
from tests.foundation.files.samples import pdf
from tests.reviews.replay.replays import DRAFT, replayed
from tests.tasks.tools.attached import results
from tests.tasks.tools.calls import uploads, use
from tests.team import fresh, prompt_of, text_of, work


@pytest.fixture
def run(admin, workspace, model):
    def run(*codes, files=None):
        model.script(*(use("run_python", code=code) for code in codes))
        task = admin.finished_task(workspace, attachments=uploads(files or {}))
        assert task.state == "in_review"
        return task, results(model)

    return run


def test_it_computes_over_fifty_thousand_rows_and_writes_as_many(run, admin):
    chance = random.Random(1)
    rows = [(chance.choice(["Nord", "Süd"]), chance.randrange(100_000)) for _ in range(50_000)]
    table = "Sales\r\n\r\nRegion;Amount\r\n" + "".join(f"{r};{c // 100},{c % 100:02}\r\n" for r, c in rows)
    code = """
import csv
rows = read_table("sales.csv")
with open("south.csv", "w", newline="", encoding="utf-8") as file:
    writer = csv.writer(file)
    writer.writerow(["Amount"])
    for row in rows[:3000]:
        writer.writerow([row["Amount"]])
    writer.writerows([row["Amount"]] for row in rows[3000:])
len(rows), round(100 * sum(row["Amount"] for row in rows if row["Region"] == "Süd"))
"""

    task, (result,) = run(code, files={"sales.csv": table.encode("utf-8-sig")})

    assert f"(50000, {sum(cents for region, cents in rows if region == 'Süd')})" in result
    assert "Left out above the header" in result
    written = task.attachments.get(filename="south.csv").content.decode().split()
    assert [round(100 * float(cell)) for cell in written[1:]] == [cents for _, cents in rows]
    assert "This is only its start" in admin.read(f"/review/{task.id}/")


def test_everyday_idioms_give_what_python_gives(run):
    idioms = [
        "max(sums, key=sums.get), sorted(sums, key=sums.get, reverse=True)",
        "'ü', next(name for name in sums if sums[name] > 1), next((n for n in sums if not n), None)",
        "list(map(str.strip, [' a', ''])), sorted(['b', 'C'], key=str.lower), dict(key=sums.get('Süd'))",
        "next(map(sums.get, filter(str.istitle, sums))), next(\n    reversed([1, 2])\n)",
    ]
    sums = {"Nord": 1, "Süd": 3, "Ost": 2}

    _, said = run(*(f"sums = {sums}\n{idiom}" for idiom in idioms))

    assert said == [repr(eval(idiom, {"sums": sums})) for idiom in idioms]


def test_an_error_shows_the_line_as_written_and_what_to_do_instead(run):
    cases = {
        "import pandas": "Use read_table",
        "import matplotlib.pyplot as plt": "write SVG",
        "import calendar": "only these: base64",
        "import datetime\ndatetime.date(2026, 1, 1).isocalendar()": "%G-W%V",
        "a = [1]\ndel a[0]": "Use pop",
        "read_table('Sales.csv')": "The files are: sales.csv.",
        "a = {}\nmax(a, key=a.get)": "Line 2, in <module>\n    max(a, key=a.get)\nValueError",
        f"import {', '.join(MODULES)}\nread_table('sales.csv', 0)": "[{'Sum': 2}]",
    }

    _, said = run(*cases, files={"sales.csv": b"Sum\n2\n"})

    for words, result in zip(cases.values(), said, strict=True):
        assert words in result
    assert "_read_table" not in "".join(said)


def test_it_reaches_no_file_network_or_variable_of_the_host(run, tmp_path, monkeypatch):
    (secret := tmp_path / "secret.txt").write_text("hunter2")
    monkeypatch.setenv("A_SECRET", "hunter2")

    task, said = run(
        f"open({str(secret)!r}).read()",
        f"open('../..{secret}', 'w').write('x')",
        "import os\nprint(os.getenv('A_SECRET'), sorted(os.listdir('/')))",
        "import socket",
        "import subprocess",
        files={"given.txt": b"Given."},
    )

    expected = ["FileNotFoundError"] * 2 + ["None ['given.txt', 'tmp']"] + ["ModuleNotFoundError"] * 2
    for words, result in zip(expected, said, strict=True):
        assert words in result
    assert (secret.read_text(), task.attachments.count()) == ("hunter2", 1)


def test_a_fixed_copy_takes_the_place_of_an_attachment(run):
    task, said = run(
        "import till\nopen('till.py', 'a').write('RATE += 1')\ntill.RATE",
        "import till\ntill.RATE, open('original/till.py').read()",
        files={"till.py": b"RATE = 1\n"},
    )

    assert said[1] == "(2, 'RATE = 1\\n')"
    assert [file.content for file in files_of_output(task.output)] == [b"RATE = 1\nRATE += 1"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_is_written_in_the_encoding_that_was_asked_for(run, encoding):
    code = f"""
for mode in "wa":
    with open("a.csv", mode, encoding="{encoding}") as file:
        for word in ("é", "€", ";"):
            file.write(word)
open("a.csv", encoding="{encoding}").read()
"""
    task, (result,) = run(code)

    assert result.startswith("'é€;é€;'")
    assert task.attachments.get().content == "é€;é€;".encode(encoding)


def test_code_that_goes_past_a_limit_fails_and_the_worker_goes_on(run, monkeypatch):
    monkeypatch.setitem(_LIMITS, "max_feed_duration_secs", 0.2)
    monkeypatch.setattr(limits, "WRITTEN_BYTES", 1000)
    cases = {
        "open('half.txt', 'w').write('x')\nwhile True: pass": "time",
        "x = 'a' * 10**10": "memory",
        "def f(): f()\nf()": "RecursionError",
        "file = open('big', 'w')\nfor _ in range(5): file.write('x' * 300)": "No space",
        "import os\nfor n in range(300): os.mkdir(str(n))": "More than 200 files",
        "a = [1]\nfor _ in range(80): a = [a, a]\na": "failed",
        "print(": "SyntaxError",
    }

    task, said = run(*cases)

    for words, result in zip(cases.values(), said, strict=True):
        assert words.lower() in result.lower()
    assert not task.attachments.exists()


def test_stopping_the_work_ends_its_code():
    stop = threading.Event()

    def given():
        stop.set()
        return b"Go."

    outcome = run_code("open('a').read()\nwhile True: pass", {"a": given}, {}, stop)

    assert "was stopped" in outcome.error


def test_files_of_any_encoding_are_text_and_its_own_can_be_changed_later(run, admin):
    task, _ = run(
        "for name in ('a.txt', 'b.txt', '/tmp/c.txt'): open(name, 'w').write(open('in.txt').read())",
        "import os\nos.remove('b.txt')\nopen('a.txt', 'a').write('!')",
        files={"in.txt": "Grüße".encode("utf-16")},
    )

    previews = admin.get(f"/review/{task.id}/").context["previews"]
    assert [(each.file.filename, each.text) for each in previews] == [("a.txt", "Grüße!")]


def test_written_files_are_previewed_as_text_and_belong_to_their_version(admin, workspace, model):
    svg = '<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>'
    files = {
        "../a.md": "**Bold** <script>",
        "b.csv": "Name;Sum\n<i>;2",
        "c.svg": svg,
        "d.html": "<h1>Hi",
        "e.pdf": "x",
    }
    model.script(*(use("write_file", name=name, content=content) for name, content in files.items()))
    task = admin.finished_task(workspace)
    assert "cannot write a .pdf" in results(model)[-1]

    page = admin.get(f"/review/{task.id}/")
    for shown in ("<strong>Bold</strong> &lt;script&gt;", '<th scope="col">Sum</th>', "<td>&lt;i&gt;</td>"):
        assert shown in page.text
    assert "<h1>Hi" not in page.text
    picture = admin.get(f"/attachments/{task.attachments.get(filename='c.svg').id}/picture/")
    assert (picture["Content-Type"], picture["Content-Security-Policy"][-7:]) == ("image/svg+xml", "sandbox")
    assert admin.get(f"/attachments/{task.attachments.get(filename='d.html').id}/picture/").status_code == 404

    admin.judge(task, "revise", note="Less bold.")
    model.script(use("write_file", name="a.md", content="Plain now."))
    work()
    assert "Plain now." in text_of(admin.get(f"/review/{fresh(task).id}/"))
    assert "Plain now." not in admin.read(f"/review/{task.id}/?version=1")


def test_files_of_one_name_in_two_folders_are_both_kept(admin, workspace, model):
    model.script(*(use("write_file", name=f"./{folder}/views.py", content="x") for folder in ("api", "shop")))
    previews = admin.get(f"/review/{admin.finished_task(workspace).id}/").context["previews"]

    assert [each.file.filename for each in previews] == ["api-views.py", "shop-views.py"]


def test_the_worker_is_told_why_a_browser_could_not_draw_its_chart(admin, workspace, model):
    charts = ["<svg><text>Sales</text></svg>", '<svg xmlns="http://www.w3.org/2000/svg">R&D</svg>']
    model.script(*(use("write_file", name="chart.svg", content=chart) for chart in charts))
    task = admin.finished_task(workspace)

    no_namespace, bare_ampersand = results(model)
    assert ("<svg xmlns=" in no_namespace, "write & as &amp;" in bare_ampersand) == (True, True)
    assert not task.attachments.exists()


def test_a_reviewer_sees_the_given_files_as_the_worker_read_them(run, admin):
    files = {"a.pdf": pdf("Terms"), "b.csv": "Name\nZoë".encode("utf-16"), "c.svg": b"<svg>Bare</svg>"}
    task, _ = run("1", files=files)

    links = re.findall(r'hx-get="(/attachments/\w+/preview/)"', admin.get(f"/review/{task.id}/").text)
    document, table, undrawable = (admin.get(link).text for link in links)
    assert ("Terms" in document, "<td>Zoë</td>" in table, "Bare" in undrawable) == (True, True, True)


def test_a_replay_reads_what_it_wrote_and_keeps_none_of_it(run, admin, workspace, model):
    task, _ = run("open('answer.txt', 'w').write('42')", files={"in.txt": b"Given."})
    admin.judge(task, "approve")
    trial = [
        use("write_file", name="a.txt", content="Mine."),
        use("run_python", code="import os\nsorted(os.listdir('/')), open('a.txt').read()"),
        "Done.",
    ]
    model.script(*trial, *trial)

    replayed(admin, workspace, model, mission=DRAFT)

    assert results(model)[-1] == "(['a.txt', 'in.txt', 'tmp'], 'Mine.')"
    assert (Attachment.objects.count(), FileContent.objects.count()) == (2, 2)


def test_a_revisions_files_replace_the_earlier_ones(admin, workspace, model):
    model.script(*(use("write_file", name=name, content=name) for name in ("a.md", "b.md", "c.md")), "Three.")
    task = admin.finished_task(workspace)
    first = task.output
    admin.judge(task, "revise", note="Drop c, and change b.")
    model.script(use("write_file", name="a.md"), use("write_file", name="b.md", content="New"))
    model.script(use("write_file", name="d.md"), use("read_file", name="b.md"), "Two.")
    work()

    assert "The last one had: a.md, b.md, c.md." in prompt_of(model.requests[-1])
    assert "You have not written d.md before" in prompt_of(model.requests[-1])
    assert "New" in model.requests[-1]["messages"][-1]["content"]
    files = {file.filename: file.content for file in files_of_output(fresh(task).output)}
    assert files == {"a.md": b"a.md", "b.md": b"New"}
    assert [file.filename for file in files_of_output(first)] == ["a.md", "b.md", "c.md"]
