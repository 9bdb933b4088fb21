"""How quickly the app and the commands answer."""

import json
import shutil
import statistics
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.bench import WORKBENCH, Bench, Row, Terminal, timed
from benchmarks.stand_in_gpus import StandInGpus
from workbench.adapters.host.tools import uv_program

_IDLE_SECONDS = 45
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


class LogFigures(NamedTuple):
    first_key_seconds: float
    search_seconds: float
    megabytes: float


class Viewer(NamedTuple):
    argv: list[str | Path]
    to_start: str = "g"
    to_hit: str = "\r"
    # lnav finds a distant hit, but goes there only when asked for the next one.
    nudge: str = ""

    def measure(self, home: Path) -> LogFigures:
        with self._open(home) as terminal:
            terminal.wait_for("Compiling")
            # Each viewer answers / with a search field, which shows the letter that is typed next.
            terminal.press("/", restart_clock=False)
            first_key = terminal.wait_for("Z", nudge="Z")
        with self._open(home) as terminal:
            terminal.wait_for("Compiling")
            for keys, pause in (("", 4), (self.to_start, 1), ("/", 0.5), ("needle", 0.05)):
                terminal.press(keys)
                terminal.rest(pause)
            terminal.press(self.to_hit, restart_clock=False)
            search = terminal.wait_for("FOUND-IT", nudge=self.nudge)
            return LogFigures(first_key, search, terminal.megabytes())

    def _open(self, home: Path) -> Terminal:
        home.mkdir(exist_ok=True)
        # lnav would reopen at the last search's hit.
        for session in home.rglob("view-info-*"):
            session.unlink()
        return Terminal(self.argv, HOME=str(home), XDG_CONFIG_HOME=str(home))


class LogGoal(NamedTuple):
    what: str
    unit: str
    against_others: float
    at_ten_times_the_size: float


# In the order of `LogFigures`.
_LOG_GOALS = [
    LogGoal("first answered key", "s", 0.7, 1.5),
    LogGoal("search", "s", 0.5, 10),
    LogGoal("memory", "MB", 1.0, 1.1),
]


def _medians(samples: list[LogFigures]) -> list[float]:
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
    samples: dict[str, list[LogFigures]] = {name: [] for name in viewers}
    for _ in range(3):
        for name, viewer in viewers.items():
            samples[name].append(viewer.measure(bench.folder / "viewer-home"))
    found = {name: _medians(values) for name, values in samples.items()}
    ours = found["ours"]
    for index, goal in enumerate(_LOG_GOALS):
        better = min(("lnav", "toolong"), key=lambda name: found[name][index])
        yield Row(
            f"Log of 1M lines: {goal.what}", better, ours[index], found[better][index], goal.against_others, goal.unit
        )
    for index, goal in enumerate(_LOG_GOALS):
        at_10m = found["ours, 10M"][index]
        yield Row(
            f"Log of 10M lines: {goal.what}", "Ours at 1M", at_10m, ours[index], goal.at_ten_times_the_size, goal.unit
        )
    large.unlink()


def _home_with(bench: Bench, count: int) -> dict[str, str]:
    """Return the variables that lead to a home with that many copies of a real run and of a real stored wheel."""
    record = bench.workbench("run", bench.practice)
    home = bench.folder / f"home-{count}"
    entry = Path(record["wheels"][-1]["file"]).parent
    for number in range(1, count + 1):
        if not (home / f"runs/{number}").exists():
            shutil.copytree(record["folder"], home / f"runs/{number}")
            (home / f"runs/{number}/run.json").write_text(json.dumps(record | {"id": number}))
            copy = shutil.copytree(entry, home / f"store/{number}") / "entry.json"
            copy.write_text(json.dumps(json.loads(copy.read_text()) | {"key": str(number)}))
    return {"WORKBENCH_HOME": str(home)}


