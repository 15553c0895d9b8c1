"""Signed writes, reads, paging and profiles."""

import asyncio
import json
import re
import secrets
import tomllib

import pytest
from ai_memory_client import ApiError, Client, ProfileNotLoaded, SigningKey, ops
from examples import BEYOND_THE_EXAMPLE, REFUSED
from support import ROOT


def test_a_memory_is_signed_through_its_whole_life(memory, name):
    stored = memory.store(title=name, content="We deploy on Tuesdays.", tags=["a,b"])
    id = stored["id"]
    assert stored["attest_level"] == "agent_attested"
    assert [hit["id"] for hit in memory.recall(context="when do we deploy")["memories"]] == [id]
    assert [hit["id"] for hit in memory.search(query="tuesdays")["results"]] == [id]

    edited = memory.update(id=id, content="We deploy on Fridays.", expected_version=1)
    assert (edited["version"], edited["signed_by"]) == (2, name)
    assert memory.promote(id=id)["tier"] == "long"
    other = memory.store(title=f"{name} 2", content="Never before a holiday.")["id"]
    assert memory.link(source_id=id, target_id=other)["linked"]
    assert memory.call(ops.kg_query(source_id=id))["count"] == 1
    assert memory.delete(id=id)["deleted"]
    with pytest.raises(ApiError) as gone:
        memory.get(id=id)
    assert (gone.value.status, gone.value.code) == (404, "NOT_FOUND")


def test_every_operation_reaches_the_daemon_as_it_was_signed(playground, new_client, tls):
    (site, calls), key, refused = playground, SigningKey(secrets.token_bytes(32)), {}
    memory = new_client(
        site.url, site.issue_key("ana", "admin"), signing_key=key, ca_cert=tls.authority, retries=0
    )
    memory.bind_key()
    for call in calls:
        try:
            memory.call(call)
        except ApiError as error:
            if not re.search(BEYOND_THE_EXAMPLE, str(error)):
                refused[call.operation] = error.code
    assert refused == REFUSED


def test_each_row_of_a_bulk_store_is_signed(memory, name):
    rows = [{"title": f"{name} {n}", "content": content} for n, content in enumerate(["one", "", "three"])]
    results = memory.bulk_store(memories=rows)["results"]
    assert [row.get("attest_level") or row["code"] for row in results] == [
        "agent_attested",
        "VALIDATION_FAILED",
        "agent_attested",
    ]
    assert "attestation" not in rows[0]


def test_an_unsigned_write_is_refused(connect, name):
    with pytest.raises(ApiError) as refused:
        connect(signing_key=None, auto_sign=False).store(title=name, content="Unsigned.")
    assert (refused.value.status, refused.value.code) == (403, "ATTESTATION_FAILED")


def test_a_refusal_keeps_its_details(memory, name):
    id = memory.store(title=name, content="First.")["id"]
    with pytest.raises(ApiError, match="409 CONFLICT") as refused:
        memory.store(title=name, content="Second.")
    assert refused.value.body["existing_id"] == id


def test_text_stays_text_in_paths_and_queries(memory, name):
    namespace = f"{name}/büro?a=1&b#c%2F+"
    id = memory.store(title=name, content="Rules.", namespace=namespace)["id"]
    memory.call(ops.namespace_set_standard(namespace=namespace, id=id))
    assert memory.call(ops.namespace_get_standard(namespace=namespace))["standard_id"] == id
    assert [row["id"] for row in memory.list(namespace=namespace)["memories"]] == [id]
    with pytest.raises(ApiError, match="VALIDATION_FAILED"):
        memory.get(id=f"{id}/history")


@pytest.mark.parametrize("id", ["", ".", ".."])
def test_an_id_that_a_url_would_swallow_is_refused(new_client, id):
    with pytest.raises(ValueError, match="id is not a valid id"):
        new_client("http://127.0.0.1:0").delete(id=id)


def test_pages_follow_cursors_offsets_and_events(memory, name):
    rows = [{"title": f"{n}", "content": f"Row {n}.", "namespace": name} for n in range(5)]
    ids = memory.bulk_store(memories=rows)["ids"]

    def followed(call, member, field="id"):
        return [[row[field] for row in page[member]] for page in memory.pages(call) if page[member]]

    listed = [row["id"] for row in memory.list(namespace=name)["memories"]]
    assert followed(ops.list(namespace=name, limit=2), "memories") == [listed[:2], listed[2:4], listed[4:]]
    assert followed(ops.list(namespace=name, limit=3, offset=1), "memories") == [listed[1:4], listed[4:]]
    events = ops.events(namespace=name, limit=3, since="2000-01-01", types=["memory_store"])
    assert followed(events, "events", "memory_id") == [ids[:3], ids[3:]]
    for content in "Second.", "Third.":
        memory.update(id=ids[0], content=content)
    assert followed(ops.history(id=ids[0], limit=2), "revisions", "version") == [[3, 2], [1]]


def test_a_profile_is_required(memory):
    memory.require_profile("graph")
    with pytest.raises(ProfileNotLoaded, match="AI_MEMORY_PROFILE=admin") as lacking:
        memory.require_profile("admin")
    assert lacking.value.missing == ["governance", "lifecycle"]
    with pytest.raises(ApiError, match="unknown profile"):
        memory.require_profile("grahp")


def test_the_blocking_client_works_inside_an_event_loop(site, name):
    async def notebook():
        with Client(site.url, site.issue_key(name), ca_cert=site.tls.authority) as memory:
            return memory.whoami()["principal"], next(memory.events())["event"]

    assert asyncio.run(notebook()) == (name, "ready")


def test_the_packages_have_the_version_of_the_daemon():
    crate = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]
    wheel = tomllib.loads((ROOT / "sdk/python/pyproject.toml").read_text())["project"]
    tarball = json.loads((ROOT / "sdk/typescript/package.json").read_text())
    assert wheel["version"] == tarball["version"] == crate["version"]
