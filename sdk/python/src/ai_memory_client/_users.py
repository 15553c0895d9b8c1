"""The calls for an application's end users, in the shapes that users of mem0 know."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from datetime import UTC, datetime
from typing import Any, Literal, NotRequired, TypedDict, Unpack, cast

from . import ops, types
from ._call import require_id
from ._core import Core
from ._errors import ApiError, QuorumMissed
from ._scope import LABELS, Scope, names_user

Row = Mapping[str, Any]
_MESSAGE_FIELDS = "role", "content", "name", "created_at", "metadata"
# The daemon's limits on a page of a recall, and on how far its pages go.
RECALL_PAGE, RECALL_DEPTH = 50, 500
# The ids of one page must fit into a URL.
_LIST_PAGE = 100


class Remembered(TypedDict):
    """A fact, a turn of a conversation, or anything else that was stored for a user."""

    id: str
    memory: str
    user_id: str | None
    """None for one of the application's shared memories."""
    metadata: dict[str, Any]
    """Your keys only, with any `agent_id`, `run_id` and `app_id`."""
    kind: Literal["turn", "memory"]
    created_at: str
    updated_at: str
    agent_id: NotRequired[str]
    run_id: NotRequired[str]
    app_id: NotRequired[str]
    role: NotRequired[str]
    """Who said it, if it is a turn."""
    outdated: NotRequired[bool]
    """It is a turn, and a fact that it stated has been superseded."""
    score: NotRequired[float]
    """Orders the results of one search."""
    relevance: NotRequired[float | None]
    """The probability that it answers the query. `threshold` is compared with this."""


class UserMemories(TypedDict):
    results: list[Remembered]


class AddedMemory(TypedDict):
    id: str
    memory: str
    user_id: str
    event: Literal["ADD", "UPDATE", "NONE"]
    """`UPDATE`: it replaces the facts in `supersedes`. `NONE`: it was known already."""
    supersedes: list[str]


class Added(TypedDict):
    results: list[AddedMemory]
    turns: list[str]
    """The ids of the messages that were kept."""
    llm_error: NotRequired[str]
    """Why the daemon's LLM did not extract the facts."""


class Deleted(TypedDict):
    message: str
    deleted: int
    receipt: NotRequired["types.UserEraseOutput"]
    """Given when the whole user was erased."""


class Selection(TypedDict, total=False):
    user_id: str
    agent_id: str | None
    run_id: str | None
    app_id: str | None
    namespace: str | None
    filters: Mapping[str, Any] | None


class ListOptions(Selection, total=False):
    limit: int | None
    top_k: int | None


class SearchOptions(ListOptions, total=False):
    threshold: float | None
    user_only: bool


async def add(
    core: Core,
    messages: str | Row | Sequence[Row],
    user_id: str | None = None,
    *,
    agent_id: str | None = None,
    run_id: str | None = None,
    app_id: str | None = None,
    namespace: str | None = None,
    filters: Mapping[str, Any] | None = None,
    metadata: Mapping[str, Any] | None = None,
    infer: bool = True,
    prompt: str | None = None,
    timestamp: datetime | float | str | None = None,
    idempotency_key: str | None = None,
) -> Added:
    """Keeps a user's messages, and returns the facts found in them, or with `infer=False` the messages.

    A string is one message from the user. `prompt` tells the daemon's LLM what to extract.
    """
    ids = {"user_id": user_id, "agent_id": agent_id, "run_id": run_id, "app_id": app_id}
    scope = Scope.of({**ids, "filters": filters})
    if scope.conditions:
        raise ValueError("the filters of add may give only user_id, agent_id, run_id and app_id")
    own = {**scope.labels, **(metadata or {})}
    if not scope.has_labels_of({"own_metadata": own}):
        raise ValueError("metadata gives another agent_id, run_id or app_id than the call does")
    if isinstance(messages, str):
        messages = {"role": "user", "content": messages}
    turns = [
        _given(created_at=_time(timestamp)) | _given(**{name: message.get(name) for name in _MESSAGE_FIELDS})
        for message in ([messages] if isinstance(messages, Mapping) else messages)
    ]
    fields = _given(
        conversation_id=scope.labels.get("run_id"),
        metadata=own or None,
        instructions=prompt,
        namespace=namespace,
    )
    write = ops.user_messages(user_id=scope.user_id, messages=cast(Any, turns), infer=infer, **fields)
    answer = await core.call(write, idempotency_key)

    stored: Sequence[Row] = answer["facts"] if infer else await _read(core, scope.user_id, answer["turns"])
    added: Added = {"results": [_added(row, scope.user_id) for row in stored], "turns": answer["turns"]}
    if llm_error := answer.get("llm_error"):
        added["llm_error"] = llm_error
    return added


