"""Times calls one after another, or many at once."""

import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from daemons import first_match, headers

CLIENTS = 16


class Latency(NamedTuple):
    p50: float
    p95: float

    def __str__(self) -> str:
        return f"p50 {self.p50:.2f} ms, p95 {self.p95:.2f} ms"


def latency(run: Callable[[int], object], count: int, most_seconds: float = 10) -> Latency:
    waits: list[float] = []
    began = time.perf_counter()
    while len(waits) < 2 or (len(waits) < count and time.perf_counter() - began < most_seconds):
        started = time.perf_counter()
        run(len(waits))
        waits.append(1000 * (time.perf_counter() - started))
    cuts = statistics.quantiles(waits, n=20, method="inclusive")
    return Latency(cuts[9], cuts[18])


def throughput(url: str, key: str, bodies: Sequence[object], seconds: int = 10) -> float:
    """Posts the bodies in turn with wrk, and gives the successes a second. `#N#` becomes a count."""
    with tempfile.NamedTemporaryFile("w") as lines, tempfile.NamedTemporaryFile("w") as script:
        print(*map(json.dumps, bodies), sep="\n", file=lines, flush=True)
        script.write(f"""
            local bodies, sent = {{}}, 0
            for line in io.lines({json.dumps(lines.name)}) do table.insert(bodies, line) end
            function request()
              sent = sent + 1
              local body = string.gsub(bodies[1 + sent % #bodies], "#N#", sent)
              return wrk.format("POST", nil, nil, body)
            end
        """)
        script.flush()
        command = ["wrk", "-t1", f"-c{CLIENTS}", f"-d{seconds}s", "--timeout=60s", f"--script={script.name}"]
        command += [f"--header={name}: {value}" for name, value in headers(key).items()]
        report = subprocess.check_output([*command, url], text=True)
    sent, refused = first_match(r"(\d+) requests in", report), first_match(r"responses: (\d+)", report)
    return (int(sent) - int(refused or 0)) / seconds
