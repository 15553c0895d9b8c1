"""A user's memory for the OpenAI Agents SDK."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from agents.run import CallModelData, ModelInputData

from agents import FunctionTool, RunConfig, RunContextWrapper, RunResult, RunResultStreaming, function_tool

from .._client import AsyncClient, Client
from ._user import User, UserId


class UserMemory:
    """`user_id` is an id, or a function of the `context` that is given to the runner."""

    def __init__(self, client: Client | AsyncClient, *, user_id: UserId, budget_tokens: int = 1000) -> None:
        self._client, self._user_id, self._budget_tokens = client, user_id, budget_tokens

    def run_config(self, base: RunConfig | None = None) -> RunConfig:
        """`base`, changed so that every agent of the run is told what is remembered of the user."""
        base = base or RunConfig()

        async def add_context(call: CallModelData[Any]) -> ModelInputData:
            data = call.model_data
            if base.call_model_input_filter:
                filtered = base.call_model_input_filter(call)
                data = await filtered if inspect.isawaitable(filtered) else filtered
            query = "\n".join(_last_said(data.input))
            known = await self._user(call.context).context(query, self._budget_tokens)
            return replace(data, instructions="\n\n".join(filter(None, [data.instructions, known])) or None)

        return replace(base, call_model_input_filter=add_context)

    def search_tool(self) -> FunctionTool:
        """Lets an agent look for more than it was told."""

        async def search_memory(run: RunContextWrapper[Any], query: str) -> str:
            """Search what is remembered from earlier conversations with this user.

            Args:
                query: A question, or a few words.
            """
            return await self._user(run.context).search(query)

        return function_tool(search_memory)

    async def save(self, result: RunResult | RunResultStreaming, *, run_id: str | None = None) -> None:
        """Remembers what the user last said, and the reply, once a run has ended.

        This is not a hook, because hooks run before the output guardrails have passed the reply.
        """
        said = [result.input] if isinstance(result.input, str) else _last_said(result.input)
        await self._user(result.context_wrapper.context).add_exchange(said, result.final_output, run_id)

    def _user(self, context: object) -> User:
        return User.of(self._client, self._user_id, context)


def _last_said(items: Sequence[Any]) -> list[str]:
    """The texts of the last run of messages from the user. Any before it are history."""
    said: list[str] = []
    for item in reversed(items):
        if item.get("role") == "user":
            content = item["content"]
            parts = [content] if isinstance(content, str) else [part.get("text") for part in content]
            said.insert(0, "\n".join(filter(None, parts)))
        elif said:
            break
    return said
