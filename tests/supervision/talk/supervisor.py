"""A scripted model that replies about the team."""

import json

from tests.model_server import Reply


def calling(*calls, **arguments):
    """A turn that calls one tool by name with these arguments, or several as pairs."""
    return Reply(tool_calls=[(call, arguments) if isinstance(call, str) else call for call in calls])


def asked_for(count):
    """The answer of the check that a card gets when it is drafted in a thread, or after a look-up."""
    return json.dumps({"count": count})


def results_in(body):
    return [message["content"] for message in body["messages"] if message["role"] == "tool"]
