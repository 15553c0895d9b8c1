"""Makes any number of memories from LoCoMo's conversations, so that words are as common as in life."""

import json
import random
import re
from pathlib import Path
from typing import Any, NamedTuple

NAMESPACE = "speed"
UNANSWERABLE = 5


class Turn(NamedTuple):
    speaker: str
    text: str


class Corpus:
    def __init__(self, path: Path) -> None:
        """`path` is locomo10.json, or a folder with a file for each conversation."""
        self.turns: list[Turn] = []
        self.questions: list[str] = []
        self.dice = random.Random(1)
        self.made = 0
        for file in sorted(path.glob("*.json")) if path.is_dir() else [path]:
            found = json.loads(file.read_text(encoding="utf-8-sig"))
            for sample in found if isinstance(found, list) else [found]:
                self.add(sample)
        if not self.questions:
            raise SystemExit(f"{path} has no questions")
        self.dice.shuffle(self.questions)

    def add(self, sample: dict[str, Any]) -> None:
        for name, turns in sample.get("conversation", sample).items():
            if re.fullmatch(r"session_\d+", name):
                for turn in turns:
                    photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
                    self.turns.append(Turn(turn["speaker"], turn["text"] + photo))
        self.questions += [asked["question"] for asked in sample["qa"] if asked["category"] != UNANSWERABLE]

    def pair(self) -> list[int]:
        return self.dice.sample(range(len(self.turns)), 2)

    def memory(self, pair: list[int] | None = None) -> dict[str, Any]:
        """Two turns, by default random ones. It asks for no warnings about duplicates."""
        first, second = (self.turns[number] for number in pair or self.pair())
        self.made += 1
        title, content = f"{first.speaker} note {self.made}", f"{first.text} {second.text}"
        return {"title": title, "content": content, "namespace": NAMESPACE, "tier": "long", "force": True}

    def recall(self, number: int) -> dict[str, Any]:
        return {"context": self.questions[number % len(self.questions)], "namespace": NAMESPACE, "limit": 10}
