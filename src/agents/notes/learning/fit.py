"""Fits the classifier of notes, and writes weights.json beside this file. Needs scikit-learn.

    cargo run --example note-features -- TRANSCRIPTS… tests/fixtures/notes/invented.tsv > features.jsonl
    python3 src/agents/notes/learning/fit.py features.jsonl labels.jsonl

Each line of the labels is one thing worth keeping: {"file", "kind", "grade", "quotes"}. The kind is rule,
fact, decision, cause or fix, the grade is 2 if it is clearly worth keeping and 1 if it is borderline, and the
quotes are the sentences that state it. A transcript's folder names its project.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

Row = dict[str, Any]

# As in features.rs.
WORD_BUCKETS = 8192
# How far each group of features is trusted, beside the words.
SIGN_SCALE, MEANING_SCALE = 0.5, 0.5
INVERSE_PENALTY = 2.0
INVENTED_WEIGHT = 0.4
# Thresholds are set to reach this precision on projects that the regression has not seen.
PRECISION = 0.61


def letters(text: str) -> str:
    return "".join(c for c in text.lower() if c.isalnum())


def states(said: str, quote: str) -> bool:
    shorter, longer = sorted([letters(said), letters(quote)], key=len)
    return shorter == longer or (len(shorter) >= 20 and shorter[:80] in longer)


def load(features: str, labels: str) -> tuple[list[Row], list[Row]]:
    items = [json.loads(line) for line in Path(labels).read_text().splitlines()]
    by_file = defaultdict(list)
    for number, item in enumerate(items):
        by_file[item["file"]].append(item | {"number": number})
    rows = [json.loads(line) for line in Path(features).read_text().splitlines()]
    # A store keeps a text once, however often it is said.
    rows = list({(Path(row["file"]).parent, row["note"]): row for row in reversed(rows)}.values())
    for row in rows:
        found = [it for it in by_file[row["file"]] if any(states(row["said"], q) for q in it["quotes"])]
        row["items"] = [it["number"] for it in found]
        row["kind"] = row["label"] or (found[0]["kind"] if found else "none")
        row["project"] = None if row["label"] else Path(row["file"]).parent.name
        row["weight"] = INVENTED_WEIGHT if row["label"] else max([it["grade"] for it in found], default=1)
    return rows, items


class Design:
    """The matrix of some rows' features."""

    def __init__(self, rows: list[Row], with_meaning: bool) -> None:
        features = [row["features"] for row in rows]
        self.signs = sorted({sign for it in features for sign in it["signs"]})
        words = sparse.lil_matrix((len(rows), WORD_BUCKETS))
        for index, it in enumerate(features):
            words[index, it["words"]] = max(len(it["words"]), 1) ** -0.5
        signs = np.array([[sign in it["signs"] for sign in self.signs] for it in features])
        meaning = np.array([it["meaning"] if with_meaning else [] for it in features])
        self.matrix = sparse.hstack([words, SIGN_SCALE * signs, MEANING_SCALE * meaning]).tocsr()
        self.weights = np.array([row["weight"] for row in rows])
        self.projects = np.array([row["project"] or "" for row in rows])

    def fit(self, labels: Any, chosen: Any) -> Any:
        model = LogisticRegression(C=INVERSE_PENALTY, max_iter=2000)
        return model.fit(self.matrix[chosen], labels[chosen], sample_weight=self.weights[chosen])

    def held_out_probabilities(self, labels: Any) -> Any:
        """Scores each project's rows with a regression that was fitted without them."""
        probabilities = np.zeros(len(labels))
        for project in sorted(set(self.projects) - {""}):
            own = self.projects == project
            probabilities[own] = self.fit(labels, ~own).predict_proba(self.matrix[own])[:, 1]
        return probabilities

    def export(self, labels: Any, threshold: float) -> Row:
        model = self.fit(labels, slice(None))
        words, signs, meaning = np.split(model.coef_[0], [WORD_BUCKETS, WORD_BUCKETS + len(self.signs)])
        return {
            "threshold": round(threshold, 3),
            "constant": round(float(model.intercept_[0]), 3),
            "signs": dict(zip(self.signs, np.round(SIGN_SCALE * signs, 3).tolist(), strict=True)),
            "words": np.round(words, 2).tolist(),
            "meaning": np.round(MEANING_SCALE * meaning, 3).tolist(),
        }


def fit_keeping(rows: list[Row], items: list[Row], with_meaning: bool) -> Row:
    design = Design(rows, with_meaning)
    labels = np.array([row["kind"] != "none" for row in rows])
    probabilities = design.held_out_probabilities(labels)
    order = np.argsort(-probabilities)[: np.count_nonzero(probabilities)]
    precisions = np.cumsum(labels[order]) / np.arange(1, len(order) + 1)
    kept = order[: np.flatnonzero(precisions >= PRECISION).max(initial=0) + 1]
    clear = {number for index in kept for number in rows[index]["items"] if items[number]["grade"] == 2}
    print(
        f"{rows[0]['features']['speaker']}, with_meaning={with_meaning}: {len(kept)} of {len(order)} kept, "
        f"precision {labels[kept].mean():.2f}, {len(clear)} clear items found"
    )
    return design.export(labels, float(probabilities[kept[-1]]))


def main() -> None:
    rows, items = load(*sys.argv[1:])
    print(f"{sum(item['grade'] == 2 for item in items)} clear items")
    weights: Row = {"model": rows[0]["model"]}
    for name, with_meaning in [("with_meaning", True), ("by_words", False)]:
        weights[name] = {
            speaker: fit_keeping(
                [it for it in rows if it["features"]["speaker"] == speaker], items, with_meaning
            )
            for speaker in ["user", "agent"]
        }
    statements = [row for row in rows if row["kind"] in ("rule", "fact", "decision")]
    is_decision = np.array([row["kind"] == "decision" for row in statements])
    weights["decision"] = Design(statements, with_meaning=False).export(is_decision, 0.5)
    Path(__file__).with_name("weights.json").write_text(json.dumps(weights, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
