"""`explain` on a log of 1 GB, against grep counting the lines that hold any of the rules' words."""

import json
import os
import random
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import WORKBENCH, Bench, Row, timed
from workbench.adapters.logs.rules import rules

_BYTES = 10**9
_RANKS = 16
_MOST_MEGABYTES = 200
_HEADER = "{rank:2}: {level}0312 09:{minute:02}:{second:02}.{micro:06} {thread} "
_STEP = (
    "metric_logger.py:207] completed step: {step}, seconds: {seconds:.3f}, TFLOP/s/device: {speed:.3f}, "
    "Tokens/s/device: {tokens:.3f}, total_weights: 262144, loss: {loss:.3f}"
)
# Harmless lines that hold words of the rules. Every rank prints them in each fiftieth step.
_NOISE = (
    ("I", "net.cc:91] NCCL INFO NET/Plugin: librccl-net.so: cannot open shared object file: No such file"),
    ("E", "rendezvous.cc:108] This thread has been waiting for `clique {step}` for 10 seconds and may be stuck."),
    ("E", "rendezvous.cc:130] This thread is unstuck waiting for `clique {step}`."),
)
_FAILURE = " 5: jax.errors.JaxRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 9.5GiB.\n"


def _lines_of_step(step: int, chance: random.Random) -> Iterator[str]:
    figures = {name: chance.uniform(1, 999) for name in ("seconds", "speed", "tokens", "loss")}
    for level, text in [("I", _STEP), *(_NOISE if step % 50 == 0 else ())]:
        message = text.format(step=step, **figures)
        for rank in range(_RANKS):
            clock = {"minute": step // 60 % 60, "second": step % 60, "micro": chance.randrange(10**6)}
            yield f"{_HEADER.format(rank=rank, level=level, thread=7000 + rank, **clock)}{message}\n"


def _write_log(path: Path) -> None:
    """Write a training's log, with one failure nine tenths of the way in."""
    chance = random.Random(0)
    part = "".join(line for step in range(4000) for line in _lines_of_step(step, chance))
    parts = _BYTES // len(part) + 1
    with path.open("w") as log:
        for number in range(parts):
            log.write(part + (_FAILURE if number == parts * 9 // 10 else ""))


def explaining(bench: Bench) -> Iterator[Row]:
    log, words = bench.folder / "training.log", bench.folder / "words.txt"
    _write_log(log)
    words.write_text("".join(f"{word}\n" for rule in rules() for word in rule.words))
    megabytes = []

    def explain() -> None:
        with subprocess.Popen([WORKBENCH, "explain", log, "--json"], stdout=subprocess.PIPE) as process:
            assert process.stdout is not None
            findings = json.load(process.stdout)["findings"]
            megabytes.append(os.wait4(process.pid, 0)[2].ru_maxrss * 1024 / 1e6)
        if [finding["id"] for finding in findings] != ["gpu-out-of-memory"]:
            raise SystemExit(f"explain gave the wrong answer: {findings}")

    def grep() -> None:
        # In this locale grep is at its quickest.
        bench.run("grep", "-ciFf", words, log, env={"LC_ALL": "C"})

    ours, theirs = bench.side_by_side(lambda _: timed(explain), lambda _: timed(grep))
    log.unlink()
    yield Row("`explain` on a log of 1 GB", "`grep -ciFf` with the rules' words", ours, theirs, 1)
    yield Row("… memory", "The limit", max(megabytes), _MOST_MEGABYTES, 1, "MB")
