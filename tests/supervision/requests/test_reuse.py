"""Plans that are remembered or saved, and lessons on briefs."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from foundation.errors import Refused
from supervision.plans.lessons import brief_record
from supervision.plans.models import BriefLesson, SavedPlan
from supervision.requests.models import Request
from tests.forms import Form
from tests.model_server import Reply
from tests.real_models import real_embedder
from tests.supervision.requests.requester import (
    act,
    calls,
    finish,
    judge,
    piece_of,
    pieces_of,
    plan,
    propose,
    settle,
    start,
    states_of,
    step,
)
from tests.team import Person, fresh, lessons_of, prompt_of, text_of
from tests.workspaces.supervisor import call

OFFER = "A plan was approved for a similar request"
RENEWAL = plan(
    step(1, "Terms", "Legal", context="May signed acme.txt for ACME. Maybe renew.", files=["acme.txt"]),
    step(
        2,
        "Letter",
        after=[1],
        rationale="It knows Oslo.",
        for_each=["Oslo", "Acme Lima"],
        needs_request_text=True,
    ),
)


def saved_renewal(person, model):
    upload = SimpleUploadedFile("acme.txt", b"Old")
    request = finish(person, start(person, model, RENEWAL, text="Renew Acme.", attachments=upload))
    person.submit(
        f"/requests/{request.id}/save/",
        name="Renewal",
        texts="Customer = Acme\nSigner = May",
        file1="Contract",
        **{"passage-May%20signed%20acme": "input"},
    )
    return request, SavedPlan.objects.get()


def run(person, saved, **more):
    inputs = {"text0": "Borg {{Signer}}", "text1": "Ida", "text2": "Rome\nKyiv\nCork", "text3": "Renew Borg."}
    response = act(
        person, saved.get_absolute_url(), file0=SimpleUploadedFile("borg.txt", b"New"), **inputs | more
    )
    return Request.objects.get(pk=response.request["PATH_INFO"][-12:-1])


def test_an_approved_plan_is_offered_for_a_similar_request_only(team, reviewer, model):
    propose(reviewer, model, text="Prepare the spring product launch campaign.")
    first = start(reviewer, model, text="Prepare the summer product launch campaign.")
    other = propose(reviewer, model, plan(step(1, "X")), "Audit our supplier invoices.")

    like = propose(reviewer, model, plan(step(1, "X")), "Prepare the autumn product launch campaign.")

    assert (first.similar, other.similar, like.similar) == (None, None, first)
    assert "2. Draft (Writing, after [1])" in prompt_of(model.requests[-1])
    assert OFFER in reviewer.read(like.get_absolute_url())
    act(reviewer, f"/requests/{like.id}/use-similar/")
    act(reviewer, f"/requests/{like.id}/approve/")
    assert states_of(like) == {"Facts": "in_review", "Draft": "", "Terms": "in_review"}


def test_a_new_plan_is_neither_saved_nor_offered_until_it_is_approved(team, reviewer, model):
    first = start(reviewer, model)
    earlier = propose(reviewer, model)
    model.script(plan(step(3, "Memo")))
    act(reviewer, f"/requests/{first.id}/replan/")

    refusal = text_of(reviewer.post(f"/requests/{first.id}/save/", name="Launch"))

    assert not SavedPlan.objects.exists()
    assert "Approve the new plan, or keep the earlier one" in refusal
    assert propose(reviewer, model).similar is None
    assert "no earlier plan" in text_of(reviewer.post(f"/requests/{earlier.id}/use-similar/"))


def test_a_similar_request_is_known_by_its_meaning(team, reviewer, model, settings):
    settings.EMBEDDING_MODEL = real_embedder().name
    first = start(reviewer, model, text="Research our competitors and write a blog post about them.")

    assert (
        propose(reviewer, model, text="Look into rival companies, then draft an article on them.").similar
        == first
    )
    assert propose(reviewer, model, text="Check the office lease and translate it.").similar is None


def test_a_limited_person_is_not_offered_other_peoples_plans(team, admin, model):
    start(admin, model, plan(step(1, "Secret")))

    request = propose(Person("lena", "reviewer", team["Writing"]), model, plan(step(1, "X")))

    assert (request.similar, "Secret" in prompt_of(model.requests[-1])) == (None, False)


def test_a_saved_plan_runs_with_no_planning_call_and_nothing_left_over(team, reviewer, model):
    _, saved = saved_renewal(reviewer, model)
    assert (saved.text_inputs, saved.file_inputs) == (
        ["Customer", "Signer", "Items of step 2", "Request"],
        ["Contract"],
    )

    again = finish(reviewer, run(reviewer, saved))

    terms, letters = piece_of(again, "Terms").task, pieces_of(again, "Letter")
    assert "Ida signed borg.txt for Borg {{Signer}}. Maybe renew." in terms.brief
    assert bytes(terms.attachments.get().content) == b"New"
    assert [piece.item for piece in letters] == ["Rome", "Kyiv", "Cork"]
    everything = reviewer.read(again.get_absolute_url()) + letters[0].task.brief
    assert not [word for word in ("acme", "oslo") if word in everything.lower()]
    assert brief_record().faulted.out_of == 2  # The first run's steps, however many items they had.
    assert (again.state, len(calls(model, "planning")), calls(model, "routing")) == ("accepted", 1, [])


def test_a_saved_plan_whose_workspace_has_gone_asks_for_another(team, admin, model):
    _, saved = saved_renewal(admin, model)
    admin.submit(f"/workspaces/{team['Legal'].id}/archive/")

    again = run(admin, saved)

    assert (again.state, states_of(again)) == ("proposed", {"Terms": "", "Letter": ""})


def test_saving_refuses_what_would_not_work_and_guards_other_peoples_plans(team, reviewer, model):
    request, saved = saved_renewal(reviewer, model)
    path, rosa = f"/requests/{request.id}/save/", Person("rosa", "reviewer")

    assert "is nowhere in the request" in text_of(reviewer.post(path, name="X", texts="Town = Bern"))
    assert "name = its words" in text_of(reviewer.post(path, name="X", texts="Town"))
    assert "same name" in text_of(reviewer.post(path, name="X", texts="Request = Acme"))
    assert "is taken" in text_of(rosa.post(path, name="renewal"))
    assert rosa.post(f"/plans/{saved.id}/delete/").status_code == 403
    assert Person("lena", "admin", team["Writing"]).get(saved.get_absolute_url()).status_code == 404
    reviewer.submit(path, name="Renewal", keeps_items="on", keeps_request="on")
    assert fresh(saved).text_inputs == []
    reviewer.submit(f"/plans/{saved.id}/delete/")
    assert not SavedPlan.objects.exists()


def test_a_bad_brief_teaches_the_supervisor_and_not_the_worker(team, admin, model):
    request = start(admin, model)
    judge(admin, request, "Facts", "reject", note="Name the market.", brief_at_fault="on")

    propose(admin, model)

    assert "- Name the market." in prompt_of(model.requests[-1])
    assert lessons_of(team["Research"]) == []
    assert "50% of the last 2 briefs" in admin.read("/settings/briefs/")
    admin.undo(piece_of(request, "Facts").task)
    settle()
    assert ("0% of the last 2" in admin.read("/settings/briefs/"), BriefLesson.objects.count()) == (True, 0)


def test_questions_and_assumptions_count_against_the_brief_but_teach_only_once_accepted(team, admin, model):
    request = propose(admin, model, plan(step(1, "A"), step(2, "B"), step(3, "C")))
    model.script(
        Reply(tool_calls=[("ask_question", {"question": "Which year?"})]),
        "B. <assumptions>Prices are in euros.</assumptions>",
        "C. <assumptions>None.</assumptions>",
    )
    act(admin, f"/requests/{request.id}/approve/")
    assert "67% of the last 3 briefs" in admin.read("/settings/briefs/")
    propose(admin, model)
    assert "Which year?" not in prompt_of(model.requests[-1])

    admin.submit(
        f"/settings/briefs/{BriefLesson.objects.get(source='question').id}/", lesson="Give the year."
    )
    propose(admin, model)

    assert ("Give the year." in prompt_of(model.requests[-1]), "euros" in prompt_of(model.requests[-1])) == (
        True,
        False,
    )


@pytest.mark.parametrize(
    ("declared", "written", "kept"),
    [
        ("May", "Sum up May. You may, and MAY, round.", "Sum up {{X}}. You may, and MAY, round."),
        ("Bill", "Send Bill the bill. Sign it BILL.", "Send {{X}} the bill. Sign it {{X}}."),
        ("Lyon", "Lyon a trois magasins.", "{{X}} a trois magasins."),
        ("Q3", "Use Q3 and q3, not Q30.", "Use {{X}} and {{X}}, not Q30."),
        ("3", "List 3 of 3.5, 1,3 and 13. Stop at 3.", "List {{X}} of 3.5, 1,3 and 13. Stop at {{X}}."),
        ("Май", "Май, не Майка.", "{{X}}, не Майка."),
        ("東京", "東京の店", "{{X}}の店"),
    ],
)
def test_an_input_replaces_only_its_own_words(team, reviewer, model, declared, written, kept):
    request = start(reviewer, model, plan(step(1, "Sums", context=written, constraints=f"For {declared}.")))

    reviewer.submit(f"/requests/{request.id}/save/", name="Sums", texts=f"X = {declared}")

    assert SavedPlan.objects.get().steps[0]["context"] == kept


def test_the_person_says_whether_a_word_that_opens_a_sentence_is_the_input(team, reviewer, model):
    written = plan(step(1, "Sums", context="Sum up May. May involve refunds.\n- May sales count"))
    request = start(reviewer, model, written, text="May figures, please.")
    fields = {"name": "Sums", "texts": "X = May"}

    asking = Form(reviewer, reviewer.post(f"/requests/{request.id}/save/", **fields), "texts")

    assert not SavedPlan.objects.exists()
    asking.save(**{"passage-May%20involve%20refunds": "word", "passage-May%20sales%20count": "input"})
    kept = SavedPlan.objects.get().steps[0]["context"]
    assert kept == "Sum up {{X}}. May involve refunds.\n- {{X}} sales count"


def test_an_agent_says_so_too(team, admin, model):
    request = start(admin, model, plan(step(1, "Sums", context="Mark errors in red. Mark wrote it.")))
    saving = {"requestId": request.id, "name": "Sums", "inputs": {"X": "Mark"}}

    with pytest.raises(Refused, match="input: “Mark wrote it”"):
        call("savePlan", **saving, passages={"Mark errors in red": False})
    call("savePlan", **saving, passages={"Mark errors in red": False, "Mark wrote it": True})

    assert SavedPlan.objects.get().steps[0]["context"] == "Mark errors in red. {{X}} wrote it."


def test_an_input_that_would_reach_no_worker_is_refused(team, reviewer, model):
    request = start(
        reviewer, model, plan(step(1, "Letter", for_each=["Oslo", "Lima"])), text="Report on May."
    )

    for declared in ("Month = May", "Town = Oslo"):
        page = reviewer.post(f"/requests/{request.id}/save/", name="Report", texts=declared)
        assert "No worker would be told" in text_of(page)
    assert not SavedPlan.objects.exists()


def test_an_admin_does_not_overwrite_somebody_elses_plan(team, reviewer, admin, model):
    _, saved = saved_renewal(reviewer, model)
    steps, other = saved.steps, start(admin, model)

    assert "is taken" in text_of(admin.post(f"/requests/{other.id}/save/", name="renewal"))
    assert (fresh(saved).steps, SavedPlan.objects.count()) == (steps, 1)
