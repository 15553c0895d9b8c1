"""One tenant floods the default tier's embedder with the largest memories, while another stores and recalls.

It starts its own daemon on loopback, stops by itself, and fails if the other is slowed more than 5 times.
"""

import argparse
import itertools
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from daemons import TOKEN, Daemon, call, must, serve

MOST_SLOWDOWN = 5
ROUNDS = 100
NUMBERS = itertools.count()


def largest() -> dict[str, str]:
    number = next(NUMBERS)
    lines = (f"Report {number} says that valve {line} was in order today. " for line in range(2000))
    return {"title": f"Report {number}", "content": "".join(lines)[:65_000]}


def flood(daemon: Daemon, key: str, is_over: threading.Event) -> int:
    connection, stored = daemon.connect(), 0
    while not is_over.is_set():
        stored += call(connection, key, "/memories", largest())[0] == 201
    return stored


def waits(daemon: Daemon, key: str) -> dict[str, list[float]]:
    connection = daemon.connect()
    times: dict[str, list[float]] = {"store": [], "recall": []}
    for number in itertools.islice(NUMBERS, ROUNDS):
        note = {"title": f"Note {number}", "content": f"The build of service {number} uses pnpm."}
        question = {"context": f"which package manager does service {number} use"}
        for name, path, body in (("store", "/memories", note), ("recall", "/recall", question)):
            started = time.perf_counter()
            answer = must(connection, key, path, body)
            times[name].append(1000 * (time.perf_counter() - started))
            if answer.get("embed_status", "indexed") != "indexed" or answer.get("mode") == "keyword":
                raise SystemExit(f"the model was not used: {answer}")
            time.sleep(0.02)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="target/release/ai-memory")
    parser.add_argument("--models", default=str(Path.home() / ".cache/ai-memory/models"))
    parser.add_argument("--flooders", type=int, default=48)
    parser.add_argument("--store-url", default="")
    arguments = parser.parse_args()
    settings = {"TIER": "", "MODELS_DIR": arguments.models, "STORE_URL": arguments.store_url}
    with tempfile.TemporaryDirectory() as home, serve(arguments.binary, Path(home), **settings) as daemon:
        connection, keys, is_over = daemon.connect(), {}, threading.Event()
        for tenant in ("noisy", "quiet"):
            must(connection, TOKEN, "/tenants", {"name": tenant})
            keys[tenant] = must(connection, TOKEN, "/keys", {"tenant": tenant, "principal": "bot"})["key"]
        must(connection, keys["quiet"], "/recall", {"context": "wait for the model"})
        idle = waits(daemon, keys["quiet"])
        with ThreadPoolExecutor(arguments.flooders) as pool:
            floods = [pool.submit(flood, daemon, keys["noisy"], is_over) for _ in range(arguments.flooders)]
            try:
                time.sleep(1)
                flooded = waits(daemon, keys["quiet"])
            finally:
                is_over.set()
        print(f"the flood stored {sum(it.result() for it in floods)} memories of 65 KB")
        print(f"peak memory: {daemon.mebibytes('VmHWM')} MiB")
    ratios = []
    for name, times in flooded.items():
        before, during = statistics.median(idle[name]), statistics.median(times)
        ratios.append(during / before)
        print(
            f"{name}: median {before:.1f} ms idle, {during:.1f} ms flooded ({ratios[-1]:.1f} times), worst {max(times):.0f} ms"
        )
    if max(ratios) > MOST_SLOWDOWN:
        raise SystemExit(f"the other tenant was slowed more than {MOST_SLOWDOWN} times")


if __name__ == "__main__":
    main()
