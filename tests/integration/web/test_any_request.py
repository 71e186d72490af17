"""Schemathesis makes up requests from the OpenAPI document.

No worker runs, and each operation begins with the store as it was furnished. So nothing that one operation saves is
ever run, previewed or sent to by another.
"""

from contextlib import closing
from itertools import pairwise

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from tests.support.api import Site
from tests.support.api_routes import API, furnished, rewindable
from tests.support.world import World

EXAMPLES = 12
NOT_TRIED = ("GET /openapi.json", "POST /editor/definition/test")  # the second would connect to a made-up address


def described(world):
    site = Site(world, allowed_hosts="testserver")
    headers = {"Authorization": site.client().headers["Authorization"]}
    return schemathesis.openapi.from_asgi("/api/v1/openapi.json", site.app, headers=headers), headers


def try_operation(schema, headers, names, key, examples=EXAMPLES):
    method, template = key.split()
    operation = schema[f"/api/v1{template}"][method]
    parts, names = template.split("/"), {**names, **(API[key].names or {})}
    # Made-up names would hardly ever get past "not found".
    existing = {part[1:-1]: names[before] for before, part in pairwise(parts) if part[0] == "{"}
    cases = [operation.as_strategy()] + [operation.as_strategy(path_parameters=existing)] * 3 * bool(existing)

    @settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.sampled_from(cases).flatmap(lambda strategy: strategy))
    def ask(case):
        checks = [not_a_server_error, status_code_conformance, response_schema_conformance]
        case.call_and_validate(headers=headers, checks=checks)

    ask()


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    with closing(World(f"sqlite:///{tmp_path_factory.mktemp('any')}/store.db")) as world, furnished(world) as names:
        schema, headers = described(world)
        with rewindable(world) as rewind:
            yield schema, headers, names, rewind


@pytest.mark.slow
@pytest.mark.parametrize("key", [key for key in API if key not in NOT_TRIED])
def test_no_request_causes_a_server_error(target, key):
    schema, headers, names, rewind = target
    rewind()
    try_operation(schema, headers, names, key)
