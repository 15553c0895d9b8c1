"""A user's memory for CrewAI."""

from datetime import UTC, datetime
from typing import Any, Literal, NoReturn, Self, cast

from crewai import Memory
from crewai.memory.types import MemoryMatch, MemoryRecord
from pydantic import PrivateAttr

from .._call import require_id
from .._client import Client
from ._user import LONGEST_QUERY


class _NoStorage:
    """Keeps CrewAI from opening a vector store of its own, which all users would share."""

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"UserMemory has no storage to `{name}`; use its ai-memory Client for that")


class UserMemory(Memory):
    """For `Crew(memory=…)`. The daemon ranks and embeds, so CrewAI calls no model or embedder for it.

    The user is its only scope. It refuses CrewAI's scopes, categories and private records, rather than
    ignore them, and it ranks without `importance`.
    """

    _client: Client = PrivateAttr()
    _user_id: str = PrivateAttr()

    def __init__(self, client: Client, *, user_id: str, read_only: bool = False) -> None:
        super().__init__(storage=cast(Any, _NoStorage()), read_only=read_only)
        self._client, self._user_id = client, require_id("user_id", user_id)

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        return type(self)(self._client, user_id=self._user_id, read_only=self.read_only)

    def extract_memories(self, content: str) -> list[str]:
        """A task and its result are kept whole, since recall finds the passage that matters."""
        return [content]

    def remember(self, content: str, *arguments: Any, **options: Any) -> MemoryRecord | None:
        return next(iter(self.remember_many([content], *arguments, **options)), None)

    def remember_many(
        self,
        contents: list[str],
        scope: str | None = None,
        categories: list[str] | None = None,
        metadata: dict[str, Any] | None = None,
        importance: float | None = None,
        source: str | None = None,
        private: bool = False,
        agent_role: str | None = None,
        root_scope: str | None = None,
    ) -> list[MemoryRecord]:
        _refuse(scope=scope, categories=categories, private=private, root_scope=root_scope)
        if self.read_only or not contents:
            return []
        # An agent wrote these, so they must not pass for what the user said about themself.
        messages = [{"role": "assistant", "content": content} for content in contents]
        added = self._client.add(messages, user_id=self._user_id, metadata=metadata, infer=False)
        return [
            MemoryRecord(id=row["id"], content=row["memory"], metadata=metadata or {})
            for row in added["results"]
        ]

    def recall(
        self,
        query: str,
        scope: str | None = None,
        categories: list[str] | None = None,
        limit: int = 10,
        depth: Literal["shallow", "deep"] = "deep",
        source: str | None = None,
        include_private: bool = False,
    ) -> list[MemoryMatch]:
        _refuse(scope=scope, categories=categories)
        if not query.strip():
            return []
        found = self._client.search(query[:LONGEST_QUERY], user_id=self._user_id, limit=limit)
        return [
            MemoryMatch(
                record=MemoryRecord(
                    id=hit["id"],
                    content=hit["memory"],
                    metadata=hit["metadata"],
                    # CrewAI's times are in UTC, with no zone.
                    created_at=datetime.fromisoformat(hit["created_at"]).astimezone(UTC).replace(tzinfo=None),
                ),
                score=hit["score"],
            )
            for hit in found["results"]
            if not hit.get("outdated")
        ]

    def reset(self, scope: str | None = None) -> None:
        """Erases the user."""
        _refuse(scope=scope)
        self._client.delete_all(user_id=self._user_id)

    def reset_all(self) -> None:
        """Erases the user, and no other."""
        self.reset()


def _refuse(**options: object) -> None:
    if given := [name for name, value in options.items() if value and value != "/"]:
        raise ValueError(f"UserMemory does not support {', '.join(given)}")
