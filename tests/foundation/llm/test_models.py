import pytest

from foundation.accounts.models import AuditLine
from foundation.llm.local import SMALL, TINY
from foundation.llm.models import ChatModel, ModelCall
from foundation.llm.services import adopt_environment_model
from tests.model_server import ModelServer, Reply
from tests.team import learn, text_of, work

KEY = "sk-very-secret-1234"


def add_model(admin, server, **fields):
    admin.submit(
        "/settings/models/", **{"preset": "other", "name": "own-model", "base_url": server.url} | fields
    )
    work()
    return ChatModel.objects.latest("created_at")


def test_the_first_model_becomes_the_default_and_its_key_is_never_shown_or_stored_plain(admin, model_server):
    model = add_model(admin, model_server, api_key=KEY)

    assert admin.finished_task(admin.create_workspace()).state == "in_review"
    assert model_server.headers[-1]["authorization"] == f"Bearer {KEY}"
    assert KEY not in str([*ChatModel.objects.values(), *AuditLine.objects.values()])
    for page in ("/settings/models/", f"/settings/models/{model.id}/"):
        assert KEY.encode() not in admin.get(page).content


def test_a_page_does_not_wait_for_the_model_that_it_tests(admin, model_server):
    response = admin.submit(
        "/settings/models/", preset="other", name="own-model", base_url=model_server.url, follow=True
    )

    assert ("Testing" in text_of(response), model_server.requests) == (True, [])
    work()
    assert "The model answered." in admin.read("/settings/models/")
    assert "authorization" not in model_server.headers[0]


@pytest.mark.parametrize("form", ["{origin}", "{url}/", "{url}/chat/completions"])
def test_the_test_finds_the_form_of_the_address_that_works(admin, model_server, form):
    model = add_model(
        admin, model_server, base_url=form.format(url=model_server.url, origin=model_server.origin)
    )

    assert (model.state, model.base_url) == ("ready", model_server.url)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"preset": "openai"}, "OpenAI needs an API key"),
        ({"base_url": "ftp://127.0.0.1"}, "must start with http"),
        ({"base_url": "http://127.0.0.1:port"}, "not a valid address"),
        ({"base_url": "http://me:secret@127.0.0.1"}, "in the API key field"),
        ({"api_key": "sk-\u2019"}, "Copy it again"),
        ({"input_price": "1"}, "both prices"),
    ],
)
def test_bad_settings_are_refused_with_their_cause(admin, model_server, fields, cause):
    response = admin.post(
        "/settings/models/", **{"preset": "other", "name": "m", "base_url": model_server.url} | fields
    )

    assert cause in text_of(response)
    assert not ChatModel.objects.exists()


def test_a_stored_key_is_kept_for_its_own_server_only(admin, model_server):
    model = add_model(admin, model_server, api_key=KEY)
    admin.submit(f"/settings/models/{model.id}/", preset="other", name="renamed", base_url=model_server.url)
    work()
    assert model_server.headers[-1]["authorization"] == f"Bearer {KEY}"

    with ModelServer() as other:
        admin.submit(
            f"/settings/models/{model.id}/",
            preset="other",
            name="renamed",
            base_url=other.url,
            drops_key="on",
        )
        work()
        assert "authorization" not in other.headers[0]


@pytest.mark.parametrize("keeps_old_secret", [True, False])
def test_a_changed_secret_needs_the_old_one_or_the_key_again(admin, model_server, settings, keeps_old_secret):
    add_model(admin, model_server, api_key=KEY)
    task = admin.add_task(admin.create_workspace())
    settings.SECRET_KEY_FALLBACKS = [settings.SECRET_KEY] if keeps_old_secret else []
    settings.SECRET_KEY = "another-secret"

    work()

    assert task.outputs.exists() == keeps_old_secret
    assert ("Enter the API key again" in ChatModel.objects.get().state_note) != keeps_old_secret


def test_a_workspace_with_its_own_model_sends_nothing_to_the_default(workspace, admin, model):
    with ModelServer() as own:
        chosen = add_model(admin, own)
        admin.configure(workspace, model=chosen.id)
        admin.judge(admin.finished_task(workspace), "reject", note="No.")
        learn()

        assert {request["model"] for request in own.requests} == {"own-model"}
        assert model.requests == []
        assert "Choose another model first in: Docs" in text_of(
            admin.post(f"/settings/models/{chosen.id}/remove/")
        )


def test_the_environment_sets_the_default_until_an_admin_chooses_another(admin, model, settings):
    chosen = add_model(admin, model)
    admin.submit(f"/settings/models/{chosen.id}/default/")
    settings.SECRET_KEY = "as after a restore without the key"
    adopt_environment_model()
    assert ChatModel.objects.default() == chosen

    settings.MODEL_NAME = "newer-model"
    adopt_environment_model()
    assert ChatModel.objects.default().name == "newer-model"


@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        ({"input_price": "2", "output_price": "10"}, "$3.00 · 1,100,000 tokens"),
        ({"name": "gpt-4o-mini"}, "$0.2100 · 1,100,000 tokens"),
        ({"preset": "vllm"}, "$0.00 · 1,100,000 tokens"),
        ({}, "cost unknown · 1,100,000 tokens"),
    ],
)
def test_each_call_is_recorded_with_its_tokens_cost_and_time(admin, model_server, fields, shown):
    add_model(admin, model_server, **fields)
    model_server.script(Reply("Done.", usage=(1_000_000, 100_000)))

    task = admin.finished_task(admin.create_workspace())

    assert shown in admin.read(f"/tasks/{task.id}/")
    assert shown in admin.read("/control/")
    assert [(call.purpose, call.seconds > 0) for call in ModelCall.objects.order_by("id")] == [
        ("check", True),
        ("work", True),
    ]


def test_tokens_that_the_server_does_not_report_are_estimated_and_marked(workspace, admin, model):
    model.script(Reply("Done.", usage=None))

    assert "tokens (estimated)" in admin.read(f"/tasks/{admin.finished_task(workspace).id}/")


def test_the_tiny_model_is_known_as_such_by_its_link_too(admin):
    for name in (f"https://huggingface.co/{TINY.name}", TINY.name.lower()):
        admin.post("/settings/models/", local_name=name)

    assert ChatModel.objects.get().is_tiny


def test_a_local_model_that_is_not_a_model_is_refused(admin, tmp_path):
    (tmp_path / "notes.gguf").write_text("Not a model.")

    response = admin.post("/settings/models/", local_name=str(tmp_path / "notes.gguf"))

    assert (response.status_code, ChatModel.objects.count()) == (422, 0)
    assert "not a GGUF" in text_of(response)


def test_the_small_model_is_offered_and_known_by_its_link_too(admin):
    assert SMALL.label in admin.read("/welcome/")
    for name in (f"https://huggingface.co/{SMALL.name}", SMALL.name.lower()):
        admin.submit("/settings/models/", local_name=name)

    model = ChatModel.objects.get()
    assert (str(model), model.is_tiny) == (SMALL.label, False)
