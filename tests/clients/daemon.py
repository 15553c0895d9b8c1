"""A real daemon on loopback, with its home and working folder in one place."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

from support import BINARY, clean_env, eventually, fetch, free_port, need, running


@dataclass
class Daemon:
    url: str
    home: Path
    # With it, a command opens the same store.
    env: dict


@contextlib.contextmanager
def serve(home, **settings):
    """`settings` are variables without their prefix. Signing is off, as no client here can sign."""
    settings = {"REQUIRE_AGENT_ATTESTATION": 0} | settings
    env = clean_env(home, TMPDIR=home, **{f"AI_MEMORY_{name}": value for name, value in settings.items()})
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with running([need(BINARY), "serve", "--port", port], home / "log", env=env, cwd=home) as process:
        # A site whose only peer is down is not ready while it is empty.
        def is_healthy():
            assert process.poll() is None, "the daemon has exited"
            return fetch(f"{url}/api/v1/health").status == 200

        eventually("the daemon is healthy", is_healthy)
        yield Daemon(url, home, env)
