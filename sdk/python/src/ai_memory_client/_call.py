"""An operation with its input, and the HTTP request that carries it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, Literal, Self, TypeVar
from urllib.parse import quote

import httpx

Output = TypeVar("Output")
_PATH_FIELD = re.compile(r"\{(\w+)\}")


def require_id(name: str, value: object) -> str:
    if not isinstance(value, str) or not value:
        raise ValueError(f"{name} must be a string that is not empty")
    return value


@dataclass(frozen=True)
class Call(Generic[Output]):
    """What a function of `ops` returns. Nothing happens until a client makes the call."""

    operation: str
    method: str
    path: str
    fields: Mapping[str, Any]
    writes: bool = False
    rows: str | None = None

    def __post_init__(self) -> None:
        # The daemon would ignore it there, and a repeat would be done twice.
        if "idempotency_key" in self.fields:
            raise TypeError(f"give the key to call: client.call(ops.{self.operation}(…), idempotency_key=…)")
        # The daemon reads a null as "no user", and would share what was meant for one.
        for fields in self.fields, *(self.fields.get(self.rows) or () if self.rows else ()):
            if "user_id" in fields:
                require_id("user_id", fields["user_id"])


@dataclass(frozen=True, kw_only=True)
class PagedCall(Call[Output]):
    """A call that `pages` can follow."""

    paging: Literal["cursor", "after", "offset"]

    def _following(self, page: Mapping[str, Any]) -> Self | None:
        if self.paging == "offset":
            start = page["count"] and (self.fields.get("offset") or 0) + page["count"]
        else:
            start = page.get("has_more", True) and page.get("next_cursor")
        # A cursor has counted the first page's offset already.
        return replace(self, fields={**self.fields, "offset": None, self.paging: start}) if start else None


def to_request(
    call: Call[Any], base: str, headers: Mapping[str, str | None], timeout: float
) -> httpx.Request:
    rest = dict(call.fields)
    path = _PATH_FIELD.sub(lambda field: _segment(field[1], rest.pop(field[1], None)), call.path)
    query = {
        name: value if isinstance(value, str) else json.dumps(value)
        for name, value in rest.items()
        if call.method == "GET" and value is not None
    }
    return httpx.Request(
        call.method,
        base + path,
        params=query,
        json=None if call.method == "GET" else rest,
        headers={name: _header(name, value) for name, value in headers.items() if value is not None},
        extensions={"timeout": httpx.Timeout(timeout).as_dict()},
    )


def _segment(field: str, value: object) -> str:
    if field == "user_id" and value in (".", ".."):
        # Any text is a user's id. httpx resolves these segments unless their dots are escaped.
        return "%2E" * len(str(value))
    # A URL would swallow these, and the call would land on another route.
    if not isinstance(value, str) or value in ("", ".", ".."):
        raise ValueError(f"{field} is not a valid id")
    return quote(value, safe="")


def _header(name: str, value: str) -> str:
    # httpx would refuse it too, but quote it, and it may be a secret.
    if not re.fullmatch(r"[!-~]([ -~]*[!-~])?", value):
        raise ValueError(f"{name} must be visible ASCII")
    return value
