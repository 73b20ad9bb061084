"""A program that calls the REST API through Django's test client."""

import base64
import json
from copy import copy

from django.test import Client

from foundation.accounts.actors import COMMAND_LINE
from workspaces.tokens.services import create_token


class Caller:
    def __init__(self, name="ci", workspace=None, **rights):
        self.secret = create_token(name, workspace, by=COMMAND_LINE, **rights)
        self.client = self._new_client()

    def _new_client(self):
        return Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {self.secret}"})

    def copy(self):
        """For another thread."""
        twin = copy(self)
        twin.client = self._new_client()
        return twin

    def send(self, method, path, body=None, **headers):
        data = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body)
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return self.client.generic(method, f"/api/v1{path}", data, "application/json", headers=headers)

    def get(self, path):
        return succeeded(self.send("GET", path))

    def post(self, path, **body):
        return succeeded(self.send("POST", path, body))

    def patch(self, path, **body):
        return succeeded(self.send("PATCH", path, body))

    def ids(self, path):
        return [item["id"] for item in self.get(path)["items"]]

    def refusal(self, method, path, body=None, **headers):
        return failed(self.send(method, path, body, **headers))


def succeeded(response):
    assert response.status_code in (200, 201), response.content
    return response.json()


def failed(response):
    """The status, the field and the message, once the error's shape has been checked."""
    assert response["Content-Type"] == "application/json", response.content
    assert list(response.json()) == ["error"], response.content
    error = response.json()["error"]
    assert list(error) == ["code", "message", "field"]
    return response.status_code, error["field"], error["message"]


def upload(name, content):
    return {"filename": name, "data": base64.b64encode(content).decode()}
