"""Whose memories a call is about, from its arguments and its `filters`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from ._call import require_id

# Kept among a memory's own metadata. They divide one user's memories, and protect nothing.
LABELS = "agent_id", "run_id", "app_id"
_IDS = "user_id", *LABELS


@dataclass(frozen=True)
class Scope:
    user_id: str
    labels: dict[str, str]
    namespace: str | None
    # Those of the caller's filters that name none of the above.
    conditions: list[dict[str, Any]]

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Self:
        ids = {name: require_id(name, arguments[name]) for name in _IDS if arguments.get(name) is not None}
        conditions = []
        for name, value in _conjuncts(arguments.get("filters") or {}):
            is_pattern = isinstance(value, Mapping) or value == "*"
            if name == "user_id" and value == "*":
                raise ValueError(
                    "a call is for one user, so user_id has no wildcard; user_list names them all"
                )
            if name == "user_id" or name in LABELS and not is_pattern:
                if ids.setdefault(name, require_id(name, value)) != value:
                    raise ValueError(f"the call gives two values for {name}")
            elif names_user(value) and _is_logical(name):
                raise ValueError(f"a call is for one user, so user_id cannot be under {name}")
            else:
                conditions.append(_without_wildcards({name: value}))
        return cls(
            require_id("user_id", ids.pop("user_id", None)), ids, arguments.get("namespace"), conditions
        )

    def fields(self) -> dict[str, Any]:
        """For the input of a read."""
        conditions = [*({name: value} for name, value in self.labels.items()), *self.conditions]
        fields = {"namespace": self.namespace, "filters": {"and": conditions} if conditions else None}
        return {"user_id": self.user_id} | {
            name: value for name, value in fields.items() if value is not None
        }

    def has_labels_of(self, memory: Mapping[str, Any]) -> bool:
        """The daemon's filters cannot tell, since they also match the `agent_id` that it gives every memory."""
        own = memory.get("own_metadata") or {}
        return all(own.get(name) == value for name, value in self.labels.items())


def names_user(filters: object) -> bool:
    if isinstance(filters, Mapping):
        return any(name == "user_id" or _is_logical(name) and names_user(filters[name]) for name in filters)
    return isinstance(filters, list) and any(map(names_user, filters))


def _is_logical(name: str) -> bool:
    return name in ("and", "or", "not", "AND", "OR", "NOT")


def _conjuncts(filters: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """The conditions that must all hold."""
    found = []
    for name, value in filters.items():
        if isinstance(value, list) and (name in ("and", "AND") or name in ("or", "OR") and len(value) == 1):
            found += [conjunct for part in value for conjunct in _conjuncts(part)]
        else:
            found.append((name, value))
    return found


def _without_wildcards(filters: Any) -> Any:
    """`"*"` stands for any value."""
    if isinstance(filters, list):
        return [_without_wildcards(part) for part in filters]
    return {
        name: _without_wildcards(value) if _is_logical(name) else {"exists": True} if value == "*" else value
        for name, value in filters.items()
    }
