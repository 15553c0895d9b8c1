"""Schemathesis over the OpenAPI document. Each case goes to a daemon on SQLite and to one on Postgres."""

import contextlib
import json
from pathlib import Path

import pytest
import schemathesis
from daemon import serve
from listener import listening
from lists import quoted, rows
from scene import Scene
from support import ROOT, skip

TOKEN = "the token of the operator"
REFUSALS = {
    (int(status), code)
    for statuses, codes, _ in rows("interfaces.md", "REST")
    for status in statuses.split(",")
    for code in quoted(codes)
}
# No case can succeed with these. tests/it/openapi.rs checks their answers against the document.
NEED_AN_LLM = {
    "auto_improve",
    "auto_tag",
    "detect_contradiction",
    "expand_query",
    "persona_generate",
    "suggest_tags",
}
NEED_A_PROPOSAL = {"proposal_approve", "proposal_get", "proposal_reject"}
NEED_ANOTHER_KEY = {"key_lineage_add", "pending_approve", "rule_put"}
ALWAYS_REFUSED = NEED_AN_LLM | NEED_A_PROPOSAL | NEED_ANOTHER_KEY


@schemathesis.check
def refusal_is_documented(_, response, case):
    """The document's `default` answer admits any status, so the table of errors has to decide."""
    if response.status_code >= 300:
        refusal = response.status_code, response.json()["code"]
        assert refusal in REFUSALS, f"interfaces.md has no {refusal}"


def document():
    """One piece of code reads the shared inputs for all routes, and nearly any value ends the call there."""
    document = json.loads((ROOT / "openapi/openapi.json").read_text())
    for methods in document["paths"].values():
        for operation in methods.values():
            if operation["operationId"] not in ("whoami", "agent_register"):
                operation["parameters"] = [it for it in operation["parameters"] if "$ref" not in it]
                body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
                body.get("schema", {}).get("properties", {}).pop("attestation", None)
    return document


config = schemathesis.Config.from_path(Path(__file__).with_name("schemathesis.toml"))
schema = schemathesis.openapi.from_dict(document(), config=config)


@pytest.fixture(scope="module")
def trap():
    """The one URL that the daemons are ever given. They must not call even that."""
    calls = []
    with listening(lambda _, body: calls.append(body)) as url:
        yield url
    assert calls == []


@pytest.fixture(scope="module")
def confine(trap, tmp_path_factory):
    folder = tmp_path_factory.mktemp("untouched")
    pinned = {"url": trap, "folder_path": str(folder), "target_folder": str(folder)}

    def confine(given):
        if not isinstance(given, dict):
            return given
        # A value of another type stays, to be refused.
        given = given | {field: value for field, value in pinned.items() if isinstance(given.get(field), str)}
        if "url" in given:
            given["agent_filter"] = "one-who-never-acts"
        if isinstance(given.get("wait_secs"), int | float) and given["wait_secs"] > 0:
            given["wait_secs"] = 0
        return given

    yield confine
    assert list(folder.iterdir()) == []


@pytest.fixture(scope="module")
def daemons(postgres, trap, tmp_path_factory):
    # Loopback has no line in this table.
    routes = Path("/proc/net/route")
    if not routes.exists() or routes.read_text().splitlines()[1:]:
        skip("the daemon could reach the network, which tests/clients/run.sh prevents")
    settings = {"OPERATOR_TOKEN": TOKEN, "ALLOW_LOOPBACK_WEBHOOKS": 1, "LOG": "warn"}
    # With no LLM, its routes answer 503. With no budget, they answer 429 before any prompt is sent.
    settings |= {"LLM_BASE_URL": f"{trap}/v1", "LLM_MODEL": "none", "LLM_DAILY_TOKENS": 1}
    with contextlib.ExitStack() as stack:
        yield [
            stack.enter_context(serve(tmp_path_factory.mktemp("fuzzed"), **settings, **store))
            for store in [{}, {"STORE_URL": postgres.new_database()}]
        ]


@pytest.fixture
def send(request, daemons, confine):
    operation = schema.find_operation_by_label(request.node.operation_label)
    definition = operation.definition.raw
    name = definition["operationId"]
    scenes = [Scene(daemon, TOKEN, schema, confine) for daemon in daemons]
    statuses = []
    for scene in scenes:
        scene.furnish(name)
    yield lambda case: statuses.extend(scene.send(case).status_code for scene in scenes)
    if name == "curator_rollback":
        # No id names a step here, and few generated cases give `last` alone.
        statuses.extend(scene.send(operation.Case(body={"last": 1})).status_code for scene in scenes)
    # A run that is refused everywhere would check no schema but the error's.
    assert any(status < 300 for status in statuses) != (name in ALWAYS_REFUSED), set(statuses)
    for scene in scenes:
        # What the cases have stored must be readable.
        if definition["x-access"] != "read":
            for reader in ["export_page", "events", "browse"]:
                scene.send(scene.example(reader))
        scene.session.close()


@schema.parametrize()
def test_no_server_error_and_no_answer_outside_its_schema(case, send):
    send(case)
