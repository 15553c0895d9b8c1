"""The two faces of the core."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Mapping
from functools import wraps
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, Self, Unpack, cast, overload

from . import _users, ops, types
from ._call import Call, Output, PagedCall
from ._core import Core, Credential, StreamMark
from ._settings import Options, Settings
from ._wires import AsyncWire, BlockingWire, finish, finish_each

Fields = ParamSpec("Fields")


class Shortcut(Generic[Fields, Output]):
    """Makes `client.name(…)` mean `client.call(ops.name(…))`, with the right types for either client."""

    def __init__(self, describe: Callable[Fields, Call[Output]]) -> None:
        self._describe = describe

    @overload
    def __get__(self, client: Client, owner: type) -> Callable[Fields, Output]: ...
    @overload
    def __get__(self, client: AsyncClient, owner: type) -> Callable[Fields, Coroutine[Any, Any, Output]]: ...
    def __get__(self, client: Client | AsyncClient, owner: type) -> Callable[Fields, Any]:
        @wraps(self._describe)
        def shortcut(*arguments: Fields.args, **fields: Fields.kwargs) -> Any:
            return client.call(self._describe(*arguments, **fields))

        return shortcut


class Method(Generic[Fields, Output]):
    """Makes a coroutine function of the core a method of either client."""

    def __init__(self, work: Callable[Concatenate[Core, Fields], Coroutine[Any, Any, Output]]) -> None:
        self._work = work

    @overload
    def __get__(self, client: Client, owner: type) -> Callable[Fields, Output]: ...
    @overload
    def __get__(self, client: AsyncClient, owner: type) -> Callable[Fields, Coroutine[Any, Any, Output]]: ...
    def __get__(self, client: Client | AsyncClient | None, owner: type) -> Callable[Fields, Any]:
        if client is None:
            return cast(Callable[Fields, Any], self._work)
        method = MethodType(self._work, client._core)
        if isinstance(client, AsyncClient):
            return method

        @wraps(method)
        def blocking(*arguments: Fields.args, **fields: Fields.kwargs) -> Any:
            return finish(method(*arguments, **fields))

        return blocking


class Shortcuts:
    add = Method(_users.add)
    context = Method(_users.context)
    get_all = Method(_users.get_all)
    delete_all = Method(_users.delete_all)
    store = Shortcut(ops.store)
    bulk_store = Shortcut(ops.bulk_store)
    recall = Shortcut(ops.recall)
    list = Shortcut(ops.list)
    get = Shortcut(ops.get)
    update = Shortcut(ops.update)
    promote = Shortcut(ops.promote)
    delete = Shortcut(ops.delete)
    link = Shortcut(ops.link)
    whoami = Shortcut(ops.whoami)


class Client(Shortcuts):
    """Calls a daemon, and signs its writes. Threads and forked processes may share one."""

    def __init__(
        self,
        url: str | None = None,
        credential: str | Callable[[], str] | None = None,
        **options: Unpack[Options],
    ) -> None:
        """`credential` is an API key or a token, or a function that is asked for one before each request."""
        settings = Settings(url, options)
        self._core = Core(settings, credential, BlockingWire(settings.tls))

    def call(self, call: Call[Output], *, idempotency_key: str | None = None) -> Output:
        """Runs any operation of `ops`. A write that is repeated with one `idempotency_key` is done once."""
        return finish(self._core.call(call, idempotency_key))

    @overload
    def search(self, query: str, /, **options: Unpack[_users.SearchOptions]) -> _users.UserMemories: ...
    @overload
    def search(self, *, query: str, user_id: str, **options: Any) -> _users.UserMemories: ...
    @overload
    def search(self, *, query: str, filters: Mapping[str, Any], **options: Any) -> Any: ...
    @overload
    def search(self, **fields: Unpack[types.SearchInput]) -> types.SearchOutput: ...
    def search(self, *query: str, **fields: Any) -> Any:
        """One user's memories that bear on a query, best first. See `ops.search` for a call with no user."""
        return finish(_users.search(self._core, *query, **fields))

    def pages(self, call: PagedCall[Output]) -> Generator[Output, None, None]:
        """This page and each later one. The last may be empty."""
        return finish_each(self._core.pages(call))

    def events(self, **fields: Unpack[types.EventsInput]) -> Generator[types.Event | StreamMark, None, None]:
        """Each event once and in order, from now or from `after` an event's id, across lost connections."""
        return finish_each(self._core.events(fields))

    def bind_key(self) -> types.BindKeyOutput:
        """Binds a `signing_key` that you gave to the credential's principal. Doing so again changes nothing."""
        return finish(self._core.bind_key())

    def require_profile(self, profile: str) -> None:
        """Raises `ProfileNotLoaded` unless the daemon lists every MCP tool of this profile."""
        finish(self._core.require_profile(profile))

    def close(self) -> None:
        finish(self._core.wire.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(Shortcuts):
    """As `Client`, with each method to be awaited. The function that gives a credential may be async too."""

    def __init__(
        self, url: str | None = None, credential: Credential = None, **options: Unpack[Options]
    ) -> None:
        settings = Settings(url, options)
        self._core = Core(settings, credential, AsyncWire(settings.tls))

    async def call(self, call: Call[Output], *, idempotency_key: str | None = None) -> Output:
        return await self._core.call(call, idempotency_key)

    @overload
    async def search(self, query: str, /, **options: Unpack[_users.SearchOptions]) -> _users.UserMemories: ...
    @overload
    async def search(self, *, query: str, user_id: str, **options: Any) -> _users.UserMemories: ...
    @overload
    async def search(self, *, query: str, filters: Mapping[str, Any], **options: Any) -> Any: ...
    @overload
    async def search(self, **fields: Unpack[types.SearchInput]) -> types.SearchOutput: ...
    async def search(self, *query: str, **fields: Any) -> Any:
        return await _users.search(self._core, *query, **fields)

    def pages(self, call: PagedCall[Output]) -> AsyncGenerator[Output, None]:
        return self._core.pages(call)

    def events(self, **fields: Unpack[types.EventsInput]) -> AsyncGenerator[types.Event | StreamMark, None]:
        return self._core.events(fields)

    async def bind_key(self) -> types.BindKeyOutput:
        return await self._core.bind_key()

    async def require_profile(self, profile: str) -> None:
        await self._core.require_profile(profile)

    async def close(self) -> None:
        await self._core.wire.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
