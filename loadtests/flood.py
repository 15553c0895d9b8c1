"""One tenant floods a daemon at ten times its capacity while another goes on working.

Needs Linux and `wrk`. It starts its own daemon on loopback, and stops by itself.
"""

import argparse
import json
import os
import re
import resource
import secrets
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

FLOOD = """
wrk.headers["content-type"] = "application/json"
local count = 0
function request()
  count = count + 1
  if count % 2 == 0 then return wrk.format("GET", "/api/v1/recall?context=noise") end
  local body = '{"title": "' .. count .. '", "content": "' .. string.rep("noise ", 200) .. '"}'
  return wrk.format("POST", "/api/v1/memories", nil, body)
end
"""


def call(connection: HTTPConnection, key: str, path: str, body: dict[str, Any] | None) -> tuple[int, Any]:
    headers = {"x-api-key": key, "content-type": "application/json"}
    connection.request(
        "POST" if body else "GET", f"/api/v1{path}", json.dumps(body) if body else None, headers
    )
    answer = connection.getresponse()
    return answer.status, json.load(answer)


def first_match(pattern: str, text: str) -> str:
    found = re.search(pattern, text)
    return found[1] if found else ""


def measure(address: str, token: str, flooders: int, seconds: int, script: Path) -> None:
    connection, keys = HTTPConnection(address, timeout=70), {}
    for tenant in ("noisy", "quiet"):
        call(connection, token, "/tenants", {"name": tenant})
        keys[tenant] = call(connection, token, "/keys", {"tenant": tenant, "principal": "bot"})[1]["key"]
    script.write_text(f'wrk.headers["x-api-key"] = "{keys["noisy"]}"{FLOOD}')
    command = ["wrk", "-t1", f"-c{flooders}", f"-d{seconds}s", "--timeout", "70s", "-s", str(script)]
    statuses: Counter[int] = Counter()
    waits: list[float] = []
    with subprocess.Popen([*command, f"http://{address}"], stdout=subprocess.PIPE, text=True) as flood:
        while flood.poll() is None:
            note = {"title": str(len(waits)), "content": "calm"}
            for path, body in (("/memories", note), ("/recall?context=calm", None), ("/health", None)):
                started = time.perf_counter()
                statuses[call(connection, keys["quiet"], path, body)[0]] += 1
                waits.append(time.perf_counter() - started)
            time.sleep(0.1)
        report = flood.communicate()[0]
    sent, refused = first_match(r"(\d+) requests", report), first_match(r"responses: (\d+)", report)
    print(f"flood: {sent} requests, {refused} refused, {first_match(r'errors: (.*)', report) or 'no errors'}")
    print(f"bystander: {dict(statuses)}, median {statistics.median(waits):.2f} s, worst {max(waits):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="target/release/ai-memory")
    parser.add_argument("--capacity", type=int, default=1024)
    parser.add_argument("--seconds", type=int, default=30)
    arguments = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory() as home:
        token, log = secrets.token_hex(), Path(home, "log")
        environment = {
            "HOME": home,
            "PATH": os.environ["PATH"],
            "AI_MEMORY_TIER": "keyword",
            "AI_MEMORY_OPERATOR_TOKEN": token,
            "AI_MEMORY_REQUIRE_AGENT_ATTESTATION": "0",
            "AI_MEMORY_MAX_INFLIGHT_REQUESTS": str(arguments.capacity),
        }
        command = [arguments.binary, "serve", "--port", "0"]
        with log.open("w") as output, subprocess.Popen(command, env=environment, stderr=output) as daemon:
            try:
                while not (address := first_match(r"listening on http://(\S+)", log.read_text())):
                    if daemon.poll() is not None:
                        raise SystemExit(log.read_text())
                    time.sleep(0.1)
                measure(address, token, 10 * arguments.capacity, arguments.seconds, Path(home, "flood.lua"))
                peak = first_match(r"VmHWM:\s+(\d+)", Path(f"/proc/{daemon.pid}/status").read_text())
                print(f"peak memory: {int(peak) >> 10} MiB")
            finally:
                daemon.terminate()


if __name__ == "__main__":
    main()
