"""How much memory one daemon needs for many small tenants, all of whom recall.

Needs Linux and LoCoMo. It starts its own daemon on loopback, and stops by itself.
"""

import argparse
import tempfile
import time
from pathlib import Path

from daemons import TOKEN, Daemon, must, serve
from locomo import Corpus
from timing import latency


def measure(daemon: Daemon, corpus: Corpus, tenants: int, memories: int) -> None:
    def recall(number: int) -> None:
        if not must(connection, keys[number % tenants], "/recall", corpus.recall(number))["memories"]:
            unanswered.append(number)

    connection, keys = daemon.connect(), list[str]()
    unanswered: list[int] = []
    for number in range(tenants):
        must(connection, TOKEN, "/tenants", {"name": f"t{number}"})
        keys.append(must(connection, TOKEN, "/keys", {"tenant": f"t{number}", "principal": "bot"})["key"])
        must(connection, keys[-1], "/memories/bulk", [corpus.memory() for _ in range(memories)])
    for round in ("first", "second", "third"):
        waits = latency(recall, tenants, most_seconds=600)
        # Time for the snapshots to be saved, and the budget to be applied.
        time.sleep(10)
        resident, peak = daemon.mebibytes("VmRSS"), daemon.mebibytes("VmHWM")
        print(f"each tenant's {round} recall: {waits}; resident {resident} MiB, peak {peak} MiB")
    if len(unanswered) > tenants // 10:
        raise SystemExit(f"{len(unanswered)} recalls found nothing")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path)
    parser.add_argument("--binary", default="target/release/ai-memory")
    parser.add_argument("--tenants", type=int, default=1000)
    parser.add_argument("--memories", type=int, default=1000, help="of each, and at most 1000")
    parser.add_argument("--budget", default="", metavar="MB", help="for the indexes, if not the default")
    parser.add_argument("--postgres", metavar="URL", default="", help="an empty database")
    options = parser.parse_args()
    settings = {"STORE_URL": options.postgres, "INDEX_MEMORY_BUDGET_MB": options.budget}
    with tempfile.TemporaryDirectory() as home, serve(options.binary, Path(home), **settings) as daemon:
        measure(daemon, Corpus(options.locomo), options.tenants, options.memories)


if __name__ == "__main__":
    main()