async def search(core: Core, *query: str, **fields: Any) -> UserMemories | types.SearchOutput:
    """The operation `search` has this name too. It serves a call that has nothing of a user's search."""
    is_for_user = fields.keys() & {"user_id", "run_id", "app_id", "top_k", "threshold"}
    if query or is_for_user or names_user(fields.get("filters")):
        return await _search_user(core, *query, **fields)
    return await core.call(ops.search(**fields))


async def _search_user(core: Core, query: str, **options: Unpack[SearchOptions]) -> UserMemories:
    _refuse_unknown(options, SearchOptions.__optional_keys__)
    scope, wanted = Scope.of(options), _limit(options) or 10
    fields = scope.fields() | _given(
        min_relevance=options.get("threshold"), user_only=options.get("user_only")
    )

    async def pages() -> AsyncGenerator[Sequence[Row], None]:
        # A fact and its turn are two hits but one result.
        size = min(2 * wanted, RECALL_PAGE)
        for offset in range(0, RECALL_DEPTH - size + 1, size):
            page = await core.call(ops.recall(context=query, limit=size, offset=offset, **fields))
            yield page["memories"]
            if len(page["memories"]) < size:
                return

    return await _current(core, scope, pages(), wanted)


async def context(
    core: Core, query: str | None = None, *, budget_tokens: int | None = None, **options: Unpack[Selection]
) -> str:
    """Text for a prompt: who the user is, and what bears on the query. It is empty if nothing is known."""
    _refuse_unknown(options, Selection.__optional_keys__)
    fields = Scope.of(options).fields() | _given(query=query or None, budget_tokens=budget_tokens)
    return (await core.call(ops.user_context(**fields)))["context"]


async def get_all(core: Core, **options: Unpack[ListOptions]) -> UserMemories:
    """A user's current memories, newest first. Without a `limit`, all of them."""
    _refuse_unknown(options, ListOptions.__optional_keys__)
    scope = Scope.of(options)

    async def pages() -> AsyncGenerator[Sequence[Row], None]:
        async with aclosing(
            core.pages(ops.list(user_only=True, limit=_LIST_PAGE, **scope.fields()))
        ) as listed:
            async for page in listed:
                yield page["memories"]

    return await _current(core, scope, pages(), _limit(options))


async def delete_all(core: Core, **options: Unpack[Selection]) -> Deleted:
    """Erases a user, or with `agent_id`, `run_id`, `app_id` or `namespace` only the memories that have them."""
    _refuse_unknown(options, Selection.__optional_keys__)
    # Elsewhere None means "any". Here a variable that happens to be None would erase the whole user.
    for name in *LABELS, "namespace":
        if name in options:
            require_id(name, options.get(name))
    scope = Scope.of(options)
    if scope.conditions:
        raise ValueError("the filters of delete_all may give only one user_id, agent_id, run_id and app_id")
    if not scope.labels and scope.namespace is None:
        receipt = await core.call(ops.user_erase(user_id=scope.user_id))
        message = "Erased the user." if receipt["memories"] else "This principal had no memories of the user."
        return {"message": message, "deleted": receipt["memories"], "receipt": receipt}

    # Unlike a list, the export has the archived memories too.
    export = await core.call(ops.user_export(user_id=scope.user_id))
    ids = [
        memory["id"]
        for memory in export["memories"]
        if scope.has_labels_of(memory) and scope.namespace in (None, memory["namespace"])
    ]
    missed = None
    for id in ids:
        try:
            await core.call(ops.delete(id=id, user_id=scope.user_id))
        except QuorumMissed as error:
            # That deletion is done here and will spread, so it must not hold up the others.
            missed = error
        except ApiError as error:
            if error.code != "NOT_FOUND":
                raise
    if missed:
        raise missed
    return {"message": "Erased the matching memories.", "deleted": len(ids)}


