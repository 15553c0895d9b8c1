"""Compares the time to embed a 16-token query with ONNX Runtime's int8 time, in one run.

pip install -r loadtests/requirements.txt
python loadtests/embed_vs_onnx.py target/release/ai-memory
"""

import argparse
import json
import statistics
import subprocess
import time
from collections.abc import Callable

import numpy
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

EXPORT = "Xenova/all-MiniLM-L6-v2"
QUERY = "Which database did the billing team choose for the new service last year?"
TOKENS, ROUNDS, RUNS, MAX_RATIO = 16, 7, 200, 2.0


def onnx_embedder(threads: int) -> Callable[[], object]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(hf_hub_download(EXPORT, "onnx/model_quantized.onnx"), options)
    tokenizer = Tokenizer.from_file(hf_hub_download(EXPORT, "tokenizer.json"))
    tokenizer.no_padding()
    if len(tokenizer.encode(QUERY)) != TOKENS:
        raise SystemExit(f"the query is not {TOKENS} tokens long")

    def embed() -> object:
        ids = numpy.array([tokenizer.encode(QUERY).ids])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        return session.run(None, inputs)[0].mean(axis=1)

    return embed


def median_ms(embed: Callable[[], object]) -> float:
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        embed()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


def our_median_ms(binary: str) -> float:
    command = [binary, "--json", "bench", "embed", "--text", QUERY, "--runs", str(RUNS)]
    return float(json.loads(subprocess.check_output(command))["median_ms"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    binary = parser.parse_args().binary
    one_thread, all_threads = onnx_embedder(1), onnx_embedder(0)
    rounds = [(our_median_ms(binary), median_ms(one_thread), median_ms(all_threads)) for _ in range(ROUNDS)]
    ours, single, parallel = (statistics.median(times) for times in zip(*rounds, strict=True))
    ratio = ours / min(single, parallel)
    print(f"ai-memory {ours:.2f} ms; ONNX Runtime {single:.2f} ms on one thread, {parallel:.2f} ms on all")
    print(f"{ratio:.2f} times the faster of those; the target is at most {MAX_RATIO}")
    raise SystemExit(ratio > MAX_RATIO)


if __name__ == "__main__":
    main()
