"""What happens to recall, stores, memory and a cold start as one tenant grows to a million memories.

Embedding so many would take hours. So each memory's vector is synthetic: the sum of its two turns' real
ones, with noise, written straight into SQLite. Queries and single stores go through the real model.

Needs Linux, numpy, LoCoMo, the default embedder and 8 GB of disk. It stops by itself.
"""

import argparse
import itertools
import shutil
import sqlite3
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from daemons import TOKEN, Daemon, must, run_cli, serve
from locomo import NAMESPACE, Corpus
from numpy.typing import NDArray
from timing import latency

QUESTIONS = 300
ROWS_PER_CALL = 1000
WRITES_PER_SECOND = 20
# The real vector of two turns is about this far from the sum of theirs.
NOISE = 0.4
SCALE_BYTES = 4


class Site:
    def __init__(self, binary: str, home: Path, models: Path) -> None:
        home.mkdir()
        self.binary, self.home, self.file = binary, home, home / "memory.db"
        # Counted accesses would change the rankings that are compared.
        self.settings = {"DB": str(self.file), "MODELS_DIR": str(models), "ACCESS_FOLD_INTERVAL_SECS": "9999"}

    @contextmanager
    def serve(self, **settings: str) -> Iterator[Daemon]:
        with serve(self.binary, self.home, **self.settings | settings) as daemon:
            yield daemon

    def run(self, *arguments: str, **settings: str) -> Any:
        return run_cli(self.binary, self.home, *arguments, **self.settings | settings)


def post(daemon: Daemon, path: str, body: object) -> Any:
    return must(daemon.connect(), TOKEN, path, body)


def wait_until_embedded(daemon: Daemon) -> None:
    deadline = time.monotonic() + 900
    while (state := post(daemon, "/reembed", {"dry_run": True})).get("remaining") != 0:
        if time.monotonic() > deadline:
            raise SystemExit(state)
        time.sleep(0.5)


def unit(vectors: NDArray[Any]) -> Any:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


class Vectors:
    """Learns each turn's vector from a store that has only the turns."""

    def __init__(self, site: Site, corpus: Corpus) -> None:
        rows = [{"title": f"{turn.speaker} {n}", "content": turn.text} for n, turn in enumerate(corpus.turns)]
        with site.serve(TIER="semantic") as daemon:
            batches = (rows[at : at + ROWS_PER_CALL] for at in range(0, len(rows), ROWS_PER_CALL))
            ids = [id for batch in batches for id in post(daemon, "/memories/bulk", batch)["ids"]]
            wait_until_embedded(daemon)
        with closing(sqlite3.connect(site.file)) as db:
            stored = dict(db.execute("SELECT memory_id, passages FROM vectors"))
            self.tenant, self.space = db.execute("SELECT tenant_id, space FROM vectors").fetchone()
        stride = min(map(len, stored.values()))
        self.turns = unit(np.array([np.frombuffer(stored[id][SCALE_BYTES:stride], np.int8) for id in ids]))
        self.dice = np.random.default_rng(1)

    def rows(self, pairs: dict[str, list[int]]) -> Iterator[tuple[object, ...]]:
        ids = sorted(pairs)
        for batch in (ids[at : at + ROWS_PER_CALL] for at in range(0, len(ids), ROWS_PER_CALL)):
            sums = unit(self.turns[[pairs[id] for id in batch]].sum(axis=1))
            vectors = unit(sums + NOISE * unit(self.dice.standard_normal(sums.shape)))
            scales = np.abs(vectors).max(axis=1, keepdims=True) / 127
            for id, scale, steps in zip(
                batch, scales.astype("<f4"), np.rint(vectors / scales).astype(np.int8)
            ):
                yield self.tenant, id, self.space, scale.tobytes() + steps.tobytes()


def grow(site: Site, corpus: Corpus, vectors: Vectors, more: int) -> None:
    pairs: dict[str, list[int]] = {}
    with site.serve() as daemon:
        started = time.perf_counter()
        for done in range(0, more, ROWS_PER_CALL):
            batch = [corpus.pair() for _ in range(min(ROWS_PER_CALL, more - done))]
            ids = post(daemon, "/memories/bulk", [corpus.memory(pair) for pair in batch])["ids"]
            pairs.update(zip(ids, batch, strict=True))
        print(f"  loaded at {more / (time.perf_counter() - started):.0f} rows a second")
    with closing(sqlite3.connect(site.file)) as db, db:
        db.executemany("INSERT INTO vectors VALUES (?, ?, ?, ?)", vectors.rows(pairs))
    shutil.rmtree(f"{site.file}.index", ignore_errors=True)


