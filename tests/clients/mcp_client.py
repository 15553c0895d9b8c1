"""Stores and recalls with the official MCP client: mcp_client.py BINARY DAEMON_URL."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client

# "auto" negotiates, and would fall back in silence. "legacy" uses the initialize handshake.
REVISIONS = {"auto": "2026-07-28", "legacy": "2025-11-25"}


async def store_and_recall(server, title, mode):
    async with Client(server, mode=mode, read_timeout_seconds=60) as client:
        assert client.protocol_version == REVISIONS[mode], (title, client.protocol_version)
        tools = await client.list_tools()
        assert "memory_recall" in [tool.name for tool in tools.tools]

        note = {"title": title, "content": "The lighthouse keeper retires in May."}
        stored = await client.call_tool("memory_store", note)
        assert not stored.is_error, stored

        recalled = await client.call_tool("memory_recall", {"context": f"lighthouse {title}"})
        first_row = recalled.content[0].text.split("]:\n")[1]
        assert first_row.startswith(json.loads(stored.content[0].text)["id"]), recalled

        refused = await client.call_tool("memory_get", {"id": "missing"})
        assert refused.is_error, refused

        prompt = await client.get_prompt("recall-first", {"namespace": "harbour"})
        assert "harbour" in prompt.messages[0].content.text


async def main(binary, url):
    for mode in REVISIONS:
        stdio = StdioServerParameters(command=binary, args=["mcp"], env=dict(os.environ))
        await store_and_recall(stdio, f"stdio {mode}", mode)
        await store_and_recall(f"{url}/mcp", f"http {mode}", mode)
        await store_and_recall(sse_client(f"{url}/sse"), f"sse {mode}", mode)


asyncio.run(main(*sys.argv[1:]))
