"""What a quorum costs a write, what a paused or dead peer costs, and how fast a new site catches up.

It starts its own sites on loopback, and stops by itself.
"""

import argparse
import signal
import socket
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

from daemons import TOKEN, Daemon, call, note, run_cli, serve

CATCH_UP_LIMIT_SECS = 900


def join(binary: str, homes: list[Path]) -> None:
    made = []
    for home in homes:
        with socket.create_server(("127.0.0.1", 0)) as free:
            url = f"https://127.0.0.1:{free.getsockname()[1]}"
        made.append(run_cli(binary, home, "federation", "init", "--name", home.name, "--peer-url", url))
    for home, own in zip(homes, made, strict=True):
        peers = "".join(other["peer_config"] for other in made if other is not own)
        (home / ".config/ai-memory/config.toml").write_text(own["own_config"] + peers)


def time_writes(label: str, daemon: Daemon, count: int) -> None:
    connection, waits = daemon.connect(), []
    statuses: Counter[int] = Counter()
    for _ in range(count):
        started = time.perf_counter()
        statuses[call(connection, TOKEN, "/memories", note())[0]] += 1
        waits.append(1000 * (time.perf_counter() - started))
    median, slowest = statistics.median(waits), statistics.quantiles(waits, n=100)[98]
    print(f"{label}: median {median:.1f} ms, p99 {slowest:.1f} ms, {dict(statuses)}")


def load(label: str, daemon: Daemon, count: int) -> None:
    connection, batches = daemon.connect(), [[note() for _ in range(1000)] for _ in range(count // 1000)]
    started = time.perf_counter()
    statuses = Counter(call(connection, TOKEN, "/memories/bulk", batch)[0] for batch in batches)
    rate = count / (time.perf_counter() - started)
    print(f"{label}: {rate:.0f} a second, {dict(statuses)}, peak {daemon.mebibytes('VmHWM')} MiB")


def time_catch_up(daemon: Daemon) -> None:
    connection, started = daemon.connect(), time.perf_counter()
    while (answer := call(connection, TOKEN, "/stats"))[0] == 503:
        if time.perf_counter() - started > CATCH_UP_LIMIT_SECS:
            raise SystemExit(daemon.log.read_text())
    lasted, peak = time.perf_counter() - started, daemon.mebibytes("VmHWM")
    print(f"an empty site served {answer[1]['total']} memories after {lasted:.1f} s, peak {peak} MiB")
    print(*[line for line in daemon.log.read_text().splitlines() if "catching up" in line][-2:], sep="\n")
    time.sleep(10)
    started = time.perf_counter()
    verdict = call(connection, TOKEN, "/federation/verify")[1]
    equal = [compared["equal"] for compared in verdict["compared"]]
    print(f"digests equal: {equal}, in {time.perf_counter() - started:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="target/release/ai-memory")
    parser.add_argument("--memories", type=int, default=100_000)
    parser.add_argument("--writes", type=int, default=1000)
    arguments = parser.parse_args()
    binary, writes = arguments.binary, arguments.writes
    with tempfile.TemporaryDirectory() as folder:
        alone, *homes = [Path(folder, name) for name in ("alone", "oslo", "paris", "quito")]
        alone.mkdir()
        with serve(binary, alone) as daemon:
            time_writes("one site", daemon, writes)
            load("one site, in bulk", daemon, arguments.memories)
        join(binary, homes)
        with serve(binary, homes[1]), serve(binary, homes[0]) as oslo:
            with serve(binary, homes[2]) as quito:
                time_writes("2 of 3", oslo, writes)
                quito.process.send_signal(signal.SIGSTOP)
                time_writes("2 of 3, one paused", oslo, writes)
                load("2 of 3, one paused, in bulk", oslo, arguments.memories)
            time_writes("2 of 3, one dead", oslo, writes)
            for file in (homes[2] / ".local/share/ai-memory").glob("memory.db*"):
                if file.is_file():
                    file.unlink()
            with serve(binary, homes[2]) as quito:
                time_catch_up(quito)


if __name__ == "__main__":
    main()
