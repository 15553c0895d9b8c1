"""Ed25519 keys, and the envelope that they sign."""

import base64
import hashlib
import os
import secrets
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, Self

import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from . import _key_files


class SigningKey:
    def __init__(self, seed: bytes) -> None:
        """From 32 secret bytes."""
        self._key = Ed25519PrivateKey.from_private_bytes(seed)

    @classmethod
    def load(cls, name: str, *, folder: str | os.PathLike[str] | None = None, create: bool = False) -> Self:
        """The key that `ai-memory identity generate` keeps under this name. `create` makes a missing one."""
        path = _key_files.private_path(name, folder)
        if create and not path.exists():
            seed = secrets.token_bytes(32)
            _key_files.create(path, seed, cls(seed)._public_bytes())
        return cls(_key_files.read(path))

    def _public_bytes(self) -> bytes:
        return self._key.public_key().public_bytes_raw()

    @property
    def public_key(self) -> str:
        """As `ai-memory agents bind-key` takes it."""
        return base64.urlsafe_b64encode(self._public_bytes()).decode().rstrip("=")

    @property
    def key_id(self) -> str:
        """The daemon's name for this key. A client adds it to each attestation."""
        return hashlib.sha256(self._public_bytes()).hexdigest()[:32]

    def sign(self, message: bytes) -> str:
        """The signature, in base64."""
        return base64.b64encode(self._key.sign(message)).decode()

    def attest(
        self,
        operation: str,
        fields: Mapping[str, Any],
        *,
        tenant: str,
        principal: str,
        signed_at: str | None = None,
        nonce: str | None = None,
    ) -> dict[str, str]:
        """The `attestation` for an input. A client adds it by itself; this is for other ways in, such as MCP."""
        stamp = {
            "signed_at": signed_at or datetime.now(UTC).isoformat(),
            "nonce": nonce or secrets.token_hex(16),
        }
        envelope: dict[str, Any] = {
            "_dst": "ai-memory/request/v1",
            "operation": operation,
            "tenant": tenant,
            "agent_id": principal,
            "input": {
                name: value for name, value in fields.items() if name not in ("attestation", "capability")
            },
            "parent": None,
        }
        return {"signature": self.sign(rfc8785.dumps(envelope | stamp))} | stamp