async def _current(
    core: Core, scope: Scope, pages: AsyncGenerator[Sequence[Row], None], limit: int | None
) -> UserMemories:
    """Reads pages until it has `limit` results, with each statement once and none that was superseded."""
    results: dict[str, Row] = {}
    facts_by_turn: dict[str, list[Row]] = {}
    async with aclosing(pages):
        async for page in pages:
            rows = [row for row in page if scope.has_labels_of(row)]
            # A turn's facts may be on no page, as when the query has other words than they have.
            for fact in await _facts_from(core, scope.user_id, [row["id"] for row in rows if _is_turn(row)]):
                facts_by_turn.setdefault(fact["metadata"]["atom_source_id"], []).append(fact)
            for row in rows:
                results.setdefault(row["id"], row)
            if limit is not None and len(_distinct(results, facts_by_turn)) >= limit:
                break
    return {"results": [_remembered(row) for row in _distinct(results, facts_by_turn)[:limit]]}


def _distinct(rows: Mapping[str, Row], facts_by_turn: Mapping[str, list[Row]]) -> list[Row]:
    facts = [row for row in rows.values() if not _is_turn(row)]
    stated = {_text(fact) for group in (facts, *facts_by_turn.values()) for fact in group}
    kept: dict[str, Row] = {}
    for row in rows.values():
        own_facts = facts_by_turn.get(row["id"], [])
        if twin := next((fact for fact in own_facts if _text(fact) == _text(row)), None):
            # The fact takes its turn's place, so that a statement has one id in every answer.
            ranking = {name: row[name] for name in ("score", "relevance") if name in row}
            kept.setdefault(twin["id"], {**twin, **ranking})
        elif not (_is_turn(row) and _text(row) in stated):
            is_outdated = any(fact.get("superseded_by") for fact in own_facts)
            kept.setdefault(row["id"], {**row, "outdated": True} if is_outdated else row)
    return [row for row in kept.values() if not row.get("superseded_by")]


async def _facts_from(core: Core, user_id: str, turns: list[str]) -> list[Row]:
    if not turns:
        return []
    listing = ops.list(user_id=user_id, user_only=True, filters={"atom_source_id": {"in": turns}}, limit=200)
    return [fact async for page in core.pages(listing) for fact in page["memories"]]


async def _read(core: Core, user_id: str, ids: list[str]) -> list[Row]:
    """Memories that were just stored, as they were stored. Nearly always they are the user's newest."""
    newest = await core.call(ops.list(user_id=user_id, user_only=True, limit=min(len(ids) or 1, 1000)))
    found: dict[str, Row] = {memory["id"]: memory for memory in newest["memories"]}
    return [found.get(id) or await core.call(ops.get(id=id, user_id=user_id)) for id in ids]


def _is_turn(row: Row) -> bool:
    return bool(row["memory_kind"] == "conversation")


def _text(row: Row) -> str:
    return " ".join(row["content"].casefold().split()).rstrip(".!")


def _remembered(row: Row) -> Remembered:
    own = row.get("own_metadata") or {}
    result = {"id": row["id"], "memory": row["content"], "user_id": row.get("user_id"), "metadata": own}
    result |= {
        name: row[name]
        for name in ("created_at", "updated_at", "score", "relevance", "outdated")
        if name in row
    }
    result["kind"] = "turn" if _is_turn(row) else "memory"
    result |= {name: own[name] for name in LABELS if name in own}
    # The caller's own `role` would hide the speaker's.
    if _is_turn(row) and "role" in row["metadata"] and "role" not in own:
        result["role"] = row["metadata"]["role"]
    return cast(Remembered, result)


def _added(row: Row, user_id: str) -> AddedMemory:
    supersedes = row.get("supersedes") or []
    return {
        "id": row["id"],
        "memory": row["content"],
        "user_id": user_id,
        "event": "UPDATE" if supersedes else "NONE" if row.get("action") == "known" else "ADD",
        "supersedes": supersedes,
    }


def _limit(options: ListOptions) -> int | None:
    given = {limit for limit in (options.get("limit"), options.get("top_k")) if limit is not None}
    if len(given) > 1 or any(limit < 1 for limit in given):
        raise ValueError("limit and top_k are two names for one number, which must be 1 or more")
    return given.pop() if given else None


def _time(timestamp: datetime | float | str | None) -> str | None:
    if isinstance(timestamp, int | float):
        timestamp = datetime.fromtimestamp(timestamp, UTC)
    return timestamp.astimezone(UTC).isoformat() if isinstance(timestamp, datetime) else timestamp


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _refuse_unknown(options: Mapping[str, Any], known: frozenset[str]) -> None:
    if unknown := options.keys() - known:
        raise TypeError(f"unknown arguments: {', '.join(sorted(unknown))}")
