"""A client's options, and the variables that stand in for them."""

import os
import ssl
from pathlib import Path
from typing import TypedDict

import httpx

from ._signing import SigningKey

_API = "/api/v1"


class Options(TypedDict, total=False):
    signing_key: SigningKey | None
    auto_sign: bool
    agent_id: str | None
    tenant: str | None
    capability: str | None
    ca_cert: str | os.PathLike[str] | None
    client_cert: str | os.PathLike[str] | None
    client_key: str | os.PathLike[str] | None
    timeout: float
    retries: int


def _variable(name: str) -> str | None:
    return os.environ.get(f"AI_MEMORY_{name}") or None


def _secret(name: str) -> str | None:
    file = _variable(f"{name}_FILE")
    return Path(file).expanduser().read_text(encoding="utf-8-sig").strip() if file else _variable(name)


def credential_in_variables() -> str | None:
    """Asked for each request, since a workload's token file is rotated."""
    return _secret("API_KEY") or _secret("OPERATOR_TOKEN")


class Settings:
    def __init__(self, url: str | None, options: Options) -> None:
        if unknown := options.keys() - Options.__optional_keys__:
            raise TypeError(f"unknown options: {', '.join(sorted(unknown))}")
        url = url or _variable("URL") or "http://127.0.0.1:9077"
        if not url.startswith(("http://", "https://")):
            raise ValueError("url must look like http://127.0.0.1:9077")
        self.base = url.rstrip("/").removesuffix(_API) + _API
        self.signing_key = options.get("signing_key")
        self.auto_sign = options.get("auto_sign", True)
        self.agent_id = options.get("agent_id") or _variable("AGENT_ID")
        self.tenant = options.get("tenant") or _variable("TENANT")
        self.capability = options.get("capability") or _secret("CAPABILITY")
        # Longer than the daemon's own limit, so that its answer arrives first.
        self.timeout = options.get("timeout", 70)
        self.retries = options.get("retries", 4)
        self.tls = _tls(options)


def _tls(options: Options) -> ssl.SSLContext:
    context = httpx.create_ssl_context()
    if authority := options.get("ca_cert") or _variable("CA_CERT"):
        context.load_verify_locations(os.path.expanduser(authority))
    if certificate := options.get("client_cert") or _variable("CLIENT_CERT"):
        key = options.get("client_key") or _variable("CLIENT_KEY") or certificate
        context.load_cert_chain(os.path.expanduser(certificate), os.path.expanduser(key))
    return context
