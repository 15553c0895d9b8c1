"""Load, latency and throughput in the keyword tier, by themselves or against another server's.

Needs Linux, `wrk` and LoCoMo. It starts its own daemon on loopback, and stops by itself.
"""

import argparse
import tempfile
import time
from http.client import HTTPConnection
from pathlib import Path

from daemons import must, serve
from locomo import Corpus
from timing import CLIENTS, latency, throughput

ROWS_PER_CALL = 500


def measure(address: str, corpus: Corpus, memories: int) -> dict[str, float]:
    def post(path: str, body: object) -> object:
        return must(connection, "", path, body)

    connection, started = HTTPConnection(address, timeout=600), time.perf_counter()
    for done in range(0, memories, ROWS_PER_CALL):
        post("/memories/bulk", [corpus.memory() for _ in range(min(ROWS_PER_CALL, memories - done))])
    if not must(connection, "", "/recall", corpus.recall(0))["memories"]:
        raise SystemExit(f"{address} recalls nothing")
    figures = {"rows/s, until searchable": memories / (time.perf_counter() - started)}

    count, api = len(corpus.questions), f"http://{address}/api/v1"
    figures["recall p50, ms"] = latency(lambda number: post("/recall", corpus.recall(number)), count).p50
    figures["store p50, ms"] = latency(lambda _: post("/memories", corpus.memory()), count).p50
    recalls = [corpus.recall(number) for number in range(count)]
    figures[f"recalls/s, {CLIENTS} clients"] = throughput(f"{api}/recall", "", recalls)
    # This waits behind the recalls that wrk left in flight.
    must(HTTPConnection(address, timeout=600), "", "/recall", corpus.recall(0))
    stores = [
        memory | {"title": f"{memory['title']}.#N#"} for memory in (corpus.memory() for _ in range(500))
    ]
    figures[f"stores/s, {CLIENTS} clients"] = throughput(f"{api}/memories", "", stores)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path)
    parser.add_argument("--binary", default="target/release/ai-memory")
    parser.add_argument("--memories", type=int, default=100_000)
    parser.add_argument("--postgres", metavar="URL", default="", help="an empty database")
    parser.add_argument("--rival", type=int, metavar="PORT", help="an empty, keyless server on loopback")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as home,
        serve(options.binary, Path(home), OPERATOR_TOKEN="", STORE_URL=options.postgres) as daemon,
    ):
        ours = measure(daemon.address, Corpus(options.locomo), options.memories)
        print(f"peak memory: {daemon.mebibytes('VmHWM')} MiB")
    theirs = options.rival and measure(f"127.0.0.1:{options.rival}", Corpus(options.locomo), options.memories)
    for name, figure in ours.items():
        print(f"{name:26} {figure:10.2f}", end="")
        if theirs:
            better = theirs[name] / figure if name.endswith("ms") else figure / theirs[name]
            print(f"   against {theirs[name]:8.2f}: {better:.1f} times as fast", end="")
        print()


if __name__ == "__main__":
    main()
