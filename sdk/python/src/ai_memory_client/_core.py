"""What both clients do."""

import inspect
import itertools
import json
import uuid
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal, TypedDict, cast

import httpx

from . import _answers, ops, types
from ._call import Call, Output, PagedCall, to_request
from ._errors import AiMemoryError, ApiError, ProfileNotLoaded, Unreachable
from ._settings import Settings, credential_in_variables
from ._signer import Signer
from ._wires import BROKEN, AsyncWire, BlockingWire, is_event_stream

Credential = str | Callable[[], str | Awaitable[str] | None] | None
# The daemon sends something every 10 seconds, so a stream that is silent for this long is dead.
_STREAM_SILENCE = 35


class StreamMark(TypedDict):
    """`ready`: the stream has caught up. `reset`: events may be lost, so read again what you depend on."""

    event: Literal["ready", "reset"]
    id: str


class Core:
    def __init__(self, settings: Settings, credential: Credential, wire: AsyncWire | BlockingWire) -> None:
        self.settings, self.wire = settings, wire
        self._credential = credential_in_variables if credential is None else credential
        self._signer = Signer(settings.signing_key, settings.auto_sign)

    async def call(self, call: Call[Output], idempotency_key: str | None = None) -> Output:
        return await self._call(call, idempotency_key, signs=call.writes)

    async def bind_key(self) -> types.BindKeyOutput:
        return await self._signer.bind(partial(self._call_as, await self._secret(), self.settings.tenant))

    async def require_profile(self, profile: str) -> None:
        async def listed(question: Call[types.CapabilitiesOutput]) -> set[str]:
            overview = cast(types.Overview, await self.call(question))
            return {family["name"] for family in overview["families"]["families"] if family["loaded"]}

        if missing := await listed(ops.capabilities(profile=profile)) - await listed(ops.capabilities()):
            raise ProfileNotLoaded(profile, sorted(missing))

    async def pages(self, first: PagedCall[Output]) -> AsyncGenerator[Output, None]:
        call: PagedCall[Output] | None = first
        while call:
            page = await self.call(call)
            call = call._following(cast(Mapping[str, Any], page))
            yield page

    async def events(self, fields: types.EventsInput) -> AsyncGenerator[types.Event | StreamMark, None]:
        retries: float = self.settings.retries
        while True:
            stream: Call[None] = Call("events", "GET", "/events", fields)
            response = await self._send(stream, {}, timeout=_STREAM_SILENCE, retries=retries)
            if not is_event_stream(response):
                raise _answers.refusal(response)
            # The address has proved right, so from now on an outage is waited out.
            retries = float("inf")
            with suppress(*BROKEN):
                async with aclosing(self.wire.messages(response)) as messages:
                    async for message in messages:
                        if message.data:
                            fields = {**fields, "after": message.id}
                            yield json.loads(message.data) | {"event": message.event, "id": message.id}
            await self.wire.pause(_answers.pause_after(0))

    async def _call(
        self,
        call: Call[Output],
        idempotency_key: str | None = None,
        *,
        signs: bool = False,
        headers: Mapping[str, str | None] | None = None,
    ) -> Output:
        if call.writes and idempotency_key is None:
            idempotency_key = str(uuid.uuid4())
        send = partial(
            self._send,
            call,
            {"idempotency-key": idempotency_key, **(headers or {})},
            signs=signs,
            timeout=self.settings.timeout,
            retries=self.settings.retries,
        )
        try:
            response = await send()
        except ApiError as error:
            if not (signs and error.code == "ATTESTATION_FAILED" and self._signer.is_automatic):
                raise
            # The daemon wants a signature here too, or no longer accepts the key.
            response = await send(binds_first=True)
        return cast(Output, _answers.result(response, call.writes))

    async def _call_as(
        self, secret: str | None, tenant: str | None, call: Call[Output], *, as_agent: bool = True
    ) -> Output:
        """Makes an unsigned call with this very credential, which a function might not give twice."""
        headers = {"authorization": _bearer(secret)} | ({} if as_agent else {"x-agent-id": None})
        return await self._call(_in_tenant(call, tenant), headers=headers)

    async def _send(
        self,
        call: Call[Any],
        headers: Mapping[str, str | None],
        *,
        signs: bool = False,
        binds_first: bool = False,
        timeout: float,
        retries: float,
    ) -> httpx.Response:
        call = _in_tenant(call, self.settings.tenant)
        idempotency_key = headers.get("idempotency-key")
        failures = itertools.count()
        while True:
            secret = None if "authorization" in headers else await self._secret()
            attempt = call
            if signs:
                # Signed anew, so that no attempt is stale.
                tenant = call.fields.get("tenant")
                ask = partial(self._call_as, secret, tenant)
                try:
                    attempt = await self._signer.sign(call, (secret, tenant), ask, binds_first)
                except (ApiError, Unreachable) as failure:
                    # The caller will repeat its own write, and must not be given the binding's key for that.
                    failure.idempotency_key = idempotency_key
                    raise
            request = to_request(attempt, self.settings.base, {**self._headers(secret), **headers}, timeout)
            error: AiMemoryError
            try:
                response = await self.wire.send(request)
            except BROKEN as cause:
                where = request.url.netloc.decode()
                error, wish = Unreachable(f"no answer from {where}: {cause!r}", idempotency_key), ""
                error.__cause__ = cause
            else:
                if response.is_success:
                    return response
                error, wish = _answers.refusal(response), response.headers.get("retry-after", "")
                if not _answers.is_passing(error):
                    raise error
            if (failed := next(failures)) >= retries:
                raise error
            await self.wire.pause(_answers.pause_after(failed, wish))

    async def _secret(self) -> str | None:
        secret = self._credential() if callable(self._credential) else self._credential
        if inspect.isawaitable(secret):
            if isinstance(self.wire, BlockingWire):
                if inspect.iscoroutine(secret):
                    secret.close()
                raise TypeError("a Client cannot await; give an async credential to an AsyncClient")
            secret = await secret
        return secret

    def _headers(self, secret: str | None) -> dict[str, str | None]:
        return {
            "authorization": _bearer(secret),
            "x-agent-id": self.settings.agent_id,
            "x-ai-memory-capability": self.settings.capability,
            "user-agent": "ai-memory-client (Python)",
        }


def _bearer(secret: str | None) -> str | None:
    return f"Bearer {secret}" if secret else None


def _in_tenant(call: Call[Output], tenant: str | None) -> Call[Output]:
    return replace(call, fields={"tenant": tenant, **call.fields}) if tenant else call
