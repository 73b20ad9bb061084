"""Errors, in the words of the servers that send them."""

import time
import traceback
from email.utils import formatdate

import pytest

from foundation.llm.types import Failure
from tests.foundation.llm.providers import Caller
from tests.model_server import DONE, Body, Chunks, Error, ModelServer, chunk

pytestmark = pytest.mark.standalone


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def model(server):
    return Caller(server)


KEY = "sk-test-0123456789"
QUOTA = "You exceeded your current quota, please check your plan and billing details."


def gemini(status, name, message):
    return Body([{"error": {"code": status, "message": message, "status": name}}], status)


def anthropic(status, kind, message):
    return Body({"type": "error", "error": {"type": kind, "message": message}}, status)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Error(401, "Incorrect API key provided: sk-te***89.", "invalid_api_key"), "Check the key"),
        (anthropic(401, "authentication_error", "invalid x-api-key"), "Check the key"),
        (gemini(400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."), "Check the key"),
        (Error(403, "Country, region, or territory not supported"), "denied access"),
        (Error(429, QUOTA, "insufficient_quota"), "no credit"),
        (Error(429, QUOTA), "no credit"),
        (Error(402, "This request requires more credits, or fewer max_tokens."), "no credit"),
        (anthropic(400, "invalid_request_error", "Your credit balance is too low."), "no credit"),
        (Error(404, "The model `x` does not exist or you do not have access to it."), "model's name"),
        (Error(404, 'model "x" not found, try pulling it first'), "model's name"),
        (Error(400, "x is not a valid model ID"), "model's name"),
        (anthropic(404, "not_found_error", "model: x"), "model's name"),
        (gemini(404, "NOT_FOUND", "models/x is not found for API version v1main"), "model's name"),
        (Body({"object": "error", "message": "The model `x` does not exist."}, 404), "model's name"),
        (Body({"detail": "Not Found"}, 404), "base URL"),
        (Body("<!doctype html><title>Chat</title>", content_type="text/html"), "base URL"),
        (Body("Ollama is running", content_type="text/plain"), "base URL"),
        (Body({"status": "ok"}), "base URL"),
        (Body({"error": "Unexpected endpoint or method. Returning 200 anyway"}), "base URL"),
        (Body("", 308, headers={"Location": "/elsewhere"}), "redirects to /elsewhere"),
    ],
)
def test_a_mistake_in_the_setup_is_named_and_not_retried(server, model, reply, words):
    server.default = reply
    model.set(api_key=KEY)
    error = model.fail(max_tokens=100)
    assert (error.failure, error.can_retry, len(server.requests)) == (Failure.SETUP, False, 1)
    assert words in str(error)
    [usage] = model.heard.usages
    assert (usage.input_tokens, usage.output_tokens, usage.failed) == (0, 0, True)


def test_a_server_that_wants_a_key_says_so(server, model):
    server.script(Error(401, "No auth credentials found"))
    assert "needs an API key" in str(model.fail())


@pytest.mark.parametrize(
    ("reply", "failure", "wait"),
    [
        (Error(429), Failure.BUSY, None),
        (Error(429, headers={"Retry-After": "7"}), Failure.BUSY, 7),
        (Error(429, headers={"Retry-After": "2", "retry-after-ms": "1500"}), Failure.BUSY, 1.5),
        (Error(429, headers={"Retry-After": "9" * 400}), Failure.BUSY, 3600),
        (Error(429, headers={"Retry-After": "nan"}), Failure.BUSY, None),
        (Error(429, headers={"Retry-After": formatdate(0, usegmt=True)}), Failure.BUSY, 0),
        (
            Error(429, headers={"Retry-After": formatdate(time.time() + 9**6, usegmt=True)}),
            Failure.BUSY,
            3600,
        ),
        (Error(429, "Rate limit reached. Please try again in 1m2.5s."), Failure.BUSY, 62.5),
        (gemini(429, "RESOURCE_EXHAUSTED", f"{QUOTA} Please retry in 34s."), Failure.BUSY, 34),
        (Error(500), Failure.PASSING, None),
        (Error(503, "Loading model", headers={"Retry-After": "3"}), Failure.PASSING, 3),
        (anthropic(529, "overloaded_error", "Overloaded"), Failure.PASSING, None),
        (Body("<html>Bad gateway</html>", 502, "text/html"), Failure.PASSING, None),
        (Error(400, "Invalid value for 'messages'."), Failure.REJECTED, None),
        (Error(403, "Your input was flagged by moderation."), Failure.REJECTED, None),
    ],
)
def test_other_errors_are_classified_after_one_call(server, model, reply, failure, wait):
    server.default = reply
    error = model.fail()
    assert (error.failure, error.retry_after, len(server.requests)) == (failure, wait, 1)


@pytest.mark.parametrize(
    "event",
    [
        {"error": {"message": "Out of memory"}},
        {"error": "Out of memory"},
        {"object": "error", "message": "Out of memory"},
        {"choices": [{"error": {"code": 502, "message": "Out of memory"}}]},
        {"error": {"message": "Provider returned error", "metadata": {"raw": "Out of memory"}}},
        'event: error\ndata: {"message": "Out of memory"}\n\n',
        "event: error\ndata: Out of memory\n\n",
        'error: {"code": 500, "message": "Out of memory"}\n\n',
    ],
)
def test_an_error_in_the_middle_of_a_stream_is_an_error(server, model, event):
    server.script(Chunks([chunk(content="Par"), event, DONE]))
    error = model.fail()
    assert error.failure is Failure.PASSING
    assert "Out of memory" in str(error)
    assert model.heard.usages[0].output_tokens == 1


@pytest.mark.parametrize(
    ("code", "failure"), [(None, Failure.PASSING), (429, Failure.BUSY), (402, Failure.SETUP)]
)
def test_an_error_inside_a_200_is_an_error(server, model, code, failure):
    server.script(Body({"error": {"message": "No.", "code": code}}))
    assert model.fail().failure is failure


def test_a_server_that_is_gone_is_unreachable():
    with ModelServer() as server:
        model = Caller(server)
    assert model.fail().failure is Failure.UNREACHABLE
    assert model.heard.usages[0].input_tokens == 0


def test_an_error_is_short_and_storable_and_never_holds_the_key(server, model):
    server.script(Error(401, f"Bad\x00 key {KEY}. " * 10_000))
    model.set(api_key=KEY)
    error = model.fail()
    assert KEY not in "".join(traceback.format_exception(error))
    assert "\x00" not in str(error)
    assert len(str(error)) < 600


@pytest.mark.parametrize("key", ["sk-one\ntwo", "sk-one…two"])
def test_a_badly_pasted_key_is_not_sent_or_shown(server, model, key):
    model.set(api_key=key)
    error = model.fail()
    assert (error.failure, server.requests) == (Failure.SETUP, [])
    assert "sk-one" not in str(error)


@pytest.mark.parametrize(
    "url", ["", "ftp://127.0.0.1", "http://", "http://[::1", "http://127.0.0.1:port", "http://.."]
)
def test_a_url_that_cannot_work_is_a_setup_error(model, url):
    model.set(base_url=url)
    assert model.fail().failure is Failure.SETUP
