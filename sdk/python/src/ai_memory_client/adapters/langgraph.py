"""A LangGraph store in which each user has namespaces of their own."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from itertools import islice
from typing import Any

import anyio.to_thread
from langgraph.config import get_config
from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    get_text_at_path,
    validate_op_namespace,
)

from .. import ops
from .._call import require_id
from .._client import Client
from .._users import RECALL_DEPTH, RECALL_PAGE
from ._user import LONGEST_QUERY

Row = Mapping[str, Any]
_OPERATORS = {"$eq", "$ne", "$gt", "$gte", "$lt", "$lte"}
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def _user_in_config() -> Any:
    try:
        return get_config().get("configurable", {}).get("user_id")
    except RuntimeError:
        raise ValueError("outside a graph's run, give UserStore a user_id") from None


class UserStore(BaseStore):
    """Keeps each item as one of a user's memories, so `context` finds it and `delete_all` erases it.

    `user_id` is an id, or a function that returns one during a run. By default it is the run's
    `configurable["user_id"]`. It is never taken from a namespace, which a model may have chosen.
    """

    def __init__(self, client: Client, *, user_id: str | Callable[[], str] = _user_in_config) -> None:
        self._client, self._user_id = client, user_id

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return self._items().run(list(ops))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await anyio.to_thread.run_sync(self._items().run, list(ops))

    def _items(self) -> "_Items":
        user_id = self._user_id() if callable(self._user_id) else self._user_id
        return _Items(self._client, require_id("user_id", user_id))


class _Items:
    """One user's items. A memory's text is what is searched, and its own metadata holds the item."""

    def __init__(self, client: Client, user_id: str) -> None:
        self._client, self._user_id = client, user_id

    def run(self, batch: list[Op]) -> list[Result]:
        for op in batch:
            validate_op_namespace(op)
        # As in LangGraph's own stores, a batch's reads do not see its writes.
        results = [None if isinstance(op, PutOp) else self._read(op) for op in batch]
        for op in batch:
            if isinstance(op, PutOp):
                self._put(op)
        return results

    def _read(self, op: GetOp | SearchOp | ListNamespacesOp) -> Result:
        if isinstance(op, GetOp):
            return next((Item(**_item(row)) for row in self._at(op.namespace, op.key)), None)
        if isinstance(op, SearchOp):
            conditions = [_under(op.namespace_prefix), *_conditions("langgraph.value", op.filter or {})]
            query = (op.query or "").strip()
            rows = self._recall(query, conditions) if query else self._list(conditions)
            return [
                SearchItem(**_item(row), score=row.get("score"))
                for row in islice(rows, op.offset, op.offset + op.limit)
            ]
        namespaces = {_item(row)["namespace"] for row in self._list([_under(())])}
        matching = (
            one for one in namespaces if all(_matches(one, rule) for rule in op.match_conditions or ())
        )
        return sorted({one[: op.max_depth] for one in matching})[op.offset : op.offset + op.limit]

    def _put(self, op: PutOp) -> None:
        if op.value is None:
            for row in list(self._at(op.namespace, op.key)):
                self._client.delete(id=row["id"], user_id=self._user_id)
            return
        value, title = dict(op.value), _title(op.namespace, op.key)
        if op.index is None:
            texts = list(_texts(value))
        else:
            texts = [text for path in op.index or () for text in get_text_at_path(value, path)]
        text = _CONTROL_CHARACTERS.sub(" ", "\n".join(texts)).strip()
        item = {"path": _path(op.namespace), "key": op.key, "value": value, "indexed": bool(text)}
        # Merging by title replaces the item in one transaction, so racing puts leave one memory.
        self._client.store(
            user_id=self._user_id,
            title=title,
            content=text or title,
            own_metadata={"langgraph": item},
            on_conflict="merge",
            force=True,
        )

    def _at(self, namespace: tuple[str, ...], key: str) -> Iterator[Row]:
        return self._list([{"langgraph.path": _path(namespace)}, {"langgraph.key": key}])

    def _list(self, conditions: list[dict[str, Any]]) -> Iterator[Row]:
        listing = ops.list(user_id=self._user_id, user_only=True, filters={"and": conditions}, limit=100)
        for page in self._client.pages(listing):
            yield from page["memories"]

    def _recall(self, query: str, conditions: list[dict[str, Any]]) -> Iterator[Row]:
        for offset in range(0, RECALL_DEPTH, RECALL_PAGE):
            page = self._client.recall(
                context=query[:LONGEST_QUERY],
                user_id=self._user_id,
                user_only=True,
                filters={"and": [*conditions, {"langgraph.indexed": True}]},
                limit=RECALL_PAGE,
                offset=offset,
            )
            yield from page["memories"]
            if len(page["memories"]) < RECALL_PAGE:
                return


def _path(namespace: tuple[str, ...]) -> str:
    """Labels are never empty and have no dots, so `..` marks the start, and a substring is a prefix."""
    return ".." + "".join(f"{label}." for label in namespace)


def _under(prefix: tuple[str, ...]) -> dict[str, Any]:
    return {"langgraph.path": {"contains": _path(prefix)}}


def _title(namespace: tuple[str, ...], key: str) -> str:
    """Different for each item, and within the limits on a title."""
    title = json.dumps([*namespace, key], ensure_ascii=False)
    return title if len(title) <= 200 and title.isprintable() else hashlib.sha256(title.encode()).hexdigest()


def _item(row: Row) -> dict[str, Any]:
    item = row["own_metadata"]["langgraph"]
    times = {name: datetime.fromisoformat(row[name]) for name in ("created_at", "updated_at")}
    namespace = tuple(filter(None, item["path"].split(".")))
    return {"namespace": namespace, "key": item["key"], "value": item["value"], **times}


def _texts(value: object, label: str = "") -> Iterator[str]:
    """A line for each scalar in a value, such as `food: sushi`."""
    if isinstance(value, Mapping):
        for name, member in value.items():
            yield from _texts(member, f"{label} {name}".lstrip())
    elif isinstance(value, list | tuple):
        for member in value:
            yield from _texts(member, label)
    elif value is not None:
        yield f"{label}: {value}"


def _conditions(path: str, wanted: object) -> Iterator[dict[str, Any]]:
    if not isinstance(wanted, Mapping):
        yield {path: {"eq": wanted}}
        return
    for name, value in wanted.items():
        if name in _OPERATORS:
            yield {path: {name[1:]: value}}
        elif name.startswith("$"):
            raise ValueError(f"unsupported operator: {name}")
        else:
            yield from _conditions(f"{path}.{name}", value)


def _matches(namespace: tuple[str, ...], rule: MatchCondition) -> bool:
    start = 0 if rule.match_type == "prefix" else len(namespace) - len(rule.path)
    pairs = zip(rule.path, namespace[start:], strict=False)
    return len(namespace) >= len(rule.path) and all(wanted in ("*", label) for wanted, label in pairs)
