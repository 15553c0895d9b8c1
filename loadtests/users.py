"""How much slower one end user is served and erased among many than when alone.

Needs Linux and LoCoMo. It starts two daemons on loopback, and stops by itself. One holds the crowd, and
the other holds one user at a time. Each call is timed on both in turn, so that they meet the same noise.
"""

import argparse
import json
import mmap
import random
import statistics
import tempfile
import time
from collections import defaultdict
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from daemons import TOKEN, headers, must, serve
from locomo import NAMESPACE, Corpus

MEMORIES = 20
ROWS_PER_BULK = 1000
# Every erased user's id and texts have this mark, and no other user's do.
MARK = "erasedlater"


class Application:
    def __init__(self, connection: HTTPConnection) -> None:
        self.connection = connection
        self.key: str = must(connection, TOKEN, "/keys", {"principal": "shop"})["key"]
        self.waits: dict[str, list[float]] = defaultdict(list)

    def store(self, rows: list[dict[str, Any]]) -> None:
        must(self.connection, self.key, "/memories/bulk", rows)

    def timed(self, name: str, method: str, path: str, body: object = None) -> Any:
        started = time.perf_counter()
        sent = json.dumps(body) if body else None
        self.connection.request(method, f"/api/v1{path}", sent, headers(self.key))
        answer = self.connection.getresponse()
        found = json.load(answer)
        self.waits[name].append(1000 * (time.perf_counter() - started))
        if answer.status >= 300:
            raise SystemExit(found)
        return found

    def serve_and_erase(self, user: str, questions: list[str]) -> None:
        for number, question in enumerate(questions):
            recall = {"context": question, "user_id": user}
            self.timed("a later recall" if number else "the first recall", "POST", "/recall", recall)
        self.timed("context", "POST", f"/users/{user}/context", {"query": questions[0]})
        listed = self.timed("list", "GET", f"/memories?user_id={user}&limit=100")
        message = {"role": "user", "content": f"I prefer {MARK} parcels."}
        self.timed("messages", "POST", f"/users/{user}/messages", {"messages": [message]})
        erased = self.timed("erase", "DELETE", f"/users/{user}")
        if (listed["count"], erased["memories"]) != (MEMORIES, MEMORIES + 2):
            raise SystemExit(f"{user} had {listed['count']} memories, and {erased['memories']} were erased")


def load(crowd: Application, corpus: Corpus, users: int, probes: int) -> dict[str, list[dict[str, Any]]]:
    """Stores one memory of every user, and then the next, so that a user's rows lie far apart."""
    chosen = set(random.Random(1).sample(range(users), probes))
    rows_of: dict[str, list[dict[str, Any]]] = defaultdict(list)
    rows = []
    for number in range(users * MEMORIES):
        user = number % users
        row = corpus.memory() | {"user_id": f"user-{user}"}
        if user in chosen:
            row |= {"user_id": f"user-{user}-{MARK}", "content": f"{row['content']} {MARK}"}
            rows_of[row["user_id"]].append(row)
        rows.append(row)
        if len(rows) == ROWS_PER_BULK or number == users * MEMORIES - 1:
            crowd.store(rows)
            rows = []
    return rows_of


def files_with_mark(home: Path) -> list[str]:
    def has_mark(path: Path) -> bool:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.find(MARK.encode()) >= 0

    return [
        path.name for path in home.rglob("*") if path.is_file() and path.stat().st_size and has_mark(path)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path)
    parser.add_argument("--binary", default="target/release/ai-memory")
    parser.add_argument("--users", type=int, default=50_000)
    parser.add_argument("--probes", type=int, default=200, help="how many users are timed")
    parser.add_argument("--postgres", metavar="URL", nargs=2, default=["", ""], help="two empty databases")
    options = parser.parse_args()
    corpus = Corpus(options.locomo)
    with (
        tempfile.TemporaryDirectory() as full_home,
        tempfile.TemporaryDirectory() as empty_home,
        serve(options.binary, Path(full_home), STORE_URL=options.postgres[0]) as full,
        serve(options.binary, Path(empty_home), STORE_URL=options.postgres[1]) as empty,
    ):
        crowd = Application(full.connect())
        started = time.perf_counter()
        rows_of = load(crowd, corpus, options.users, options.probes)
        print(f"stored {options.users * MEMORIES} memories in {time.perf_counter() - started:.0f} s")
        alone = Application(empty.connect())
        for user, rows in rows_of.items():
            alone.store(rows)
            questions = corpus.dice.sample(corpus.questions, 5)
            for application in corpus.dice.sample([alone, crowd], 2):
                application.serve_and_erase(user, questions)
        for name, waits in crowd.waits.items():
            among, lone = statistics.median(waits), statistics.median(alone.waits[name])
            print(f"{name}, p50: {lone:.2f} ms alone, {among:.2f} ms among all, {among / lone:.2f} times")
        for path in ("/users", "/memories", f"/recall?context=parcels&namespace={NAMESPACE}"):
            crowd.timed(path, "GET", path)
            print(f"GET {path} for no user: {crowd.waits[path][0]:.1f} ms")
        print(f"resident {full.mebibytes('VmRSS')} MiB")
        if kept := files_with_mark(Path(full_home)):
            raise SystemExit(f"erased users are still in {kept}")
        print("no file holds an erased user")


if __name__ == "__main__":
    main()
