"""Runs the snippets of docs/guides/clients.md and of the packages' READMEs, as a newcomer would."""

import json
import re
import sys
from urllib.parse import urlsplit

import pytest
from sites import serve
from support import ROOT, fetch, need, run
from test_typescript import INSTALLED

PAGE = "docs/guides/clients.md"
TUESDAYS = "We deploy on Tuesdays.\n"


def snippets(page, heading, language):
    section = (ROOT / page).read_text().split(f"# {heading}\n")[1].split("\n## ")[0]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


@pytest.fixture
def as_ana(site, name, tmp_path):
    """Runs a command as `ana` of a new tenant."""
    site.ask("/tenants", {"name": name})
    key = site.ask("/keys", {"principal": "ana", "tenant": name}).json()["key"]
    variables = site.variables(tmp_path, key)
    return lambda *command, cwd=tmp_path, **more: run(*command, env=variables | more, cwd=cwd)


@pytest.mark.parametrize(
    ("page", "heading"), [(PAGE, "Python"), ("sdk/python/README.md", "ai-memory-client")]
)
def test_python(as_ana, page, heading):
    [snippet] = snippets(page, heading, "python")
    assert as_ana(sys.executable, "-c", snippet) == TUESDAYS


@pytest.mark.parametrize(
    ("page", "heading"), [(PAGE, "TypeScript"), ("sdk/typescript/README.md", "ai-memory-client")]
)
def test_typescript(as_ana, page, heading):
    [snippet] = snippets(page, heading, "ts")
    assert as_ana(need("node"), "--input-type=module", "--eval", snippet, cwd=INSTALLED) == TUESDAYS


@pytest.mark.parametrize("page", [PAGE, "sdk/python/README.md"])
def test_end_users_in_python(as_ana, page):
    [snippet] = snippets(page, "End users", "python")
    assert as_ana(sys.executable, "-c", snippet) == "I live in Lisbon.\n"


def test_end_users_in_typescript(as_ana):
    [snippet] = snippets(PAGE, "End users", "ts")
    assert as_ana(need("node"), "--input-type=module", "-e", snippet, cwd=INSTALLED) == "I live in Lisbon.\n"


def test_a_key_kept_in_a_file_is_bound_once(as_ana, site, name):
    [snippet] = snippets(PAGE, "Signing", "python")
    for _ in range(2):
        as_ana(sys.executable, "-c", f"{snippet}memory.store(content='Signed.')")
    [ana] = site.ask(f"/agents?tenant={name}").json()["agents"]
    assert len(ana["keys"]) == 1


@pytest.mark.parametrize("language", ["python", "ts"])
def test_the_operator_needs_no_registration_by_hand(tmp_path, tls, language):
    heading, command = {
        "python": ("Python", [sys.executable, "-c"]),
        "ts": ("TypeScript", [need("node"), "--input-type=module", "--eval"]),
    }[language]
    with serve(tmp_path, tls) as site:
        variables = site.variables(tmp_path, site.operator)
        assert run(*command, *snippets(PAGE, heading, language), env=variables, cwd=INSTALLED) == TUESDAYS


def test_curl(as_ana, site):
    need("curl"), need("jq")
    [snippet] = snippets(PAGE, "curl", "sh")
    printed = as_ana("bash", "-euo", "pipefail", "-c", snippet, CURL_CA_BUNDLE=site.tls.authority)
    assert printed == f"agent_attested\n{TUESDAYS}"


def test_remote_mcp(as_ana, site):
    as_ana(sys.executable, "-c", *snippets(PAGE, "Python", "python"))
    [snippet] = snippets(PAGE, "Remote MCP", "python")
    printed = as_ana(ROOT / "target/sdk/venv/bin/python", "-c", snippet, SSL_CERT_FILE=site.tls.authority)
    assert "Deploy day" in printed


def test_a_hosted_caller_stores_unsigned_and_recalls(tmp_path, tls):
    [tool] = map(json.loads, snippets(PAGE, "Hosted callers", "json"))
    [header], address = tool["headers"], urlsplit(tool["server_url"])
    with serve(tmp_path, tls, REQUIRE_AGENT_ATTESTATION=None) as site:
        accepted = "application/json, text/event-stream"
        headers = {header: site.issue_key("grok"), "host": address.netloc, "accept": accepted}

        def ask(method, **params):
            request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            return fetch(site.url + address.path, request, headers, tls=tls.context()).json()["result"]

        def call(name, **arguments):
            assert name in tool["allowed_tools"]
            return ask("tools/call", name=name, arguments=arguments)["content"][0]["text"]

        assert set(tool["allowed_tools"]) < {one["name"] for one in ask("tools/list")["tools"]}
        stored = json.loads(call("memory_store", title="Deploy day", content=TUESDAYS))
        assert stored["attest_level"] == "claimed"
        assert stored["id"] in call("memory_recall", context="when do we deploy")
