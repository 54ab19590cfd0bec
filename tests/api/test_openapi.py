"""Generated requests for every operation of the OpenAPI document: no 500, and replies as described."""

import pytest
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from api.routes import OPERATIONS, PREFIX
from tests.harness.history import Recording

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
ROUTES = {operation.name: (PREFIX + operation.paths[-1], operation.method) for operation in OPERATIONS}


@pytest.fixture(scope="module")
def schema(server):
    return schemathesis.openapi.from_dict(server.http.get("/schema").json())


@pytest.fixture
def known(api):
    """Values that name something recorded, without which most replies would be empty or 404."""
    recording = Recording(terminal="t1")
    recording.prompt("Add a cache")
    change = recording.edit("/r/a.py", b"a\n", b"b\n")
    recording.send(api)
    api.post("/notes", entity="e", content="c", file_paths=["a.py"])
    api.post("/git-commits", commit_hash="a" * 40, message="m", session_id=recording.session)
    chronicle = api.post("/volundr/chronicles", session_id=recording.session)["id"]
    ids = {"session_id": recording.session, "change_id": change, "chronicle_id": chronicle}
    paths = dict.fromkeys(["file", "file_path", "path_substring"], "/r/a.py")
    times = {"start_date": "2020-01-01", "start": "2020-01-01", "end": "2100-01-01", "end_date": "2100-01-01"}
    return {**ids, **paths, **times, "immorterm_id": "t1", "cursor": "", "timestamp": ""}


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_replies_agree_with_the_document(server, api, schema, known, route):
    operation = schema[route[0]][route[1]]

    @settings(max_examples=5)
    @given(
        st.one_of(*(operation.as_strategy(generation_mode=mode) for mode in GenerationMode)),
        st.sampled_from([True, True, False]),
    )
    def check(case, about_known):
        for part in (case.path_parameters, case.query, case.body):
            if isinstance(part, dict):
                part.pop("user_id", None)
                part.update({name: known[name] for name in part if about_known and name in known})
        case.query = {**(case.query or {}), "user_id": api.space}
        case.call_and_validate(base_url=server.url, checks=CHECKS)

    check()


def test_an_unknown_method_is_told_the_documents_methods(server):
    for path, operations in server.http.get("/schema").json()["paths"].items():
        allowed = server.http.request("QUERY", path).headers["allow"]
        assert set(allowed.lower().split(", ")) == set(operations)


def test_the_document_describes_fields_replies_and_deliveries(server):
    document = server.http.get("/schema/openapi.json").json()
    read, write = (document["paths"]["/api/v1/code-changes"][method] for method in ("get", "post"))
    assert "hours_ago" in [parameter["name"] for parameter in read["parameters"]]
    assert write["requestBody"]["content"]["application/json"]["schema"]["required"] == ["file_path"]
    assert write["responses"]["200"]["content"]["application/json"]["schema"]["$ref"].endswith("/Stored")
    assert "event" in document["components"]["schemas"]["Delivery"]["properties"]
