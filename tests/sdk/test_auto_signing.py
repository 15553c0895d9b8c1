"""A client with no signing key makes one, and binds it when a write needs it."""

import asyncio
import base64
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from ai_memory_client import ApiError, AsyncClient, Client, QuorumMissed, Unreachable, ops
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from sites import serve
from support import run

SIGNED = "agent_attested"
# Each child is a pod: it imports the SDK afresh, so it has a key of its own.
PODS = """
import os
import anyio, cryptography.hazmat.primitives.asymmetric.ed25519, httpx, httpx_sse
httpx.create_ssl_context = lambda context=httpx.create_ssl_context(): context
for pod in range(200):
    if os.fork() == 0:
        from ai_memory_client import Client
        print(Client().store(content=f"Pod {pod} is up.")["attest_level"], flush=True)
        os._exit(0)
    assert os.wait()[1] == 0
"""
# As a web server's workers are made: the parent has a key and an open connection before it forks.
WORKERS = """
import os
from ai_memory_client import Client
memory = Client(timeout=10, retries=0)
memory.store(content="The parent is up.")
for worker in "abcd":
    if os.fork() == 0:
        for n in range(10):
            memory.add(f"Note {n}.", user_id=worker, infer=False)
            assert {row["user_id"] for row in memory.get_all(user_id=worker)["results"]} == {worker}
        memory.close()
        os._exit(0)
print([os.wait()[1] for _ in "abcd"], memory.store(content="Still up.")["attest_level"])
"""


@pytest.fixture
def keyless(site, new_client, name):
    """Makes clients of the principal `name` that are given no signing key."""
    credential = site.issue_key(name)
    return lambda url=site.url, **options: new_client(url, credential, ca_cert=site.tls.authority, **options)


def keys_of(site, principal):
    agents = site.ask("/agents").json()["agents"]
    return [key["key_id"] for agent in agents if agent["agent_id"] == principal for key in agent["keys"]]


def test_a_process_binds_one_key_and_only_once_a_write_needs_it(site, keyless, name, tmp_path):
    memory = keyless()
    memory.recall(context="anything")
    memory.call(ops.action_create(title="Tidy up", kind="chore", namespace=name))
    assert keys_of(site, name) == []
    for n in range(3):
        assert keyless().store(content=f"Client {n}.")["attest_level"] == SIGNED
    assert memory.bulk_store(memories=[{"content": "A row."}])["results"][0]["attest_level"] == SIGNED
    assert keys_of(site, name) == [memory.bind_key()["key_id"]]
    assert list(tmp_path.iterdir()) == []


def test_any_other_write_binds_it_when_the_daemon_asks(site, keyless, name):
    assert keyless().call(ops.offload(content="A long log."))["ref_id"]
    assert len(keys_of(site, name)) == 1


def test_threads_and_tasks_may_race_to_the_first_write(site, name):
    def options(principal):
        return {"url": site.url, "credential": site.issue_key(principal), "ca_cert": site.tls.authority}

    async def as_tasks():
        async with AsyncClient(**options(f"{name}-tasks")) as memory:
            return await asyncio.gather(*(memory.store(content=f"Task {n}.") for n in range(32)))

    with Client(**options(f"{name}-threads")) as memory, ThreadPoolExecutor(32) as pool:
        stored = list(pool.map(lambda n: memory.store(content=f"Thread {n}."), range(32)))
    assert [row["attest_level"] for row in stored + asyncio.run(as_tasks())] == [SIGNED] * 64
    assert len(keys_of(site, f"{name}-threads")) == len(keys_of(site, f"{name}-tasks")) == 1


@pytest.mark.parametrize("new_store", ["sqlite"], indirect=True)
def test_200_pods_with_no_home_share_an_api_key(site, name, tmp_path):
    variables = site.variables("/dev/null/home", site.issue_key(name))
    cached = variables | {"PYTHONPYCACHEPREFIX": str(tmp_path)}
    assert run(sys.executable, "-c", PODS, env=cached, timeout=600).split() == [SIGNED] * 200
    assert len(keys_of(site, name)) == 200


def test_forked_workers_share_the_key_but_no_connection(site, name, tmp_path):
    variables = site.variables(tmp_path, site.issue_key(name))
    assert run(sys.executable, "-c", WORKERS, env=variables) == f"[0, 0, 0, 0] {SIGNED}\n"
    assert len(keys_of(site, name)) == 1


def test_a_revoked_key_is_replaced(site, keyless, name):
    memory = keyless()
    memory.store(content="Before.")
    assert memory.call(ops.revoke_key(agent_id=name))["revoked"] == 1
    assert memory.store(content="After.")["attest_level"] == SIGNED
    assert len(keys_of(site, name)) == 2


