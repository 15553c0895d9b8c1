"""The only code that differs between the two clients.

The core is written once, as coroutines. Over `BlockingWire` they never suspend, so `finish` runs them
with no event loop.
"""

import os
import ssl
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import Generic, TypeVar, cast

import anyio
import httpx
from httpx_sse import EventSource, ServerSentEvent

Value = TypeVar("Value")
# Async httpx lets a TLS error through as it is, once the handshake is over.
BROKEN = httpx.TransportError, ssl.SSLError


def is_event_stream(response: httpx.Response) -> bool:
    return response.is_success and response.headers.get("content-type", "").startswith("text/event-stream")


class _PerProcess(Generic[Value]):
    """Makes its value again after a fork. Processes that shared a connection would read each other's answers."""

    def __init__(self, make: Callable[[], Value]) -> None:
        self._make = make
        # A parent's value stays here, since finalizing it in the child could disturb the parent's sockets.
        self._by_pid = {os.getpid(): make()}

    def __call__(self) -> Value:
        pid = os.getpid()
        return self._by_pid[pid] if pid in self._by_pid else self._by_pid.setdefault(pid, self._make())


class AsyncWire:
    def __init__(self, tls: ssl.SSLContext) -> None:
        self._http = _PerProcess(lambda: httpx.AsyncClient(verify=tls))

    async def send(self, request: httpx.Request) -> httpx.Response:
        """Reads the whole answer, unless it is an event stream."""
        response = await self._http().send(request, stream=True)
        if not is_event_stream(response):
            await response.aread()
        return response

    async def messages(self, response: httpx.Response) -> AsyncGenerator[ServerSentEvent, None]:
        try:
            async for message in EventSource(response).aiter_sse():
                yield message
        finally:
            await response.aclose()

    async def pause(self, seconds: float) -> None:
        await anyio.sleep(seconds)

    async def close(self) -> None:
        await self._http().aclose()


class BlockingWire:
    def __init__(self, tls: ssl.SSLContext) -> None:
        self._http = _PerProcess(lambda: httpx.Client(verify=tls))

    async def send(self, request: httpx.Request) -> httpx.Response:
        response = self._http().send(request, stream=True)
        if not is_event_stream(response):
            response.read()
        return response

    async def messages(self, response: httpx.Response) -> AsyncGenerator[ServerSentEvent, None]:
        try:
            for message in EventSource(response).iter_sse():
                yield message
        finally:
            response.close()

    async def pause(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251

    async def close(self) -> None:
        self._http().close()


def finish(work: Awaitable[Value]) -> Value:
    try:
        next(work.__await__())
    except StopIteration as done:
        return cast(Value, done.value)
    raise RuntimeError("the core awaited something other than its wire")


def finish_each(items: AsyncGenerator[Value, None]) -> Generator[Value, None, None]:
    try:
        while True:
            yield finish(anext(items))
    except StopAsyncIteration:
        return
    finally:
        finish(items.aclose())
