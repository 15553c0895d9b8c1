"""Runs typescript/**/*.test.ts, which run.sh has compiled beside the installed package."""

import base64
import contextlib
import json
import re
import secrets
import shutil
import time

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from examples import BEYOND_THE_EXAMPLE, REFUSED
from sites import serve
from support import BINARY, ROOT, clean_env, need, run

INSTALLED = ROOT / "target/sdk/clean/node"
DEVELOPMENT_PACKAGES = ROOT / "target/sdk/typescript/node_modules"
ISSUER = "https://issuer.invalid"
CONFIG = """
api_key = "{fleet_key}"

[[auth.issuers]]
issuer = "{issuer}"
audience = "ai-memory"
jwks_file = "{jwks}"
"""


def base64url(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def issue_jwt(jwks):
    """Returns a token, and writes its issuer's public key to the file `jwks`."""
    key = Ed25519PrivateKey.generate()
    header = {"alg": "EdDSA", "kid": "one"}
    public = {"kty": "OKP", "crv": "Ed25519", "x": base64url(key.public_key().public_bytes_raw())}
    jwks.write_text(json.dumps({"keys": [header | public]}))
    claims = {"iss": ISSUER, "aud": "ai-memory", "sub": "workload", "exp": int(time.time()) + 3600}
    signed = ".".join(base64url(json.dumps(part).encode()) for part in (header, claims))
    return f"{signed}.{base64url(key.sign(signed.encode()))}"


def describe(**sites):
    return {name: {"url": one.url, "operator": one.operator} for name, one in sites.items()}


@pytest.fixture
def other_credentials(tmp_path_factory, tls):
    """Daemons that take no credential, a fleet key or a JWT."""
    folder, fleet_key = tmp_path_factory.mktemp("issuer"), secrets.token_hex()
    config, jwks = folder / "config.toml", folder / "jwks.json"
    token = issue_jwt(jwks)
    config.write_text(CONFIG.format(fleet_key=fleet_key, issuer=ISSUER, jwks=jwks))
    settings = {
        "keyless": {"OPERATOR_TOKEN": None, "REQUIRE_AGENT_ATTESTATION": None},
        "mixed": {"CONFIG": config, "REQUIRE_AGENT_ATTESTATION": None},
        "trusting": {"CONFIG": config, "REQUIRE_AGENT_ATTESTATION": 0},
    }
    with contextlib.ExitStack() as stack:
        sites = {
            name: stack.enter_context(serve(tmp_path_factory.mktemp(name), tls, **own))
            for name, own in settings.items()
        }
        yield describe(**sites) | {"fleetKey": fleet_key, "jwt": token}


@pytest.fixture
def run_node_tests(tls, tmp_path, capsys):
    def run_node_tests(project, pattern, world):
        files = sorted(project.glob(pattern))
        command = need("node"), "--test", "--test-reporter=tap", "--test-timeout=300000", *files
        env = clean_env(tmp_path, TMPDIR=tmp_path, WORLD=json.dumps(world | {"tls": vars(tls)}))
        report = run(*command, env=env, cwd=project, timeout=600)
        passed = int(re.search(r"^# pass (\d+)$", report, re.MULTILINE)[1])
        assert passed > len(files) > 0
        with capsys.disabled():
            print(f"[{passed} in TypeScript]", end="")

    return run_node_tests


@pytest.mark.parametrize("new_store", ["sqlite"], indirect=True)
def test_the_typescript_sdk(
    site, lonely_site, guarded_site, playground, other_credentials, proxy, run_node_tests
):
    assert not (INSTALLED / "node_modules/ai").exists(), "the AI SDK must stay optional"
    spare, calls = playground
    world = describe(spare=spare, site=site, lonely=lonely_site, guarded=guarded_site) | other_credentials
    world |= {"proxy": proxy, "binary": str(BINARY), "root": str(ROOT)}
    inputs = {call.operation: call.fields for call in calls}
    world["examples"] = {"inputs": inputs, "refused": REFUSED, "beyond": BEYOND_THE_EXAMPLE}
    run_node_tests(INSTALLED, "tests/*.test.js", world)


@pytest.mark.parametrize("new_store", ["sqlite"], indirect=True)
def test_the_adapter_for_vercels_ai_sdk(site, run_node_tests, tmp_path):
    """In a copy of the installed package, beside the versions that its package.json pins."""
    project = shutil.copytree(INSTALLED, tmp_path / "project")
    for package in ("ai", "@ai-sdk"):
        (project / "node_modules" / package).symlink_to(DEVELOPMENT_PACKAGES / package)
    run_node_tests(project, "tests/vercel/*.test.js", describe(site=site))
