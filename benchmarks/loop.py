"""The edit loop, going back, a new environment, and the cost of watching a build."""

import os
import re
import shutil
import stat
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.bench import JAX_RELEASE, WORKBENCH, Bench, Row, Terminal, timed
from workbench.adapters.envs.smoke import SCRIPT

_HEAVY_FILES = 24
_LOOP_ROUNDS = 9


def _build_step(bench: Bench, *recipe: str | Path) -> Any:
    """Return the recipe's build step. Stored wheels need none, so an option is added and taken out again."""
    steps = bench.workbench("plan", *recipe, "--bazel-option=--nostamp")["steps"]
    step = next(step for step in steps if step["stage"] == "build")
    step["argv"].remove("--bazel_options=--nostamp")
    return step


class ByHand:
    """A second practice project with its own warm Bazel server and virtual environment, driven as a script would."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.project = bench.folder / "by-hand"
        self.python = self.project / "venv/bin/python"
        self.actions = 0
        step = _build_step(bench, bench.practice)
        self._bazel = next(word for word in step["argv"] if word.startswith("--bazel_path="))
        if not self.project.exists():
            bench.workbench("practice", self.project)
            bench.run(sys.executable, "-m", "venv", self.project / "venv")
            bench.run(self.python, "-m", "pip", "install", f"jax=={JAX_RELEASE}", "pytest")

    def build_and_install(self) -> None:
        jax = self.project / "jax"
        options = [
            self._bazel,
            "--local_xla_path=../xla",
            f"--bazel_startup_options=--output_user_root={self.project}/bazel",
        ]
        output = self.bench.run(
            sys.executable,
            "build/build.py",
            "build",
            *options,
            "--bazel_options=--repo_env=ML_WHEEL_TYPE=release",
            cwd=jax,
        )
        self.actions = sum(map(int, re.findall(r"(\d+) local", output)))
        self.bench.run(self.python, "-m", "pip", "install", "--force-reinstall", "--no-deps", *jax.glob("dist/*.whl"))

    def test(self) -> None:
        self.bench.run(self.python, SCRIPT, "cpu", env={"JAX_PLATFORMS": "cpu"})
        self.bench.run(
            self.python, "-P", "-m", "pytest", "-q", "tests", cwd=self.project / "jax", env={"JAX_PLATFORMS": "cpu"}
        )


def _edit(project: Path) -> None:
    """Add a line that changes the compiled code, and that no cache has seen."""
    with (project / "xla/xla/runtime/reduce.cc").open("a") as source:
        source.write(f"long edit_{time.time_ns()}() {{ return 1; }}\n")


def edit_loop(bench: Bench) -> Iterator[Row]:
    hand = ByHand(bench)
    records: list[Any] = []

    def ours(_: int) -> float:
        _edit(bench.practice)
        return timed(lambda: records.append(bench.workbench("run", bench.practice, "--xla", bench.practice / "xla")))

    def theirs(_: int) -> float:
        _edit(hand.project)
        return timed(hand.build_and_install) + timed(hand.test)

    mine, by_hand = bench.side_by_side(ours, theirs, rounds=_LOOP_ROUNDS)
    yield Row("One-line `.cc` edit, to a test result", "By hand", mine, by_hand, 0.8)
    yield Row("… Bazel actions", "By hand", records[-1]["build"]["actions_run"], hand.actions, 1, "")
    for project in (bench.practice, hand.project):
        bench.run("git", "checkout", ".", cwd=project / "xla")


def going_back(bench: Bench) -> Iterator[Row]:
    hand = ByHand(bench)
    refs = ("known-good", "main")
    records: list[Any] = []
    for ref in reversed(refs):
        bench.workbench("run", bench.practice, "--jax", ref, "--until", "install")
    pins = [bench.workbench("commits", f"{bench.practice}/jax@{ref}", "-n1")[0]["xla"]["commit"] for ref in refs]

    def ours(number: int) -> float:
        arguments = ["--jax", refs[1 - number % 2], "--until", "install"]
        return timed(lambda: records.append(bench.workbench("run", bench.practice, *arguments)))

    def theirs(number: int) -> float:
        def check_out() -> None:
            bench.run("git", "checkout", refs[1 - number % 2], cwd=hand.project / "jax")
            bench.run("git", "checkout", pins[1 - number % 2], cwd=hand.project / "xla")

        return timed(check_out) + timed(hand.build_and_install)

    mine, by_hand = bench.side_by_side(ours, theirs, rounds=_LOOP_ROUNDS)
    calls = sum(record["build"] is not None for record in records)
    yield Row("Back to a built commit, until installed", "By hand, warm Bazel", mine, by_hand, 0.5)
    yield Row("… runs that called Bazel", "None", calls, 0, 1, "")


def _new_megabytes(folder: Path) -> float:
    """Return the space that a folder takes. A hard link to a file that was already there takes none."""
    entries = (os.lstat(path) for path in folder.rglob("*"))
    return sum(found.st_blocks * 512 for found in entries if found.st_nlink == 1 or stat.S_ISDIR(found.st_mode)) / 1e6


def new_environment(bench: Bench) -> Iterator[Row]:
    recipe = ["--build=none", f"--prebuilt-version={JAX_RELEASE}", "--rocm-major=7", "--gfx=gfx942", "--until=install"]
    wheels = [wheel["file"] for wheel in bench.workbench("run", *recipe, "--env=first")["wheels"]]
    # pip gets every file from a local folder, which is kinder to it than its own cache.
    cache = bench.folder / "pip-wheels"
    bench.run(sys.executable, "-m", "pip", "download", "--dest", cache, *wheels)
    disk = {}

    def ours(number: int) -> float:
        seconds = timed(lambda: bench.workbench("run", *recipe, f"--env=new-{number}"))
        disk["ours"] = _new_megabytes(bench.folder / f"home/envs/new-{number}")
        return seconds

    def theirs(_: int) -> float:
        venv = bench.folder / "pip-venv"
        seconds = timed(lambda: bench.run(sys.executable, "-m", "venv", venv))
        seconds += timed(lambda: bench.run(venv / "bin/pip", "install", "--no-index", "--find-links", cache, *wheels))
        disk["theirs"] = _new_megabytes(venv)
        shutil.rmtree(venv)
        return seconds

    mine, with_pip = bench.side_by_side(ours, theirs, rounds=3, warm_up=False)
    yield Row(f"A new environment with the four real {JAX_RELEASE} wheels", "`venv` and `pip`", mine, with_pip, 0.15)
    yield Row("… extra disk", "`venv` and `pip`", disk["ours"], disk["theirs"], 0.05, "MB")


def watched_build(bench: Bench) -> Iterator[Row]:
    """Both sides run the plan's very command, in the same folder, against the same server."""
    recipe: list[str | Path] = [bench.practice, "--xla", bench.practice / "xla"]
    step = _build_step(bench, *recipe)

    def write_sources(xla: Path, count: int = _HEAVY_FILES) -> None:
        for number in range(count):
            body = 'return std::regex_match("a", std::regex("a"));'
            (xla / f"xla/runtime/heavy_{number}.cc").write_text(
                f"#include <regex>\nbool f{time.time_ns()}() {{ {body} }}\n"
            )

    def ours(_: int) -> float:
        write_sources(bench.practice / "xla")
        with Terminal([WORKBENCH, "open", *recipe]) as app:
            app.wait_for("Next run")
            app.rest(1)
            app.press("r")
            return app.wait_for("✓ build", timeout=900)

    def theirs(_: int) -> float:
        write_sources(Path(step["cwd"]).with_name("xla"))
        return timed(lambda: bench.run(*step["argv"], cwd=step["cwd"], env=step["env"]))

    def settled(number: int) -> float:
        seconds = ours(number)
        bench.workbench("wait", "last")
        return seconds

    mine, bare = bench.side_by_side(settled, theirs, rounds=4, warm_up=False)
    bench.run("git", "clean", "-fq", cwd=bench.practice / "xla")
    yield Row("A long build, from the key press, with the app attached", "The same command, bare", mine, bare, 1.05)