def many_runs(bench: Bench) -> Iterator[Row]:
    homes = [_home_with(bench, count) for count in (1000, 100)]

    def screen(key: str, text: str) -> Callable[[dict[str, str]], float]:
        def first_key(home: dict[str, str]) -> float:
            Path(home["WORKBENCH_HOME"], "app.json").write_text(json.dumps({"recipe": {}}))
            with Terminal([WORKBENCH], None, **home) as app:
                app.wait_for("Next run")
                app.press(key, restart_clock=False)
                app.wait_for(text)
                app.press("?", restart_clock=False)
                return app.wait_for("Enter does it")

        return first_key

    measures: list[tuple[str, Callable[[dict[str, str]], float], float]] = [
        ("first answered key on Runs", screen("4", "✓ passed"), 1.5),
        ("first answered key on Wheels", screen("5", "jax_practice_pjrt"), 1.5),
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
        app.wait_for("Next run")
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
    """From the start until j, pressed as soon as the commits show, has moved to the second one."""
    source = f"{bench.jax}@HEAD"
    newest, second = bench.workbench("commits", bench.jax, "-n2")
    clone = bench.workbench("plan", "--jax", source, "--build=jax", "--until=build")["sources"]["jax"]["path"]
    # Each list has 7 digits of a hash, and 12 show for the current commit.
    second_is_current = second["commit"][:12]

    def first_key(terminal: Terminal) -> float:
        with terminal:
            terminal.wait_for(newest["subject"][:12].strip())
            terminal.press("j", restart_clock=False)
            return terminal.wait_for(second_is_current)

    def ours(_round: int) -> float:
        terminal = Terminal([WORKBENCH, "open", "--jax", source])
        terminal.wait_for("Next run")
        terminal.press("1", restart_clock=False)
        terminal.wait_for("Subject")
        return first_key(terminal)

    def bare(_round: int) -> float:
        script = Path(__file__).with_name("bare_textual.py")
        return first_key(Terminal([sys.executable, script, clone]))

    def tig(_round: int) -> float:
        with Terminal(["tig"], clone) as terminal:
            terminal.wait_for(second["subject"][:20])
            terminal.forget_output()
            terminal.press("j", restart_clock=False)
            # It draws the row again, with the cursor on it.
            return terminal.wait_for(second["subject"][:20])

    mine, of_bare, of_tig = bench.side_by_side(ours, bare, tig, rounds=bench.rounds * 2)
    yield Row("Start, through Home, to the first answered key on JAX's commits", "A bare Textual app", mine, of_bare, 2)
    yield Row("… the same", "tig", mine, of_tig, None)


def idle_home(bench: Bench) -> Iterator[Row]:
    """The CPU time of the app and its children, on Home with 100 runs and eight GPUs whose load keeps changing."""
    home = _home_with(bench, 100)
    gpus = StandInGpus(bench.folder / "gpus")
    with Terminal(gpus.command("open", bench.practice), None, **home, **gpus.variables) as app:
        app.wait_for("GPU 6")
        app.wait_for("Ready")
        app.rest(3)
        process = psutil.Process(app.pid)
        before = sum(process.cpu_times()[:4])
        for _ in range(_IDLE_SECONDS):
            gpus.change_load()
            app.rest(1)
        percent = 100 * (sum(process.cpu_times()[:4]) - before) / _IDLE_SECONDS
    yield Row("Home, idle with eight GPUs", "One core", percent, 100, 0.03, "%")


def start_up(bench: Bench) -> Iterator[Row]:
    home = _home_with(bench, 100)
    commands = [[WORKBENCH, "--help"], [WORKBENCH, "runs"], [sys.executable, "-c", "import textual.app"]]
    sides = (lambda _, argv=argv: timed(lambda: bench.run(*argv, env=home)) for argv in commands)
    for_help, for_runs, textual = bench.side_by_side(*sides, rounds=bench.rounds * 4)
    yield Row("`workbench --help`", "`import textual.app`", for_help, textual, 0.6)
    yield Row("`workbench runs`, with 100 runs", "`import textual.app`", for_runs, textual, 0.6)
