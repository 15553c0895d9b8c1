"""Who signs a client's writes, and with which key.

Nothing here takes a lock, so threads, tasks and forks need no care. Those that race bind the same key, which
the daemon treats as one binding.
"""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, Protocol

from . import ops, types
from ._call import Call, Output
from ._errors import ApiError, QuorumMissed
from ._signing import SigningKey

# These write a memory's text, so a key is bound before them. Other writes bind one only if the daemon asks,
# and a script that just administers leaves no key behind.
_WORTH_A_KEY = {"store", "bulk_store", "update", "user_messages", "document_store"}
_CANNOT_BIND = {"fleet_key", "user_token"}
_MOST_IDENTITIES = 1024

# One for all of a process's clients, since a principal's keys are limited and some make a client per request.
_process_key = SigningKey(secrets.token_bytes(32))

# A credential, and the tenant that a call names.
Caller = tuple[str | None, str | None]


class Ask(Protocol):
    """Makes an unsigned call as the caller whose write is being signed."""

    async def __call__(self, call: Call[Output], *, as_agent: bool = True) -> Output: ...


class Signer:
    def __init__(self, key: SigningKey | None, auto_sign: bool) -> None:
        """With no key and `auto_sign`, it uses the process's key, and binds it."""
        self.is_automatic = key is None and auto_sign
        self._given = key
        self._identities: dict[Caller, types.WhoamiOutput] = {}
        # By tenant and principal, so that a token's successor needs no new binding. None: it may not bind.
        self._bound: dict[tuple[str, str], SigningKey | None] = {}

    async def bind(self, ask: Ask) -> types.BindKeyOutput:
        key = _process_key if self.is_automatic else self._given
        if key is None:
            raise ValueError("the client has no signing_key")
        return await _bind(key, await ask(ops.whoami()), ask)

    async def sign(self, call: Call[Output], caller: Caller, ask: Ask, binds_first: bool) -> Call[Output]:
        wants_key = self.is_automatic and (binds_first or call.operation in _WORTH_A_KEY)
        if not (self._given or wants_key or self._bound):
            return call
        me = None if binds_first else self._identities.get(caller)
        if me is None:
            if len(self._identities) >= _MOST_IDENTITIES:
                self._identities.clear()
            me = self._identities[caller] = await ask(ops.whoami())
        if self._given:
            return _signed(call, self._given, me)
        if me["credential"] in _CANNOT_BIND:
            return call
        principal = me["tenant"], me["principal"]
        if wants_key and (binds_first or principal not in self._bound):
            self._bound[principal] = await _bind_process_key(me, ask)
        key = self._bound.get(principal)
        return _signed(call, key, me) if key else call


async def _bind(key: SigningKey, me: types.WhoamiOutput, ask: Ask) -> types.BindKeyOutput:
    # A keyless daemon takes a name on trust, so only its operator, the caller with no name, binds keys.
    as_agent = me["credential"] != "keyless"
    if not me["is_registered"]:
        with suppress(QuorumMissed):
            await ask(ops.agent_register(agent_id=me["principal"], agent_type="ai:agent"), as_agent=as_agent)
    proof = key.sign(f"ai-memory/bind/v1\n{me['tenant']}\n{me['principal']}".encode())
    binding = ops.bind_key(agent_id=me["principal"], pubkey=key.public_key, proof=proof)
    return await ask(binding, as_agent=as_agent)


async def _bind_process_key(me: types.WhoamiOutput, ask: Ask, may_replace: bool = True) -> SigningKey | None:
    global _process_key
    key = _process_key
    try:
        # The site that will check the signature has the key, however few others do.
        with suppress(QuorumMissed):
            await _bind(key, me, ask)
    except ApiError as error:
        if error.code == "FORBIDDEN":
            return None
        if error.code != "CONFLICT" or not may_replace:
            raise
        # The key was revoked but the credential was not, so do what a restart would.
        if _process_key is key:
            _process_key = SigningKey(secrets.token_bytes(32))
        return await _bind_process_key(me, ask, may_replace=False)
    return key


def _signed(call: Call[Output], key: SigningKey, me: types.WhoamiOutput) -> Call[Output]:
    def attested(operation: str, fields: Mapping[str, Any]) -> dict[str, Any]:
        attestation = key.attest(operation, fields, tenant=me["tenant"], principal=me["principal"])
        return {**fields, "attestation": attestation | {"key_id": key.key_id}}

    if call.rows is None:
        return replace(call, fields=attested(call.operation, call.fields))
    rows = [attested("store", row) for row in call.fields[call.rows]]
    return replace(call, fields={**call.fields, call.rows: rows})
