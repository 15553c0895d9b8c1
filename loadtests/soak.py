"""Signed, mixed traffic over HTTPS from k6, for half an hour. It fails on any wrong answer, on memory
that grows, on a wrong count of memories, or on a journal that does not verify.

Needs Linux, k6, openssl and LoCoMo. It starts its own daemon on loopback, and stops by itself.
"""

import argparse
import base64
import json
import os
import secrets
import ssl
import statistics
import subprocess
import tempfile
import time
from collections import deque
from datetime import UTC, datetime
from http.client import HTTPSConnection
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from daemons import TOKEN, Daemon, must, run_cli, serve
from locomo import NAMESPACE, Corpus

# As many go as come, so that the store's size is no cause of growth.
MIX = {"recall": 10, "search": 2, "get": 2, "list": 1, "store": 2, "update": 1, "delete": 2}
MOST_GROWTH = 0.05
ROWS_PER_CALL = 1000
PRINCIPAL = "soak"


class Agent:
    def __init__(self, daemon: Daemon, certificate: Path, corpus: Corpus) -> None:
        self.daemon, self.certificate, self.corpus = daemon, certificate, corpus
        self.key = must(self.connect(), TOKEN, "/keys", {"principal": PRINCIPAL})["key"]
        self.tenant = self.ask("/whoami")["tenant"]
        self.signer = Ed25519PrivateKey.generate()
        self.ids: deque[str] = deque()

    def connect(self) -> HTTPSConnection:
        trust = ssl.create_default_context(cafile=self.certificate)
        return HTTPSConnection(self.daemon.address, context=trust, timeout=70)

    def ask(self, path: str, body: object = None) -> Any:
        return must(self.connect(), self.key, path, body)

    def signed(self, operation: str, body: dict[str, Any], **in_path: str) -> dict[str, Any]:
        stamp = {"signed_at": datetime.now(UTC).isoformat(timespec="seconds"), "nonce": secrets.token_hex(16)}
        about = {"_dst": "ai-memory/request/v1", "tenant": self.tenant, "agent_id": PRINCIPAL, "parent": None}
        envelope = about | stamp | {"operation": operation, "input": body | in_path}
        # For ASCII keys and no floats, this is RFC 8785.
        canonical = json.dumps(envelope, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        signature = base64.b64encode(self.signer.sign(canonical.encode())).decode()
        return body | {"attestation": stamp | {"signature": signature}}

    def load(self, memories: int) -> None:
        for done in range(0, memories, ROWS_PER_CALL):
            rows = [
                self.signed("store", self.corpus.memory()) for _ in range(min(ROWS_PER_CALL, memories - done))
            ]
            self.ids.extend(self.ask("/memories/bulk", rows)["ids"])

    def request(self, kind: str) -> dict[str, Any]:
        """Deletes take ids from one end, and the rest keep to the other half."""
        corpus, dice = self.corpus, self.corpus.dice
        id = self.ids.popleft() if kind == "delete" else self.ids[-1 - dice.randrange(len(self.ids) // 2)]
        method, path, body, expects = "GET", f"/memories/{id}", None, id
        if kind == "recall":
            method, path, body, expects = "POST", "/recall", corpus.recall(dice.getrandbits(32)), "recall_id"
        elif kind == "search":
            path, expects = f"/search?namespace={NAMESPACE}&q={dice.choice(corpus.turns).speaker}", "score"
        elif kind == "list":
            path, expects = f"/memories?namespace={NAMESPACE}", "title"
        elif kind == "store":
            memory = corpus.memory() | {"force": False}
            method, path, body, expects = "POST", "/memories", self.signed(kind, memory), "agent_attested"
        elif kind == "update":
            edit = {"content": corpus.memory()["content"]}
            method, body, expects = "PUT", self.signed(kind, edit, id=id), "agent_attested"
        elif kind == "delete":
            method, body, expects = "DELETE", self.signed(kind, {}, id=id), "deleted"
        return {
            "kind": kind,
            "method": method,
            "path": path,
            "body": body and json.dumps(body),
            "expects": expects,
        }


def run_a_minute(agent: Agent, rate: int, home: Path) -> tuple[float, dict[str, Any]]:
    """Gives the median of the daemon's resident memory, and k6's metrics. A signature lasts five minutes."""
    kinds = [kind for kind, share in MIX.items() for _ in range(share * 60 * rate // sum(MIX.values()))]
    agent.corpus.dice.shuffle(kinds)
    requests, summary = home / "requests.json", home / "summary.json"
    requests.write_text(json.dumps([agent.request(kind) for kind in kinds]))
    variables = {
        "PATH": os.environ["PATH"],
        "SSL_CERT_FILE": str(agent.certificate),
        "URL": f"https://{agent.daemon.address}/api/v1",
        "API_KEY": agent.key,
        "REQUESTS": str(requests),
        "RATE": str(rate),
        "KINDS": ",".join(MIX),
    }
    command = ["k6", "run", "--quiet", "--no-usage-report", "--address=", f"--summary-export={summary}"]
    script, resident = str(Path(__file__).with_name("replay.js")), []
    with subprocess.Popen([*command, script], cwd=home, env=variables, stdout=subprocess.DEVNULL) as k6:
        while k6.poll() is None:
            resident.append(agent.daemon.mebibytes("VmRSS"))
            time.sleep(1)
    if k6.returncode:
        raise SystemExit(f"k6 failed\n{agent.daemon.log.read_text()[-2000:]}")
    return statistics.median(resident), json.loads(summary.read_text())["metrics"]


def soak(agent: Agent, minutes: int, rate: int, home: Path) -> float | None:
    """Gives the growth from the second sixth of the time to the last, if each has a minute."""
    resident, rounds = [], []
    for minute in range(1, minutes + 1):
        mebibytes, metrics = run_a_minute(agent, rate, home)
        resident.append(mebibytes)
        rounds.append(metrics)
        print(
            f"minute {minute}: {mebibytes:.0f} MiB, p99 {metrics['http_req_duration']['p(99)']:.0f} ms",
            flush=True,
        )
    for kind in MIX:
        timings = [metrics[f"http_req_duration{{name:{kind}}}"] for metrics in rounds]
        p50, p95, p99 = (statistics.median(one[cut] for one in timings) for cut in ("med", "p(95)", "p(99)"))
        count = sum(one["count"] for one in timings)
        print(f"{kind:7} n={count:<7} p50 {p50:6.1f} ms   p95 {p95:6.1f} ms   p99 {p99:6.1f} ms")
    if not (sixth := minutes // 6):
        return None
    return statistics.mean(resident[-sixth:]) / statistics.mean(resident[sixth : 2 * sixth]) - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path)
    parser.add_argument("--binary", default="target/release/ai-memory")
    parser.add_argument("--memories", type=int, default=100_000)
    parser.add_argument("--minutes", type=int, default=30, help="under 6, growth is not judged")
    parser.add_argument("--rate", type=int, default=100, help="requests a second")
    parser.add_argument("--postgres", metavar="URL", default="", help="an empty database")
    options = parser.parse_args()
    if options.memories < 60 * options.rate * (options.minutes + 2) * MIX["delete"] / sum(MIX.values()):
        parser.error("so long a run would delete more than --memories")
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        certificate, key = home / "cert.pem", home / "key.pem"
        make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=soak"
        extension = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", str(key), "-out", str(certificate)]
        subprocess.run([*make.split(), *extension], check=True, capture_output=True)
        settings = {"STORE_URL": options.postgres, "REQUIRE_AGENT_ATTESTATION": "1"}
        with serve(options.binary, home, TLS_CERT=str(certificate), TLS_KEY=str(key), **settings) as daemon:

            def command(*arguments: str) -> Any:
                return run_cli(options.binary, home, *arguments, **settings)

            agent = Agent(daemon, certificate, Corpus(options.locomo))
            public = base64.b64encode(agent.signer.public_key().public_bytes_raw()).decode()
            command("agents", "bind-key", "--agent-id", PRINCIPAL, "--pubkey", public)
            agent.load(options.memories)
            growth = soak(agent, options.minutes, options.rate, home)
            total = must(agent.connect(), TOKEN, "/stats")["total"]
            print("too short to judge growth" if growth is None else f"memory grew by {growth:.1%}")
            print(f"memory peaked at {daemon.mebibytes('VmHWM')} MiB")
            print(json.dumps(command("verify-audit-trail")))
    if (growth or 0) > MOST_GROWTH or total != options.memories:
        raise SystemExit(f"failed, with {total} memories")


if __name__ == "__main__":
    main()
