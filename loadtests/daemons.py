"""Starts daemons on loopback for the load tests, and calls them. Needs Linux."""

import json
import os
import random
import re
import secrets
import subprocess
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

TOKEN = secrets.token_hex()
WORDS = [f"word{number}" for number in range(5000)]


def note() -> dict[str, str]:
    return {"title": str(uuid.uuid4()), "content": " ".join(random.choices(WORDS, k=40))}


def first_match(pattern: str, text: str) -> str:
    found = re.search(pattern, text)
    return found[1] if found else ""


def headers(key: str) -> dict[str, str]:
    """Without a key, it is the name that says who owns a memory."""
    return {"content-type": "application/json"} | ({"x-api-key": key} if key else {"x-agent-id": "bench"})


def call(connection: HTTPConnection, key: str, path: str, body: object = None) -> tuple[int, Any]:
    connection.request(
        "POST" if body else "GET", f"/api/v1{path}", json.dumps(body) if body else None, headers(key)
    )
    answer = connection.getresponse()
    return answer.status, json.load(answer)


def must(connection: HTTPConnection, key: str, path: str, body: object = None) -> Any:
    status, answer = call(connection, key, path, body)
    if status >= 300 or answer.get("errors"):
        raise SystemExit(answer)
    return answer


@dataclass
class Daemon:
    process: subprocess.Popen[bytes]
    address: str
    log: Path

    def connect(self) -> HTTPConnection:
        return HTTPConnection(self.address, timeout=70)

    def mebibytes(self, measure: str) -> int:
        """`VmHWM` is the peak, and `VmRSS` the present."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(first_match(rf"{measure}:\s+(\d+)", status)) >> 10


def environment(home: Path, **settings: str) -> dict[str, str]:
    """A setting that is empty is left unset."""
    usual = {"TIER": "keyword", "OPERATOR_TOKEN": TOKEN, "REQUIRE_AGENT_ATTESTATION": "0"}
    variables = {f"AI_MEMORY_{name}": value for name, value in (usual | settings).items() if value}
    return {"HOME": str(home), "PATH": os.environ["PATH"], **variables}


def run_cli(binary: str, home: Path, *arguments: str, **settings: str) -> Any:
    variables = environment(home, **settings)
    return json.loads(subprocess.check_output([binary, "--json", *arguments], env=variables))


@contextmanager
def serve(binary: str, home: Path, **settings: str) -> Iterator[Daemon]:
    log, command = home / "log", [binary, "serve", "--port", "0"]
    variables = environment(home, **settings)
    with log.open("w") as output, subprocess.Popen(command, env=variables, stderr=output) as process:
        try:
            while not (address := first_match(r"listening on https?://(\S+)", log.read_text())):
                if process.poll() is not None:
                    raise SystemExit(log.read_text())
                time.sleep(0.02)
            yield Daemon(process, address, log)
        finally:
            process.kill()
