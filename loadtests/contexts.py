"""How much of a question's evidence is in a user's context of 2,000 tokens, beside mem0's.

Takes LoCoMo's files, or sets of chats in the format of `ai-memory bench recall`, whose titles read
`ROLE, DATE (…)`. It starts its own daemon on loopback, and stops by itself. mem0 runs in this process, with
`infer=False` and the same embedding model.
"""

import argparse
import gzip
import itertools
import json
import os
import re
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import tiktoken
from daemons import TOKEN, must, serve
from locomo import UNANSWERABLE

BUDGET = 2000
MODEL = "Xenova/all-MiniLM-L6-v2"
ENCODING = tiktoken.get_encoding("cl100k_base")


class Turn(NamedTuple):
    # What the labels call this turn, or the session that it is in.
    unit: str
    session: str
    role: str
    name: str | None
    text: str
    at: datetime


class Chat(NamedTuple):
    turns: list[Turn]
    # Each question, with the units of its evidence.
    questions: list[tuple[str, list[str]]]


def from_locomo(sample: dict[str, Any]) -> Chat:
    talk, turns = sample.get("conversation", sample), []
    for session in filter(re.compile(r"session_\d+").fullmatch, talk):
        began = datetime.strptime(talk[f"{session}_date_time"], "%I:%M %p on %d %B, %Y")
        for number, turn in enumerate(talk[session]):
            role = "user" if turn["speaker"] == talk["speaker_a"] else "assistant"
            text = turn["text"] + (f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else "")
            at = began + timedelta(seconds=number)
            turns.append(Turn(turn["dia_id"], session, role, turn["speaker"], text, at))
    units, questions = {turn.unit for turn in turns}, []
    for asked in sample["qa"]:
        evidence = units.intersection(re.findall(r"D\d+:\d+", " ".join(asked["evidence"])))
        if evidence and asked["category"] != UNANSWERABLE:
            questions.append((asked["question"], sorted(evidence)))
    return Chat(turns, questions)


def from_set(sample: dict[str, Any]) -> Chat:
    turns = []
    for number, doc in enumerate(sample["docs"]):
        speaker, day = doc["title"].split(" (")[0].split(", ", 1)
        began = datetime.strptime(day, "%d %B %Y" if day[0].isdigit() else "%B %d %Y")
        role, at = (
            "user" if speaker == "user" else "assistant",
            began + timedelta(hours=8, seconds=10 * number),
        )
        turns.append(Turn(doc.get("unit", doc["id"]), doc["session"], role, None, doc["content"], at))
    return Chat(turns, [(asked["text"], asked["gold"]) for asked in sample["questions"]])


def read_chats(path: Path) -> Iterator[Chat]:
    for file in sorted(path.glob("*.json")) if path.is_dir() else [path]:
        found = json.loads(gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes())
        for sample in found if isinstance(found, list) else [found]:
            yield from_set(sample) if "docs" in sample else from_locomo(sample)


def words(text: str) -> str:
    return " {} ".format(" ".join(re.findall(r"\w+", text.lower())))


def shares(chat: Chat, contexts: list[str]) -> Iterator[float]:
    """A turn is found if all its words are there, in order. A session is found by a turn that no other has."""
    texts: dict[str, list[str]] = defaultdict(list)
    for turn in chat.turns:
        texts[turn.unit].append(words(turn.text))

    def proofs(unit: str) -> list[str]:
        if len(texts[unit]) == 1:
            return texts[unit]
        elsewhere = "\n".join(text for other in texts if other != unit for text in texts[other])
        return [text for text in texts[unit] if text not in elsewhere]

    for (_, evidence), context in zip(chat.questions, contexts, strict=True):
        if len(ENCODING.encode_ordinary(context)) > BUDGET:
            raise SystemExit("a context is over its budget")
        shown = words(context)
        yield sum(any(text in shown for text in proofs(unit)) for unit in evidence) / len(evidence)


def our_contexts(binary: str, chat: Chat) -> list[str]:
    models = os.environ.get("AI_MEMORY_MODELS_DIR", "")
    with (
        tempfile.TemporaryDirectory() as home,
        serve(binary, Path(home), TIER="", MODELS_DIR=models) as daemon,
    ):
        connection = daemon.connect()
        for session, turns in itertools.groupby(chat.turns, lambda turn: turn.session):
            messages = [
                {"role": it.role, "name": it.name, "content": it.text, "created_at": f"{it.at.isoformat()}Z"}
                for it in turns
            ]
            must(connection, TOKEN, "/users/u/messages", {"messages": messages, "conversation_id": session})
        while must(connection, TOKEN, "/health").get("embedding_backlog"):
            time.sleep(0.2)
        asked = ({"query": question, "budget_tokens": BUDGET} for question, _ in chat.questions)
        return [must(connection, TOKEN, "/users/u/context", request)["context"] for request in asked]


def load_embedder() -> Callable[..., list[float]]:
    import numpy
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)

    def embed(text: str, *_: object, **__: object) -> list[float]:
        ids = numpy.array([tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        mean = session.run(None, inputs)[0][0].mean(axis=0)
        return [float(value) for value in mean / numpy.linalg.norm(mean)]

    return embed


def fill_budget(hits: list[Turn]) -> str:
    """Takes the best hits first, and passes over those that do not fit."""
    context, left = "", BUDGET
    for hit in hits:
        line = f"{hit.at.date()} {hit.name or hit.role}: {hit.text}\n"
        if (tokens := len(ENCODING.encode_ordinary(line))) <= left:
            context, left = context + line, left - tokens
    return context


def mem0_contexts(embed: Callable[..., list[float]], chat: Chat) -> list[str]:
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=home)
        from mem0 import Memory

        # mem0 insists on these two, but calls neither.
        unused = {"provider": "openai", "config": {"api_key": "-", "openai_base_url": "http://127.0.0.1:9"}}
        store = {"provider": "qdrant", "config": {"path": f"{home}/vectors", "embedding_model_dims": 384}}
        settings = {"llm": unused, "embedder": unused, "vector_store": store, "history_db_path": ":memory:"}
        memory = Memory.from_config(settings)
        memory.embedding_model.embed = embed
        memory.embedding_model.embed_batch = lambda texts, *_, **__: list(map(embed, texts))
        for number, turn in enumerate(chat.turns):
            # mem0 does not search a message's name, which LoCoMo's questions need.
            message = {"role": turn.role, "content": f"{turn.name}: {turn.text}" if turn.name else turn.text}
            memory.add([message], user_id="u", metadata={"number": number}, infer=False)
        found = (memory.search(text, filters={"user_id": "u"}, top_k=200) for text, _ in chat.questions)
        return [fill_budget([chat.turns[hit["metadata"]["number"]] for hit in it["results"]]) for it in found]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, nargs="+", help="files, or folders of them")
    parser.add_argument("--binary", default="target/release/ai-memory")
    parser.add_argument("--no-mem0", action="store_true")
    options = parser.parse_args()
    sides: dict[str, Callable[[Chat], list[str]]] = {
        "ai-memory": lambda chat: our_contexts(options.binary, chat)
    }
    if not options.no_mem0:
        embed = load_embedder()
        sides["mem0"] = lambda chat: mem0_contexts(embed, chat)
    for path, (side, contexts) in itertools.product(options.sets, sides.items()):
        found = [share for chat in read_chats(path) for share in shares(chat, contexts(chat))]
        print(f"{path.name}, {len(found)} questions, {side}: {100 * statistics.mean(found):.1f}%", flush=True)


if __name__ == "__main__":
    main()
