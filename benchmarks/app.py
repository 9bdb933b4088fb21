"""How quickly the app and the commands answer."""

import json
import shutil
import statistics
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.bench import WORKBENCH, Bench, Row, Terminal, timed
from workbench.adapters.host.tools import uv_program

_LINE = "\x1b[32m[{0} / 9999999]\x1b[0m Compiling xla/service/gpu/pass_{0}.cc; 3s local, 12 running\n"
_STREAM = """
import sys, time
began = time.monotonic()
for tick in range(3000):
    sys.stdout.write("".join(f"\\x1b[32mINFO:\\x1b[0m compiled xla/pass_{tick}_{n}.cc\\n" for n in range(200)))
    sys.stdout.flush()
    time.sleep(max(0, began + (tick + 1) / 100 - time.monotonic()))
"""


def _write_log(path: Path, lines: int) -> Path:
    with path.open("w") as log:
        for start in range(0, lines, 10_000):
            log.write("".join(map(_LINE.format, range(start, start + 10_000))))
            if start == lines * 9 // 10:
                log.write("the needle is here: FOUND-IT\n")
    return path


class Viewer(NamedTuple):
    argv: list[str | Path]
    to_start: str = "g"
    to_hit: str = "\r"
    # lnav finds a distant hit, but goes there only when asked for the next one.
    nudge: str = ""

    def measure(self, home: Path) -> tuple[float, float, float]:
        """Seconds to the first lines, seconds to a hit nine tenths of the way in, and megabytes after that."""
        home.mkdir(exist_ok=True)
        # lnav would reopen at the last search's hit.
        for session in home.rglob("view-info-*"):
            session.unlink()
        with Terminal(self.argv, HOME=str(home), XDG_CONFIG_HOME=str(home)) as terminal:
            first_paint = terminal.wait_for("Compiling")
            for keys, pause in (("", 4), (self.to_start, 1), ("/", 0.5), ("needle", 0.05)):
                terminal.press(keys)
                terminal.rest(pause)
            terminal.press(self.to_hit, restart_clock=False)
            return first_paint, terminal.wait_for("FOUND-IT", nudge=self.nudge), terminal.megabytes()


def _medians(samples: list[tuple[float, float, float]]) -> list[float]:
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def large_logs(bench: Bench) -> Iterator[Row]:
    usual, large = (_write_log(bench.folder / f"{lines}.log", lines) for lines in (1_000_000, 10_000_000))
    # toolong needs an older Textual than ours.
    bench.run(uv_program(), "venv", "--python", sys.executable, bench.folder / "toolong")
    bench.run(
        uv_program(), "pip", "install", "--compile-bytecode", "--python", bench.folder / "toolong/bin/python", "toolong"
    )
    viewers = {
        "ours": Viewer([WORKBENCH, "view", usual]),
        "lnav": Viewer(["lnav", usual], nudge="n"),
        "toolong": Viewer([bench.folder / "toolong/bin/tl", usual], to_start="\x1b[H", to_hit="\x1b[B"),
        "ours, 10M": Viewer([WORKBENCH, "view", large]),
    }
    samples: dict[str, list[tuple[float, float, float]]] = {name: [] for name in viewers}
    for _ in range(3):
        for name, viewer in viewers.items():
            samples[name].append(viewer.measure(bench.folder / "viewer-home"))
    found = {name: _medians(values) for name, values in samples.items()}
    for index, (what, target, unit) in enumerate(
        [("first paint", 0.7, "s"), ("search", 0.5, "s"), ("memory", 1.0, "MB")]
    ):
        better = min(("lnav", "toolong"), key=lambda name: found[name][index])
        yield Row(f"Log of 1M lines: {what}", better, found["ours"][index], found[better][index], target, unit)
    for index, (what, target, unit) in enumerate(
        [("first paint", 1.5, "s"), ("search", 10, "s"), ("memory", 1.1, "MB")]
    ):
        yield Row(
            f"Log of 10M lines: {what}", "Ours at 1M", found["ours, 10M"][index], found["ours"][index], target, unit
        )
    large.unlink()


def _home_with(bench: Bench, count: int) -> dict[str, str]:
    """A home with that many copies of a real run and of a real stored wheel."""
    record = bench.workbench("run", bench.practice)
    home, entry = bench.folder / f"home-{count}", Path(record["wheels"][-1]["file"]).parent
    for number in range(1, count + 1):
        if not (home / f"runs/{number}").exists():
            shutil.copytree(record["folder"], home / f"runs/{number}")
            (home / f"runs/{number}/run.json").write_text(json.dumps(record | {"id": number}))
            copy = shutil.copytree(entry, home / f"store/{number}") / "entry.json"
            copy.write_text(json.dumps(json.loads(copy.read_text()) | {"key": str(number)}))
    return {"WORKBENCH_HOME": str(home)}


