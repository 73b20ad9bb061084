"""schemathesis makes calls, valid and not, from the OpenAPI description. docs/api.md has a longer run."""

import schemathesis
from django.core.wsgi import get_wsgi_application
from hypothesis import HealthCheck, Phase, given, seed, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from tests.agentrq.api.test_rights import ROUTES, ids  # noqa: F401

CHECKS = [not_a_server_error, status_code_conformance, response_schema_conformance]


def test_no_generated_call_is_a_server_error_or_departs_from_the_description(ids, boss):  # noqa: F811
    schema = schemathesis.openapi.from_wsgi("/api/v1/openapi.json", get_wsgi_application())
    statuses = []

    def try_route(operation, mode, count):
        @seed(7)
        @settings(
            max_examples=count,
            phases=[Phase.generate],
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        )
        @given(operation.as_strategy(generation_mode=mode))
        def call(case):
            aim_at_what_exists(case, ids)
            response = case.call(headers={"Authorization": f"Bearer {boss.secret}"})
            case.validate_response(response, checks=CHECKS)
            statuses.append(response.status_code)

        call()

    for name in ROUTES:
        operation = schema.find_operation_by_id(name)
        try_route(operation, schemathesis.GenerationMode.POSITIVE, 10 if operation.body else 3)
        if operation.body:
            try_route(operation, schemathesis.GenerationMode.NEGATIVE, 3)

    assert {200, 201, 409, 422} <= set(statuses)


def aim_at_what_exists(case, known):
    """A made-up id would end nearly every call at its 404."""
    for name in case.path_parameters:
        case.path_parameters[name] = known[case.path.split("/")[3]]
    if isinstance(case.body, dict):
        for field, topic in (("workspace", "workspaces"), ("outputId", "outputs")):
            if isinstance(case.body.get(field), str):
                case.body[field] = known[topic]
