"""Reading a profile of a million events, against a Python that only parses the same profile's JSON."""

import gzip
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import JAX_RELEASE, WORKBENCH, Bench, Row, timed
from tests.support.profiles import fusion, write_profile

_EVENTS = 1_000_000
_JSON_LOAD = "import json, sys; json.load(open(sys.argv[1]))"
# On the CPU, each operation of each turn leaves two events.
_LOOP = """
import jax, jax.numpy as jnp

def turn(x, _):
    return jnp.sin(x @ x) + x.sum(0), None

loop = jax.jit(lambda x: jax.lax.scan(turn, x, length=1000)[0])
for _ in range(126):
    loop(jnp.ones((24, 24))).block_until_ready()
"""


def large_profiles(bench: Bench) -> Iterator[Row]:
    step = [fusion(f"loop_fusion.{number}", 3 + number / 7, f"jit(step)/layer_{number}/mul") for number in range(2500)]
    launches = [
        launch._replace(plane=f"/device:GPU:{place % 8}", start=place * 1e6 + number)
        for place in range(_EVENTS // len(step))
        for number, launch in enumerate(step)
    ]
    made_up = [write_profile(bench.folder / f"gpus.{suffix}", launches) for suffix in ("xplane.pb", "trace.json.gz")]
    yield from _rows(bench, "8 GPUs", *made_up)

    build = ["--build=none", f"--prebuilt-version={JAX_RELEASE}", "--backend=cpu", "--profile"]
    bench.run(WORKBENCH, "run", *build, "--", "python", "-c", _LOOP)
    folder = Path(bench.workbench("show", "last")["folder"])
    yield from _rows(bench, "the CPU", next(folder.rglob("*.xplane.pb")), next(folder.rglob("*.trace.json.gz")))


def _rows(bench: Bench, what: str, xplane: Path, packed: Path) -> Iterator[Row]:
    plain = bench.folder / "unpacked.json"
    with gzip.open(packed) as source, plain.open("wb") as target:
        shutil.copyfileobj(source, target)
    events = plain.read_bytes().count(b'"ph":"X"')
    if events < _EVENTS:
        raise SystemExit(f"The profile of {what} has only {events:,} events.")
    ours_xplane, ours_json, theirs = bench.side_by_side(
        lambda _round: timed(lambda: bench.run(WORKBENCH, "trace", xplane)),
        lambda _round: timed(lambda: bench.run(WORKBENCH, "trace", packed)),
        lambda _round: timed(lambda: bench.run(sys.executable, "-c", _JSON_LOAD, plain)),
        rounds=3,
        warm_up=False,
    )
    yield Row(
        f"`trace` on {events / 1e6:.1f}M events of {what}, as `.xplane.pb`", "`json.load`", ours_xplane, theirs, 2
    )
    yield Row("… as `.trace.json.gz`", "`json.load`", ours_json, theirs, 2)