def many_runs(bench: Bench) -> Iterator[Row]:
    homes = [_home_with(bench, count) for count in (1000, 100)]

    def screen(name: str, text: str) -> Callable[[dict[str, str]], float]:
        def first_paint(home: dict[str, str]) -> float:
            Path(home["WORKBENCH_HOME"], "app.json").write_text(json.dumps({"recipe": {}, "screen": name}))
            with Terminal([WORKBENCH], None, **home) as app:
                return app.wait_for(text)

        return first_paint

    measures: list[tuple[str, Callable[[dict[str, str]], float], float]] = [
        ("first paint of Runs", screen("runs", "passed"), 1.5),
        ("first paint of Wheels", screen("wheels", "jax_practice_pjrt"), 1.5),
        ("`runs --json`", lambda home: timed(lambda: bench.workbench("runs", env=home)), 10),
        ("`wheels --json`", lambda home: timed(lambda: bench.workbench("wheels", env=home)), 10),
    ]
    for what, measure, target in measures:
        many, usual = bench.side_by_side(*(lambda _, home=home, measure=measure: measure(home) for home in homes))
        yield Row(f"1,000 runs and wheels: {what}", "Ours with 100", many, usual, target)


def key_presses(bench: Bench) -> Iterator[Row]:
    """In a real run's view, whose build prints 20,000 lines a second, and then in the same view once it has ended."""
    (script := bench.folder / "stream.py").write_text(_STREAM)
    command = [f"--build-command={word}" for word in ("{python}", script, "{xla}")]

    def slowest_in_twenty(app: Terminal) -> float:
        app.press("g")
        app.wait_for("line 1 ")
        delays = []
        for line in range(2, 152):
            app.rest(0.07)
            app.press("j")
            delays.append(app.wait_for(f"line {line} "))
        return statistics.quantiles(delays, n=20)[-1] * 1000

    with Terminal([WORKBENCH, "open", bench.practice, *command]) as app:
        app.wait_for("working tree")
        app.press("r")
        app.wait_for("pass_")
        streaming = slowest_in_twenty(app)
        if bench.workbench("show", "last")["status"] != "running":
            raise SystemExit("The stream ended before the last key was pressed.")
        app.wait_for("failed")
        app.rest(2)
        idle = slowest_in_twenty(app)
    yield Row("Key press while 20,000 lines a second arrive, 95th percentile", "The idle app", streaming, idle, 2, "ms")


def first_commits(bench: Bench) -> Iterator[Row]:
    author = bench.workbench("commits", bench.jax, "-n1")[0]
    clone = bench.workbench("plan", "--jax", f"{bench.jax}@HEAD", "--build=jax", "--until=build")["sources"]["jax"][
        "path"
    ]
    first_words = author["subject"][:12].strip()

    def ours(_: int) -> float:
        with Terminal([WORKBENCH, "open", "--jax", f"{bench.jax}@HEAD"]) as app:
            return app.wait_for(first_words)

    def tig(_: int) -> float:
        with Terminal(["tig"], clone) as other:
            return other.wait_for(first_words)

    def ours_until_keys_work(_: int) -> float:
        with Terminal([WORKBENCH, "open", "--jax", f"{bench.jax}@HEAD"]) as app:
            return app.wait_for("Search")

    mine, theirs, whole = bench.side_by_side(ours, tig, ours_until_keys_work, rounds=bench.rounds * 2)
    yield Row("Start to the first page of JAX's commits", "tig", mine, theirs, 1.2)
    yield Row("… to the whole screen, when keys are answered", "tig", whole, theirs, None)


def start_up(bench: Bench) -> Iterator[Row]:
    home = _home_with(bench, 100)
    commands = [[WORKBENCH, "--help"], [WORKBENCH, "runs"], [sys.executable, "-c", "import textual.app"]]
    sides = (lambda _, argv=argv: timed(lambda: bench.run(*argv, env=home)) for argv in commands)
    for_help, for_runs, textual = bench.side_by_side(*sides, rounds=bench.rounds * 4)
    yield Row("`workbench --help`", "`import textual.app`", for_help, textual, 0.6)
    yield Row("`workbench runs`, with 100 runs", "`import textual.app`", for_runs, textual, 0.6)
