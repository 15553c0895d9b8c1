"""One tenant floods the default tier's embedder with the largest memories, while another stores and recalls.

It starts its own daemon on loopback, stops by itself, and fails if the other is slowed more than 5 times.
"""

import argparse
import itertools
import multiprocessing
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.synchronize import Event
from pathlib import Path

from daemons import TOKEN, Daemon, headers, must, serve

MOST_SLOWDOWN = 5
FORK = multiprocessing.get_context("fork")
ROUNDS = 100
NUMBERS = itertools.count()


def flood(daemon: Daemon, key: str, flooders: int, is_over: Event) -> None:
    """It runs in a process of its own, so that it holds up no timed call in Python's lock."""
    text = "".join(f"Report #N# says that valve {line} was in order today. " for line in range(2000))[:60_000]

    def store() -> int:
        connection, stored = daemon.connect(), 0
        while not is_over.is_set():
            number = str(next(NUMBERS))
            body = f'{{"title": "Report {number}", "content": "{text.replace("#N#", number.zfill(7))}"}}'
            connection.request("POST", "/api/v1/memories", body, headers(key))
            answer = connection.getresponse()
            stored += answer.status == 201
            answer.read()
        return stored

    with ThreadPoolExecutor(flooders) as pool:
        counts = [pool.submit(store) for _ in range(flooders)]
    print(f"the flood stored {sum(it.result() for it in counts)} memories of 65 KB")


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
        connection, keys, is_over = daemon.connect(), {}, FORK.Event()
        for tenant in ("noisy", "quiet"):
            must(connection, TOKEN, "/tenants", {"name": tenant})
            keys[tenant] = must(connection, TOKEN, "/keys", {"tenant": tenant, "principal": "bot"})["key"]
        must(connection, keys["quiet"], "/recall", {"context": "wait for the model"})
        idle = waits(daemon, keys["quiet"])
        flooding = FORK.Process(target=flood, args=(daemon, keys["noisy"], arguments.flooders, is_over))
        flooding.start()
        try:
            time.sleep(1)
            flooded = waits(daemon, keys["quiet"])
        finally:
            is_over.set()
            flooding.join()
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
