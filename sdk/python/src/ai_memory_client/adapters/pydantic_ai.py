"""A user's memory for Pydantic AI."""

from collections.abc import Awaitable, Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from pydantic_ai import AgentRunResult, FunctionToolset, RunContext, TextContent
from pydantic_ai.capabilities import AbstractCapability

from .._client import AsyncClient, Client
from ._user import User, UserId


@dataclass
class UserMemory(AbstractCapability[Any]):
    """Tells the agent what is remembered of the user, gives it a search tool, and remembers each run.

    `user_id` is an id, or a function of the run's `deps`.
    """

    client: Client | AsyncClient
    _: KW_ONLY
    user_id: UserId
    budget_tokens: int = 1000

    @classmethod
    def get_serialization_name(cls) -> None:
        """A spec cannot hold a client."""

    def get_instructions(self) -> Callable[[RunContext[Any]], Awaitable[str]]:
        async def remembered(run: RunContext[Any]) -> str:
            return await self._user(run).context(_said(run), self.budget_tokens)

        return remembered

    def get_toolset(self) -> FunctionToolset[Any]:
        async def search_memory(run: RunContext[Any], query: str) -> str:
            """Search what is remembered from earlier conversations with this user.

            Args:
                query: A question, or a few words.
            """
            return await self._user(run).search(query)

        return FunctionToolset([search_memory])

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        await self._user(ctx).add_exchange([_said(ctx)], result.output, ctx.conversation_id)
        return result

    def _user(self, run: RunContext[Any]) -> User:
        return User.of(self.client, self.user_id, run.deps)


def _said(run: RunContext[Any]) -> str:
    parts = [run.prompt] if isinstance(run.prompt, str) else run.prompt or []
    texts = (part.content if isinstance(part, TextContent) else part for part in parts)
    return "\n".join(text for text in texts if isinstance(text, str))
