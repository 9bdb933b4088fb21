"""Real A/Bs: how often identical sides raise an alarm, what a pair costs, and a regression of a published release."""

import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.bench import JAX_RELEASE, WORKBENCH, Bench, Row, timed

_PUBLISHED = ["--build=none", f"--prebuilt-version={JAX_RELEASE}", "--backend=cpu"]
_IDENTICAL_SIDES = ["--a=set_env=SIDE=a", "--b=set_env=SIDE=b", "--timing-only"]
_COMPARISONS = 20
_PAIRS_OF_EACH = 10
_MATRIX_PRODUCTS = """
import time, jax, jax.numpy as jnp
step = jax.jit(lambda x: jnp.tanh(x @ x))
x = step(jnp.ones((256, 256))).block_until_ready()
for number in range(30):
    began = time.perf_counter()
    x = step(x).block_until_ready()
    print(f"completed step: {number}, seconds: {time.perf_counter() - began:.7f}")
"""
# JAX 0.11.1 takes far longer than 0.11.0 to stack a scan's results.
_STACKING_SCAN = """
import time, jax, jax.numpy as jnp
step = jax.jit(lambda x: jax.lax.scan(lambda total, each: (total + each, total), 0.0, x)[1])
x = jnp.ones(20_000)
for number in range(8):
    began = time.perf_counter()
    step(x).block_until_ready()
    print(f"completed step: {number}, seconds: {time.perf_counter() - began:.7f}")
"""


def _ab(*arguments: str) -> Any:
    done = subprocess.run([WORKBENCH, "ab", "--json", *arguments], capture_output=True, text=True, check=False)
    answer = json.loads(done.stdout)
    if answer["error"] or not answer["verdict"]:
        raise SystemExit(f"The A/B gave no verdict:\n{done.stderr[-3000:]}")
    return answer


def false_alarms(_bench: Bench) -> Iterator[Row]:
    arguments = [*_PUBLISHED, *_IDENTICAL_SIDES, f"--pairs={_PAIRS_OF_EACH}", "--", "python", "-c", _MATRIX_PRODUCTS]
    verdicts: Counter[str] = Counter()
    for _ in range(_COMPARISONS):
        verdicts[_ab(*arguments)["verdict"]] += 1
        print(dict(verdicts), file=sys.stderr)
    alarms = verdicts["faster"] + verdicts["slower"]
    yield Row("Real A/Bs of identical sides that raise an alarm", "All of them", alarms, _COMPARISONS, 0.1, unit="")


def cost_of_a_pair(bench: Bench) -> Iterator[Row]:
    """Time the pairs from the start of one run to the start of the next, so that all between them counts."""
    command = ["python", "-c", _MATRIX_PRODUCTS]

    def record(trial: Any) -> Any:
        return bench.workbench("show", str(trial["run"]))

    def ours(_round: int) -> float:
        answer = _ab(*_PUBLISHED, *_IDENTICAL_SIDES, "--pairs=3", "--", *command)
        first, *_, last = [trial for trial in answer["trials"] if trial["purpose"] == "timed"]
        return float(record(last)["created"] - record(first)["created"]) / 5 * 2

    python = Path(bench.workbench("run", *_PUBLISHED, "--until=smoke")["env"]["python"])

    def bare(_round: int) -> float:
        return sum(timed(lambda: bench.run(python, *command[1:])) for _ in range(2))

    pair, processes = bench.side_by_side(ours, bare)
    yield Row("A pair of an A/B, with a tiny JAX program", "Its two processes, bare", pair, processes, 1.5)


def published_regression(_bench: Bench) -> Iterator[Row]:
    sides = ["--a=prebuilt_version=0.11.0", "--b=prebuilt_version=0.11.1"]
    answer = _ab("--backend=cpu", *sides, "--", "python", "-c", _STACKING_SCAN)
    if answer["verdict"] != "slower" or "while" not in answer["kernels"][0]["scope"]:
        raise SystemExit(f"It gave {answer['verdict']}, and blamed {answer['kernels'][0]}.")
    work = "Processes to call 0.11.1's stacking scan slower, with its operation first"
    yield Row(work, "A fixed 10 pairs", len(answer["trials"]) - len(sides), 20, 0.5, unit="")
