import pytest

from foundation.llm.checks import probe
from foundation.llm.client import quirks
from foundation.llm.servers import url_forms
from foundation.llm.types import Endpoint, Failure, ModelError
from tests.model_server import Body, Error, ModelServer, Reply

pytestmark = pytest.mark.standalone


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


def failure_of(url, model="test-model"):
    with pytest.raises(ModelError) as raised:
        probe(Endpoint(url, model))
    return raised.value


@pytest.mark.parametrize("scheme", ["http://", ""])
@pytest.mark.parametrize(
    "path", ["/v1", "/v1/", "", "/", "/v1/chat/completions", "/chat/completions", "/api/chat"]
)
def test_the_form_that_works_is_found_without_a_key(server, scheme, path):
    url = server.origin.replace("http://", scheme) + path
    assert probe(Endpoint(url, "test-model")) == Endpoint(server.url, "test-model")
    assert len(server.requests) == 1


@pytest.mark.parametrize("prefix", ["", "/api/v1", "/v1beta/openai"])
def test_an_api_at_another_usual_path_is_found(prefix):
    with ModelServer(prefix) as server:
        assert probe(Endpoint(f"{server.origin}/v1", "test-model")).base_url == server.url


@pytest.mark.parametrize(
    "elsewhere",
    [
        Body("<html>Welcome</html>", content_type="text/html"),
        Body({"error": "Unexpected endpoint or method. Returning 200 anyway"}),
        Error(403),
        Error(405),
    ],
)
def test_whatever_answers_at_the_wrong_path_is_passed_over(server, elsewhere):
    server.not_found = elsewhere
    assert probe(Endpoint(server.origin, "test-model")).base_url == server.url


def test_a_cut_off_answer_is_a_working_connection_and_quirks_are_kept(server):
    server.script(Error(400, "Unsupported parameter: 'max_tokens'"), Reply(finish_reason="length"))
    assert probe(Endpoint(server.url, "test-model")).quirks == {quirks.RENAMED_MAX_TOKENS}


@pytest.mark.parametrize("refusal", [Error(404, 'model "lama3" not found'), Error(404, "Not Found")])
def test_an_unknown_model_is_reported_with_the_nearest_names(server, refusal):
    server.default = refusal
    server.models = [*(f"other-{number}" for number in range(20)), "llama3"]
    message = str(failure_of(server.origin, "lama3"))
    assert "does not have the model “lama3”" in message
    assert "lists llama3, " in message
    assert "16 more" in message


def test_an_unknown_model_is_reported_when_the_server_lists_none(server):
    server.default, server.models = Error(404, "The model does not exist."), None
    assert "model's name" in str(failure_of(server.url))


@pytest.mark.parametrize(("status", "words"), [(401, "needs an API key"), (429, "rate"), (500, "failed")])
def test_the_error_from_the_right_path_is_the_one_reported(server, status, words):
    server.default = Error(status)
    assert words in str(failure_of(server.origin))
    assert len(server.requests) == 1


def test_a_server_without_the_api_says_to_check_the_url():
    with ModelServer("/hidden") as server:
        assert "Check the base URL" in str(failure_of(server.origin))


def test_a_server_that_is_not_running_is_reported_as_such():
    with ModelServer() as server:
        pass
    assert failure_of(server.url).failure is Failure.UNREACHABLE


def test_a_guess_stays_on_the_host_and_is_encrypted_beyond_the_local_network():
    assert all(form.startswith("https://api.example.com") for form in url_forms("api.example.com"))
