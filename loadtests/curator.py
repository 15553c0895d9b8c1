"""The precision, recall and time of the curator's merges, on made-up notes with planted duplicates.

It needs no model, fills stores of its own on loopback, and stops by itself.
"""

import argparse
import itertools
import random
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from daemons import TOKEN, must, run_cli, serve

SYLLABLES = [consonant + vowel for consonant in "bdfgklmprtvz" for vowel in "aiou"]
WORDS = ["".join(parts) + "x" for parts in itertools.product(SYLLABLES, repeat=3)][::5]
# By Zipf's law, from below the hundred words that a stop list takes.
WEIGHTS = list(itertools.accumulate(1 / (rank + 100) for rank in range(len(WORDS))))
Words = list[str]
Edit = Callable[[Words], Words]


def words(count: int) -> Words:
    return random.choices(WORDS, cum_weights=WEIGHTS, k=count)


def original() -> Words:
    return [*words(random.randint(15, 60)), "Oslo", "12"]


def replace(share: float) -> Edit:
    def edit(text: Words) -> Words:
        places = random.sample(range(len(text) - 2), round(share * len(text)))
        return [words(1)[0] if place in places else word for place, word in enumerate(text)]

    return edit


DUPLICATES: dict[str, Edit] = {
    "the same": list,
    "reordered": lambda text: random.sample(text, len(text)),
    "a tenth dropped": lambda text: text[len(text) // 10 :],
    "a fifth added": lambda text: text + words(len(text) // 5),
    "a tenth replaced": replace(0.1),
    "a fifth replaced": replace(0.2),
}
LOOKALIKES: dict[str, Edit] = {
    "another number": lambda text: [*text[:-1], "13"],
    "another name": lambda text: [*text[:-2], "Riga", "12"],
    "negated": lambda text: ["not", *text],
    "half replaced": replace(0.5),
    "one plain word changed": lambda text: [*words(1), *text[1:]],
}


def plant(size: int) -> tuple[list[Words], dict[frozenset[int], str]]:
    """The notes, of which a twentieth are duplicates and a twentieth lookalikes, and each such pair's edit."""
    texts = [original() for _ in range(size - size // 10)]
    duplicates, lookalikes = (itertools.cycle(edits.items()) for edits in (DUPLICATES, LOOKALIKES))
    pairs = {}
    for source in range(size // 10):
        name, edit = next(lookalikes if source % 2 else duplicates)
        pairs[frozenset([source, len(texts)])] = name
        texts.append(edit(texts[source]))
    return texts, pairs


def measure(binary: str, home: Path, size: int) -> None:
    (texts, pairs), ids = plant(size), []
    rows = [{"title": f"Note {number}", "content": " ".join(text)} for number, text in enumerate(texts)]
    with serve(binary, home) as daemon:
        for start in range(0, size, 1000):
            ids += must(daemon.connect(), TOKEN, "/memories/bulk", rows[start : start + 1000])["ids"]

    def run(*arguments: str) -> Any:
        return run_cli(binary, home, *arguments)

    survey, whole = run("curator", "--dry-run", "--max-ops", "0"), run("curator", "--max-ops", str(size))
    number = {memory_id: place for place, memory_id in enumerate(ids)}
    links = run("export")["links"]
    merged = Counter(
        pairs.get(frozenset([number[link["source_id"]], number[link["target_id"]]]), "unrelated")
        for link in links
    )
    planted, right = Counter(pairs.values()), sum(merged[name] for name in DUPLICATES)
    precision, recall = right / len(links), right / sum(planted[name] for name in DUPLICATES)
    print(f"{size} memories: precision {precision:.3f}, recall {recall:.3f}", end=", ")
    print(f"survey {survey['elapsed_ms']} ms, whole pass {whole['elapsed_ms']} ms")
    print(
        "  merged:",
        ", ".join(
            f"{name} {merged[name]}/{planted[name]}" for name in [*DUPLICATES, *LOOKALIKES, "unrelated"]
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--sizes", type=int, nargs="+", default=[2500, 10_000, 40_000])
    arguments = parser.parse_args()
    for size in arguments.sizes:
        random.seed(size)
        with tempfile.TemporaryDirectory() as home:
            measure(arguments.binary, Path(home), size)


if __name__ == "__main__":
    main()
