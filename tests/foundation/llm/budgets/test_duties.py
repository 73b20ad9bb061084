import pytest

from foundation.llm.models import ChatModel, Duty
from foundation.llm.services import model_for
from tests.model_server import Error
from tests.team import distilled, learn, text_of, work

DUTIES = "/settings/models/duties/"


@pytest.fixture
def other(admin, model):
    admin.submit("/settings/models/", preset="other", name="other-model", base_url=model.url)
    work()
    return ChatModel.objects.get(name="other-model")


def distiller(admin, workspace, model, note):
    admin.judge(admin.finished_task(workspace), "reject", note=note)
    model.script(distilled(note))
    learn()
    return model.requests[-1]["model"]


def test_a_duty_has_the_default_model_until_it_is_given_another(admin, other):
    admin.submit(DUTIES, planning=other.id)
    assert (model_for("planning").name, model_for("routing").name) == ("other-model", "test-model")
    assert f'value="{other.id}" selected' in admin.get("/settings/models/").content.decode()
    admin.submit(DUTIES)
    assert model_for("planning").name == "test-model"


def test_distilling_keeps_to_the_workspaces_model_unless_one_is_chosen(admin, workspace, model, other):
    admin.configure(workspace, model=other.id)
    assert distiller(admin, workspace, model, "Always greet in French.") == "other-model"
    admin.submit(DUTIES, learning=ChatModel.objects.default().id)
    assert distiller(admin, workspace, model, "Never sign with a name.") == "test-model"


def test_a_faulty_model_needs_you_once_it_has_a_duty(admin, workspace, model, other):
    model.default = Error(401, "Incorrect API key provided.")
    admin.submit(f"/settings/models/{other.id}/check/")
    work()
    assert "other-model is not working" not in admin.read("/")
    admin.submit(DUTIES, judging=other.id)
    assert "other-model is not working" in admin.read("/")


def test_a_model_with_a_duty_cannot_be_removed(admin, other):
    admin.submit(DUTIES, judging=other.id, learning=other.id)
    refusal = text_of(admin.post(f"/settings/models/{other.id}/remove/"))
    assert "Choose another model first for: judging, distilling." in refusal


def test_only_an_admin_of_the_account_gives_duties_and_only_to_models(admin, reviewer, outsider, other):
    for person in (reviewer, outsider):
        assert person.post(DUTIES, routing=other.id).status_code == 403
    assert "The model for routing has been removed." in text_of(admin.post(DUTIES, routing="gone"))
    assert not Duty.objects.exists()
