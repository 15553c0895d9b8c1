"""Only type-checked. Under `--strict`, an `ignore` that hides no error is itself an error."""

from http.client import HTTPMessage
from typing import assert_type

import httpx
from ai_memory_client import AsyncClient, Client, UserMemories, ops, types, verify_webhook


def blocking(memory: Client) -> None:
    assert_type(memory.store(title="a", content="b", tier="long")["id"], str)
    assert_type(memory.search(query="a"), types.SearchOutput)
    assert_type(memory.call(ops.kg_query(source_id="a")), types.KgQueryOutput)
    assert_type(next(memory.pages(ops.list()))["memories"], list[types.Memory])
    for event in memory.events(types=["memory_store"]):
        if event["event"] == "memory_store":
            assert_type(event["namespace"], str)

    assert_type(memory.add("a", user_id="b")["results"][0]["memory"], str)
    assert_type(memory.search("a", user_id="b", top_k=3), UserMemories)
    assert_type(memory.search(query="a", user_id="b"), UserMemories)
    assert_type(memory.context("a", user_id="b"), str)

    memory.get_all(user="b")  # type: ignore[call-arg]
    memory.store(title="a")  # type: ignore[call-arg]
    memory.store(title="a", content="b", tier="eternal")  # type: ignore[arg-type]
    memory.call(ops.get(identifier="a"))  # type: ignore[call-arg]
    memory.pages(ops.whoami())  # type: ignore[arg-type]
    Client(api_key="a")  # type: ignore[call-arg]


async def awaited(memory: AsyncClient) -> None:
    assert_type((await memory.recall(context="a"))["memories"][0]["score"], float)
    assert_type(await memory.call(ops.whoami()), types.WhoamiOutput)
    assert_type(await memory.search("a", user_id="b"), UserMemories)
    assert_type((await memory.delete_all(user_id="b"))["deleted"], int)
    memory.store(title="a", content="b")  # type: ignore[unused-coroutine]


def receiving(headers: dict[str, str] | HTTPMessage | httpx.Headers) -> None:
    assert_type(verify_webhook("secret", headers, b"")["correlation_id"], str)
