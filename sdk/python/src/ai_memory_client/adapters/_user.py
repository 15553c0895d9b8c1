"""What the adapters for async frameworks share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import anyio.to_thread

from .._call import require_id
from .._client import AsyncClient, Client

# An id, or a function that finds it in the application's own context of a run.
UserId = str | Callable[[Any], str]
# A recall's query may have 64 KiB, and a character up to four bytes.
LONGEST_QUERY = 16_000


@dataclass(frozen=True)
class User:
    """One user's memory, through either client. A blocking one runs in a thread."""

    client: Client | AsyncClient
    id: str

    @classmethod
    def of(cls, client: Client | AsyncClient, user_id: UserId, context: object) -> Self:
        return cls(client, require_id("user_id", user_id(context) if callable(user_id) else user_id))

    async def context(self, query: str, budget_tokens: int) -> str:
        return str(await self._run(self.client.context, query[-LONGEST_QUERY:], budget_tokens=budget_tokens))

    async def search(self, query: str) -> str:
        if not query.strip():
            return "Give a query."
        found = await self._run(self.client.search, query[:LONGEST_QUERY], limit=10)
        lines = [
            f"- {hit['created_at'][:10]}, {hit.get('role', 'fact')}: {hit['memory']}"
            for hit in found["results"]
            if not hit.get("outdated")
        ]
        return "\n".join(lines) or "Nothing is remembered about that."

    async def add_exchange(self, said: list[str], reply: object, run_id: str | None) -> None:
        """A reply that is not text, such as a structured output, is left out."""
        messages = [{"role": "user", "content": text} for text in said]
        if isinstance(reply, str):
            messages.append({"role": "assistant", "content": reply})
        if messages := [message for message in messages if message["content"].strip()]:
            await self._run(self.client.add, messages, run_id=run_id)

    async def _run(self, method: Callable[..., Any], *arguments: object, **fields: object) -> Any:
        work = partial(method, *arguments, user_id=self.id, **fields)
        return await (work() if isinstance(self.client, AsyncClient) else anyio.to_thread.run_sync(work))
