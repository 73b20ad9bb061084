import re

from tests.team import text_of


def test_the_audit_log_says_who_did_what_and_filters_and_pages(admin, reviewer, workspace, monkeypatch):
    task = admin.finished_task(workspace, "Greet the <b>customer</b>.")
    reviewer.judge(task, "approve")

    def lines(query=""):
        return re.findall(
            r"<li>\s*<div class=\"row spread\">.*?</li>", admin.get(f"/settings/audit/{query}").text, re.S
        )

    (verdict,) = lines("?action=Record+verdict")
    assert "record verdict" in verdict
    assert f'<a href="/tasks/{task.id}/">Greet the &lt;b&gt;' in verdict
    assert verdict in lines(f"?id={task.id}")
    assert lines("?who=ravi") == [line for line in lines() if ">ravi<" in line] != lines()
    assert "Nothing matches" in text_of(admin.get("/settings/audit/?who=%00&before=x"))

    everything = lines()
    monkeypatch.setattr("agentrq.ops.views.PAGE_SIZE", 1)
    older = re.search(r'href="(\?before=\d+)"', admin.get("/settings/audit/").text)[1]
    assert lines(older) == everything[1:2]
