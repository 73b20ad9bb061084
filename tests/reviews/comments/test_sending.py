import pytest

from foundation import limits
from foundation.accounts.actors import Actor, ActorKind, Role
from foundation.errors import NotAllowed, NotFound, Refused
from reviews.comments.models import Comment
from reviews.comments.services import NewComment, delete_draft, drafts_of, edit_draft
from reviews.models import Verdict
from reviews.queue.batches import review_batch
from reviews.services import Judgement, record_verdict
from tests.reviews.comments.changes import USERS, changed, comment, loading
from tests.team import fresh, lessons_of, prompt_of, work
from workspaces.members.services import actor_for


def drafts(person, task):
    return [each.text for each in drafts_of(fresh(task).output, actor_for(person.user))]


def test_drafts_go_to_the_worker_as_one_revision_and_undo_gives_them_back(
    admin, reviewer, workspace, model, repo
):
    task = changed(admin, workspace, repo, {USERS: loading('print("```", name)'), "README.md": None})
    comment(admin, task, "Don't use `print(`.", line=4, last_line=5, quote="Not what the diff says.")
    comment(admin, task, "Why is this gone?", "README.md", 1, side="old")
    theirs = comment(reviewer, task, "Only I may see this.")
    with pytest.raises(NotFound):
        delete_draft(theirs, by=actor_for(admin.user))

    admin.judge(task, "revise")

    assert (drafts(admin, task), drafts(reviewer, task)) == ([], ["Only I may see this."])
    assert lessons_of(workspace) == ["Don't use `print(`."]
    assert "1 comment made sense only in its place" in admin.read("/review/")
    assert f"{USERS}, lines 4-5: Don't use" in admin.read(f"/workspaces/{workspace.id}/scorecard/")
    with pytest.raises(Refused, match="no longer a draft"):
        edit_draft(task.verdicts.get().comments.first(), "Later.", by=actor_for(admin.user))

    admin.undo(task)

    assert (drafts(admin, task), lessons_of(workspace)) == (["Why is this gone?", "Don't use `print(`."], [])

    admin.judge(task, "revise", note="Two things.", this_task_only="on")
    work()

    assert model.requests[-1]["messages"][-1]["content"].startswith(
        "A reviewer sent this back:\n\nTwo things.\n\n"
        "Comment 1, on `README.md`, old line 1:\n\n```\nCall print(x) to see it.\n```\n\n"
        "Why is this gone?\n\n"
        f'Comment 2, on `{USERS}`, lines 4-5:\n\n````\ndef load(name):\n    print("```", name)\n````\n\n'
        "Don't use `print(`.\n\nMake these changes in the files."
    )
    assert "Only I may" not in prompt_of(model.requests[-1])
    assert lessons_of(workspace) == []


def test_a_comment_must_be_on_something_that_the_output_has(
    admin, viewer, workspace, repo, boss, monkeypatch
):
    task = changed(admin, workspace, repo, {USERS: loading("print(name)")})

    def refusal(*comments):
        body = {"outputId": task.output_id, "kind": "revise", "comments": comments}
        return boss.refusal("POST", "/verdicts", body)[2]

    assert "note cannot be empty" in refusal()
    assert "“README.md” is not among the files" in refusal({"text": "No.", "path": "README.md"})
    assert "does not show lines 5-90" in refusal(
        {"text": "No.", "path": USERS, "firstLine": 90, "lastLine": 5}
    )
    assert "line numbers from 1" in refusal({"text": "No.", "path": USERS, "firstLine": 10**30})
    assert "is not a passage" in refusal({"text": "No.", "quote": "Never written."})
    assert "needs a file's path, or a passage" in refusal({"text": "No."})
    assert "comment cannot be empty" in refusal({"text": " ", "path": USERS})
    assert "100 comments at most" in refusal(*[{"text": f"{n}", "path": USERS} for n in range(101)])
    assert "together" in refusal(*[{"text": f"{n:<3999}.", "path": USERS} for n in range(11)])
    with pytest.raises(NotAllowed):
        comment(viewer, task, "No.")
    monkeypatch.setattr(limits, "COMMENTS", 1)
    assert comment(admin, task, "Sent twice.") == comment(admin, task, "Sent twice.")
    with pytest.raises(Refused, match="at most"):
        comment(admin, task, "One more.")
    assert not Verdict.objects.exists()


def test_programs_give_comments_with_a_verdict_and_take_nobodys_drafts(admin, workspace, repo, boss):
    task = changed(admin, workspace, repo, {USERS: loading("print(name)")})
    comment(admin, task, "Mine.")
    given = [{"text": "Log through the logger.", "path": USERS, "firstLine": 5}]

    verdict = boss.post("/verdicts", outputId=task.output_id, kind="reject", comments=given)

    (sent,) = verdict["comments"]
    assert (sent["quote"], sent["lastLine"], sent["side"]) == ("    print(name)", 5, "new")
    assert [each["when"] for each in verdict["learned"]] == ["src/**/*.py"]
    assert admin.read(f"/insights/reasons/{verdict['id']}/").count("Log through the logger.") >= 2
    boss.post(f"/verdicts/{verdict['id']}/undo")
    assert boss.get("/verdicts")["items"][0]["comments"] == [sent]

    batch = review_batch(
        [fresh(task).output], Judgement(Verdict.Kind.REJECT, "No."), by=actor_for(admin.user)
    )

    assert len(batch.verdict_ids) == 1
    assert drafts(admin, task) == ["Mine."]


def test_a_comment_from_a_code_host_may_be_anywhere(admin, workspace, repo):
    task = changed(admin, workspace, repo, {USERS: loading("print(name)")})
    comments = [
        NewComment("Far away.", USERS, first_line=400, quote="x = 1", is_from_host=True),
        NewComment("long " * 2000, "other.py", first_line=0, teaches=False, is_from_host=True),
    ]
    by = Actor(ActorKind.PERSON, "octocat", Role.REVIEWER)

    record_verdict(task.output, Judgement(Verdict.Kind.REVISE, comments=comments), by=by)

    long, far = Comment.objects.all()
    assert (far.lines, far.quote, long.lines, long.quote) == ("line 400", "x = 1", "", "")
    assert len(long.text) <= limits.NOTE