def time_cold_start(label: str, site: Site, corpus: Corpus) -> None:
    started = time.perf_counter()
    with site.serve() as daemon:
        post(daemon, "/recall", corpus.recall(0))
        lasted = time.perf_counter() - started
        while not any(site.home.glob("memory.db.index/*/manifest")) and daemon.process.poll() is None:
            time.sleep(0.2)
        print(f"  first recall {label} a snapshot: {lasted:.2f} s, peak {daemon.mebibytes('VmHWM')} MiB")


def time_by_words(site: Site, corpus: Corpus) -> None:
    with site.serve() as daemon:
        connection = daemon.connect()
        recalls = latency(lambda n: must(connection, TOKEN, "/recall", corpus.recall(n)), QUESTIONS)
        stores = latency(lambda _: must(connection, TOKEN, "/memories", corpus.memory()), QUESTIONS)
    whole = latency(lambda n: site.run("recall", corpus.questions[n], "--namespace", NAMESPACE), 30)
    print(f"  keyword recall: {recalls}\n  store: {stores}\n  recall as a whole process: {whole}")


@contextmanager
def writes_beside(daemon: Daemon, corpus: Corpus) -> Iterator[None]:
    def write() -> None:
        connection = daemon.connect()
        for count in itertools.count():
            if stop.wait(started + count / WRITES_PER_SECOND - time.perf_counter()):
                print(f"  {count / (time.perf_counter() - started):.1f} writes a second, each embedded, and")
                return
            must(connection, TOKEN, "/memories", corpus.memory())

    stop, started, writer = threading.Event(), time.perf_counter(), threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        stop.set()
        writer.join()


def time_hybrid(site: Site, corpus: Corpus) -> None:
    def recall(number: int) -> None:
        answer = must(connection, TOKEN, "/recall", corpus.recall(number))
        if answer["mode"] != "hybrid":
            raise SystemExit(f"a recall's mode was {answer['mode']}")

    with site.serve(TIER="semantic") as daemon:
        wait_until_embedded(daemon)
        connection = daemon.connect()
        recall(0)
        print(f"  hybrid recall: {latency(recall, QUESTIONS)}")
        with writes_beside(daemon, corpus):
            beside = latency(recall, 3 * QUESTIONS)
        print(f"  hybrid recall beside them: {beside}")
        print(f"  resident: {daemon.mebibytes('VmRSS')} MiB, peak {daemon.mebibytes('VmHWM')} MiB")


def compare_with_exact(site: Site, corpus: Corpus) -> None:
    def best_ten(max_exact_scan: int) -> dict[str, list[set[str]]]:
        with site.serve(TIER="semantic", INDEX_MAX_EXACT_SCAN=str(max_exact_scan)) as daemon:
            wait_until_embedded(daemon)
            return {
                by: [
                    {
                        hit["id"]
                        for hit in post(daemon, "/recall", corpus.recall(n) | {"match_by": by})["memories"]
                    }
                    for n in range(QUESTIONS)
                ]
                for by in ("meaning", "both")
            }

    exact, sketched = best_ten(1 << 40), best_ten(0)
    for by in exact:
        shares = [len(found & all) / len(all) for found, all in zip(sketched[by], exact[by]) if all]
        print(f"  sketches keep {statistics.mean(shares):.1%} of the exact top 10, by {by}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path)
    parser.add_argument("--models", type=Path, required=True, help="the folder that fetch-models filled")
    parser.add_argument("--binary", default="target/release/ai-memory")
    parser.add_argument("--memories", type=int, nargs="+", default=[100_000, 1_000_000])
    options = parser.parse_args()
    corpus, sizes = Corpus(options.locomo), sorted(options.memories)
    with tempfile.TemporaryDirectory() as folder:
        site, turns = (Site(options.binary, Path(folder, name), options.models) for name in ("site", "turns"))
        vectors = Vectors(turns, corpus)
        print(f"embedding a query: {site.run('bench', 'embed', TIER='semantic')['median_ms']} ms")
        for before, size in itertools.pairwise([0, *sizes]):
            print(f"{size} memories")
            grow(site, corpus, vectors, size - before)
            time_cold_start("without", site, corpus)
            time_cold_start("with", site, corpus)
            snapshot = sum(file.stat().st_size for file in site.home.glob("memory.db.index/*/*"))
            print(f"  database {site.file.stat().st_size >> 20} MiB, snapshot {snapshot >> 20} MiB")
            compare_with_exact(site, corpus)
            time_by_words(site, corpus)
            time_hybrid(site, corpus)


if __name__ == "__main__":
    main()