def test_each_write_is_signed_as_the_credential_that_sends_it(site, new_client, name):
    credentials = [site.issue_key(f"{name}-{n}") for n in range(2)]
    memory = new_client(site.url, lambda: credentials[0], ca_cert=site.tls.authority)
    for n in 0, 1, 0:
        assert memory.get(id=memory.store(content="Mine.")["id"])["signed_by"] == f"{name}-{n}"
        credentials.reverse()


def test_the_operator_signs_in_whichever_tenant_a_call_names(site, new_client, name):
    operator = new_client(site.url, site.operator, ca_cert=site.tls.authority)
    operator.call(ops.tenant_create(name=name))
    for place in {}, {"tenant": name}:
        assert operator.store(content=name, **place)["attest_level"] == SIGNED


@pytest.mark.parametrize("agent_id", [None, "support"])
def test_a_keyless_daemon(tmp_path, tls, new_client, agent_id):
    with serve(tmp_path, tls, OPERATOR_TOKEN=None) as site:
        memory = new_client(site.url, agent_id=agent_id, ca_cert=tls.authority)
        assert memory.store(content="Signed.")["attest_level"] == SIGNED


def test_a_jwt_and_its_successor(tmp_path, tls, new_client):
    def encoded(data):
        return base64.urlsafe_b64encode(data).decode().rstrip("=")

    def token():
        claims = {"iss": "https://127.0.0.1", "aud": "memory", "sub": "shop", "exp": int(time.time()) + 600}
        parts = {"alg": "EdDSA", "kid": "one"}, claims | {"jti": str(time.time_ns())}
        signed = ".".join(encoded(json.dumps(part).encode()) for part in parts)
        return f"{signed}.{encoded(issuer.sign(signed.encode()))}"

    issuer = Ed25519PrivateKey.generate()
    public = {
        "kty": "OKP",
        "crv": "Ed25519",
        "kid": "one",
        "x": encoded(issuer.public_key().public_bytes_raw()),
    }
    (tmp_path / "jwks.json").write_text(json.dumps({"keys": [public]}))
    (tmp_path / "config.toml").write_text(
        f'[[auth.issuers]]\nissuer = "https://127.0.0.1"\naudience = "memory"\njwks_file = "{tmp_path}/jwks.json"'
    )
    with serve(tmp_path, tls, CONFIG=tmp_path / "config.toml") as site:
        memory = new_client(site.url, token, ca_cert=tls.authority)
        assert [memory.store(content=text)["attest_level"] for text in ("One.", "Two.")] == [SIGNED] * 2
        assert len(keys_of(site, "shop")) == 1


@pytest.mark.parametrize("required", [0, 1])
def test_a_fleet_key_writes_unsigned_and_the_daemon_decides(tmp_path, tls, new_client, name, required):
    (tmp_path / "config.toml").write_text(f'api_key = "{name * 2}"')
    with serve(tmp_path, tls, CONFIG=tmp_path / "config.toml", REQUIRE_AGENT_ATTESTATION=required) as site:
        memory = new_client(site.url, name * 2, agent_id="support", ca_cert=tls.authority)
        if required:
            with pytest.raises(ApiError, match="403 ATTESTATION_FAILED"):
                memory.store(content="Unsigned.")
        else:
            assert memory.store(content="Unsigned.")["attest_level"] == "claimed"
        assert keys_of(site, "support") == []


def test_a_users_token_writes_unsigned_for_that_user_alone(tmp_path, tls, new_client):
    with serve(tmp_path, tls, REQUIRE_AGENT_ATTESTATION=None) as site:
        service = new_client(site.url, site.issue_key("shop"), ca_cert=tls.authority)
        token = service.call(ops.user_token(user_id="ana"))["token"]
        memory = new_client(site.url, token, ca_cert=tls.authority)
        memory.add("I like tea.", user_id="ana")
        assert [row["memory"] for row in memory.search("tea", user_id="ana")["results"]] == ["I like tea."]
        with pytest.raises(ApiError, match="403"):
            memory.get_all(user_id="bo")
        assert keys_of(site, "shop") == []


def test_a_binding_that_misses_its_quorum_does_not_hold_up_the_write(lonely_site, new_client, tls, name):
    memory = new_client(lonely_site.url, lonely_site.issue_key(name), ca_cert=tls.authority)
    with pytest.raises(QuorumMissed) as missed:
        memory.store(content="Only here.")
    assert missed.value.result["attest_level"] == SIGNED


def test_a_failed_binding_names_the_writes_own_idempotency_key(keyless, proxy, name):
    write = ops.store(content="Once.")
    with pytest.raises(Unreachable) as lost:
        keyless(f"{proxy}/{name}/lose", retries=0).call(write, idempotency_key=name)
    assert lost.value.idempotency_key == name
    assert keyless(f"{proxy}/{name}/lose").call(write, idempotency_key=name)["attest_level"] == SIGNED
