"""The whole path on the user's own hardware, through the very commands that they would type."""

import json
import platform
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import click

from workbench.cli.output import say
from workbench.cli.recipe_options import recipe_from, recipe_options
from workbench.errors import BadInput
from workbench.recipe.model import Recipe
from workbench.text import MARKS, duration, fenced, markdown_table, plain

_USUAL = Recipe(jax="ROCm/jax@rocm-jaxlib-v0.10.2", suite=["quick"], env="selftest")
_PROGRAM = "import jax; print(jax.devices(), jax.jit(lambda x: x @ x.T)(jax.numpy.ones((64, 64))).sum())"


def _trials(recipe: Recipe) -> list[tuple[str, list[str]]]:
    """The quick ones come first, so that a report has something to say even if the build is cut short."""
    import msgspec

    from workbench.recipe.writing import as_flags

    flags, trials = as_flags(recipe), []
    if recipe.backend == "rocm":
        published = as_flags(
            msgspec.structs.replace(recipe, build=["none"], prebuilt_version=recipe.prebuilt_version or "0.10.2")
        )
        trials += [("Find the GPUs", ["gpus"]), ("Test the published wheels", ["run", *published])]
    debugged = ["--dump-hlo", "--profile", "--xla-log=hlo_pass_pipeline=1", "--", "python", "-c", _PROGRAM]
    return [
        *trials,
        ("Check the machine", ["doctor", "--fix", *flags]),
        ("Build, install and test", ["run", *flags]),
        ("Verify the install", ["verify"]),
        ("Run a program with logs, dumps and a trace", ["run", *flags, *debugged]),
        ("Read its dumps", ["hlo", "last"]),
        ("Run a command in the environment", ["exec", "--", "python", "-c", _PROGRAM]),
    ]


@click.command()
@recipe_options
@click.option(
    "--report", "path", type=click.Path(path_type=Path), default="workbench-selftest.md", help="The new file to write."
)
def selftest(path: Path, **options: Any) -> int:
    """Try the whole path on this machine, and write a report to send.

    By default it tests AMD's published 0.10.2 wheels, then builds and tests that release. Allow it two hours.
    """
    from importlib import metadata

    from workbench.runs.report import fit_to_send

    recipe = recipe_from(options, _USUAL)
    if path.exists() or recipe.runs_command:
        raise BadInput(
            f"{path} already exists." if path.exists() else "A self-test runs tests, not a command.",
            "Give another --report or recipe.",
        )
    heading = f"# Self-test of workbench {metadata.version('jax-rocm-workbench')}\n\n"
    heading += f"{platform.platform()}, Python {platform.python_version()}"
    rows, details, code = [], [], 0
    for title, arguments in _trials(recipe):
        say(f"{title}: workbench {shlex.join(arguments)}", status="running")
        began, done = time.monotonic(), _workbench(arguments)
        status, code = "failed" if done.returncode else "passed", code or done.returncode
        rows.append((title, f"{MARKS[status]} {status}", duration(time.monotonic() - began)))
        said = done.stdout + done.stderr * bool(done.returncode)
        details += [f"## {title}", fenced(plain(f"$ workbench {shlex.join(arguments)}\n{said[-6000:]}"))]
        path.write_text(
            fit_to_send("\n\n".join([heading, markdown_table(("Trial", "Result", "Time"), rows), *details]) + "\n")
        )
        say(f"{title}: {status}", status=status)
        if done.returncode and title.startswith("Build") and not _has_installed():
            break
    say(f"Wrote {path}. Please read it, then send it to us.")
    return code


def _workbench(arguments: list[str]) -> subprocess.CompletedProcess[str]:
    argv = [sys.executable, "-P", "-m", "workbench", *arguments]
    return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", check=False)


def _has_installed() -> bool:
    record = json.loads(_workbench(["show", "last", "--json"]).stdout)
    return bool(record.get("env")) and any(wheel["origin"] != "prebuilt" for wheel in record["wheels"])
