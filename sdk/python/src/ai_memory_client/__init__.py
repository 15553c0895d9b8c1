"""A signing, typed client for ai-memory."""

from . import ops, types
from ._call import Call, PagedCall
from ._client import AsyncClient, Client
from ._core import StreamMark
from ._errors import (
    AiMemoryError,
    ApiError,
    InvalidWebhook,
    PendingApproval,
    ProfileNotLoaded,
    QuorumMissed,
    Unreachable,
)
from ._signing import SigningKey
from ._users import Added, AddedMemory, Deleted, Remembered, UserMemories
from ._webhooks import WebhookEvent, verify_webhook

__all__ = [
    "Added",
    "AddedMemory",
    "AiMemoryError",
    "ApiError",
    "AsyncClient",
    "Call",
    "Client",
    "Deleted",
    "InvalidWebhook",
    "PagedCall",
    "PendingApproval",
    "ProfileNotLoaded",
    "QuorumMissed",
    "Remembered",
    "SigningKey",
    "StreamMark",
    "Unreachable",
    "UserMemories",
    "WebhookEvent",
    "ops",
    "types",
    "verify_webhook",
]
