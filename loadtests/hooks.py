"""How long `ai-memory hook` takes as a whole process, on a local store and against a daemon.

Without --models it runs in the keyword tier. It fills stores of its own, talks only to loopback, and stops by itself.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
import uuid
from collections import defaultdict
from pathlib import Path

from daemons import TOKEN, environment, must, serve

TOOLS_PER_SESSION = 10
# A session also has a start, a prompt, a stop, an end and a report of where its work stands.
OBSERVATIONS_PER_SESSION = TOOLS_PER_SESSION + 5
PARTS = [
    "queue",
    "cache",
    "router",
    "mailer",
    "ledger",
    "importer",
    "scheduler",
    "gateway",
    "indexer",
    "cart",
]
TRAITS = ["retries", "logs", "times out", "restarts", "scales", "reports", "syncs", "backs up", "alerts"]
TIMES = ["hourly", "nightly", "on deploy", "under load", "at start", "on Fridays", "on failure"]


def fact(number: int) -> str:
    dice = random.Random(number)
    return f"The {dice.choice(PARTS)} of shop s{number} {dice.choice(TRAITS)} {dice.choice(TIMES)}."


class Laptop:
    def __init__(self, binary: str, home: Path, variables: dict[str, str]) -> None:
        self.binary, self.folder = binary, home / "shop"
        self.variables = {**variables, "HOME": str(home)}
        self.milliseconds: dict[str, list[float]] = defaultdict(list)
        subprocess.run(["git", "init", "--quiet", self.folder], check=True)

    def run(self, *arguments: str, stdin: str = "") -> str:
        done = subprocess.run(
            [self.binary, *arguments],
            input=stdin,
            cwd=self.folder,
            env=self.variables,
            capture_output=True,
            text=True,
            check=True,
            timeout=1800,
        )
        return done.stdout

    def hook(self, session: str, event: str, **more: object) -> str:
        payload = json.dumps(
            {"hook_event_name": event, "session_id": session, "cwd": str(self.folder), **more}
        )
        started = time.perf_counter()
        printed = self.run("hook", "claude-code", stdin=payload)
        self.milliseconds[event].append(1000 * (time.perf_counter() - started))
        return printed

    def session(self, subject: int, pause: float) -> tuple[bool, bool]:
        """Says whether it started with a handoff, and whether its prompt was reminded of the fact `subject`.

        No pause leaves each event to race the last one's delivery.
        """
        session = str(uuid.uuid4())
        told = self.hook(session, "SessionStart")
        time.sleep(pause)
        prompt = (
            f"{fact(subject)} Find out why that is slow, and fix it without changing the public interface."
        )
        reminder = self.hook(session, "UserPromptSubmit", prompt=prompt)
        for number in range(TOOLS_PER_SESSION):
            time.sleep(pause / TOOLS_PER_SESSION)
            call = {"tool_name": "Bash", "tool_input": {"command": f"cargo test part{number}"}}
            self.hook(session, "PostToolUse", **call, tool_response={"stdout": "test queue ... ok\n" * 500})
        self.hook(session, "Stop")
        self.hook(session, "SessionEnd")
        time.sleep(pause)
        return "Handoff from" in told, fact(subject) in reminder


def measure(name: str, laptop: Laptop, options: argparse.Namespace) -> None:
    rows = ({"content": fact(number)} for number in range(options.memories))
    laptop.run("bulk", "-", stdin="\n".join(map(json.dumps, rows)))
    while json.loads(laptop.run("reembed", "--dry-run", "--json"))["remaining"] if options.models else 0:
        time.sleep(2)
    subjects = random.Random(1).sample(range(options.memories // 2), options.sessions)
    outcomes = [laptop.session(subject, options.pause) for subject in subjects]
    handoffs, reminders = (sum(column) for column in zip(*outcomes, strict=True))
    print(f"{name:8} {reminders} of {options.sessions} prompts were reminded of their fact")
    laptop.run("spool", "--flush")
    stored = json.loads(laptop.run("status", "--json"))["observations"]
    if (handoffs, stored) != (options.sessions - 1, options.sessions * OBSERVATIONS_PER_SESSION):
        raise SystemExit(f"{name}: {handoffs} handoffs and {stored} observations")
    for event, times in laptop.milliseconds.items():
        cuts = statistics.quantiles(times, n=100)
        print(f"{name:8} {event:18} n={len(times):<5} p50 {cuts[49]:6.1f} ms   p95 {cuts[94]:6.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="target/release/ai-memory")
    parser.add_argument("--memories", type=int, default=100_000, help="in the project beforehand")
    parser.add_argument("--sessions", type=int, default=100)
    parser.add_argument(
        "--pause", type=float, default=0.5, help="seconds within a turn, and between sessions"
    )
    parser.add_argument("--models", type=Path, help="the folder of models, to run in the default tier")
    parser.add_argument("--local-only", action="store_true")
    options = parser.parse_args()
    binary = str(Path(options.binary).resolve())
    settings = {"TIER": "semantic", "MODELS_DIR": str(options.models.resolve())} if options.models else {}
    with tempfile.TemporaryDirectory() as folder:
        alone, server, member = (Path(folder) / name for name in ("alone", "server", "member"))
        measure("local", Laptop(binary, alone, environment(alone, **settings)), options)
        if options.local_only:
            return
        server.mkdir()
        with serve(binary, server, **settings) as daemon:
            must(daemon.connect(), TOKEN, "/projects", {"name": "shop", "members": ["ana"]})
            key = must(daemon.connect(), TOKEN, "/keys", {"principal": "ana"})["key"]
            laptop = Laptop(binary, member, {"PATH": os.environ["PATH"]})
            laptop.run("login", "--url", f"http://{daemon.address}", stdin=key)
            measure("daemon", laptop, options)


if __name__ == "__main__":
    main()
