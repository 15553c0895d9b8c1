"""Real daemons that speak TLS and require every write to be signed."""

import contextlib
import secrets
import socket
import ssl
from dataclasses import dataclass

from support import BINARY, clean_env, eventually, fetch, free_port, need, run, running

PEER = """
[federation]
cert = "{tls.cert}"
key = "{tls.key}"
port = {port}
writes = 2

[[federation.peers]]
name = "absent"
url = "https://127.0.0.1:{absent}"
pins = ["sha256:{pin}"]
share = [{{ tenant = "default" }}]
"""


class Certificates:
    """A private CA, and a certificate from it for a server or a client on loopback."""

    def __init__(self, folder):
        self.authority, self.cert, self.key = (
            str(folder / name) for name in ("ca.pem", "cert.pem", "key.pem")
        )
        new = [
            need("openssl"),
            "req",
            "-x509",
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:P-256",
            "-nodes",
        ]
        for options in (
            "-subj /CN=authority -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign",
            """-subj /CN=loopback -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key
            -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1""",
        ):
            run(*new, *options.split(), cwd=folder)

    def context(self):
        context = ssl.create_default_context(cafile=self.authority)
        context.load_cert_chain(self.cert, self.key)
        return context


@dataclass
class Site:
    url: str
    operator: str
    tls: Certificates

    def ask(self, path, body=None, credential=None):
        """With no SDK, and by default as the operator."""
        headers = {"x-api-key": credential or self.operator}
        return fetch(f"{self.url}/api/v1{path}", body, headers, tls=self.tls.context())

    def issue_key(self, principal, role="writer"):
        return self.ask("/keys", {"principal": principal, "role": role}).json()["key"]

    def variables(self, home, credential):
        """All that a newcomer is given."""
        return clean_env(
            home,
            AI_MEMORY_URL=self.url,
            AI_MEMORY_CA_CERT=self.tls.authority,
            AI_MEMORY_API_KEY=credential,
        )


@contextlib.contextmanager
def serve(home, tls, port=None, **settings):
    """`settings` are variables without their prefix. `None` leaves one unset."""
    port = port or free_port()
    site = Site(f"https://127.0.0.1:{port}", secrets.token_hex(), tls)
    settings = {
        "REQUIRE_AGENT_ATTESTATION": 1,
        "OPERATOR_TOKEN": site.operator,
        "TLS_CERT": tls.cert,
        "TLS_KEY": tls.key,
        "ALLOW_LOOPBACK_WEBHOOKS": 1,
    } | settings
    env = clean_env(
        home, **{f"AI_MEMORY_{name}": value for name, value in settings.items() if value is not None}
    )
    with running([need(BINARY), "serve", "--port", port], home / "log", env=env):
        # A site whose only peer is down is not ready while it is empty.
        url = f"{site.url}/api/v1/health"
        eventually("the daemon is healthy", lambda: fetch(url, tls=tls.context()).status == 200)
        yield site


@contextlib.contextmanager
def unanswered_port():
    """Held, so that nothing else can listen there."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@contextlib.contextmanager
def serve_without_its_peer(home, tls, **settings):
    """A site whose every write misses its quorum of two."""
    with unanswered_port() as absent:
        config = home / "config.toml"
        config.write_text(PEER.format(tls=tls, port=free_port(), absent=absent, pin=secrets.token_hex(32)))
        with serve(home, tls, CONFIG=config, **settings) as site:
            yield site
