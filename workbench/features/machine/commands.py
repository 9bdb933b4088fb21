"""Commands about this machine."""

import sys
from pathlib import Path
from typing import Any

import click
import msgspec

from workbench.base.errors import BadInput, NotReady
from workbench.base.settings import Home
from workbench.base.text import size
from workbench.base.vocabulary import Level, StageName
from workbench.cli.output import ProgressLine, json_option, print_checks, print_json, say
from workbench.cli.recipe_options import recipe_from, recipe_options, until_option
from workbench.cli.reports import print_table
from workbench.engine.features import runs_command
from workbench.features.machine.selftest import USUAL_RECIPE, SelfTest


@click.command()
@click.option(
    "--from",
    "saved",
    type=click.Path(path_type=Path, allow_dash=True),
    metavar="FILE",
    help="Read rocminfo's saved output.",
)
@json_option
def gpus(saved: Path | None, as_json: bool) -> int:

    from workbench.adapters.host.detect import detect_gpus, from_saved_output
    from workbench.adapters.host.rocm import find_rocm
    from workbench.base.typed_files import read_typed_text

    rocm = None if saved else find_rocm()
    if saved:
        text = (
            sys.stdin.buffer.read().decode(errors="replace")
            if saved == Path("-")
            else read_typed_text(saved, strict=False)
        )
        detection = from_saved_output(text)
    else:
        detection = detect_gpus(rocm)
    if as_json:
        print_json(msgspec.structs.asdict(detection) | {"rocm": rocm})
    else:
        if detection.gpus:
            rows = [
                (gpu.index, gpu.target, gpu.compute_units or "", size(gpu.memory) if gpu.memory else "",
                 gpu.name + (" (integrated)" if gpu.integrated else ""))
                for gpu in detection.gpus
            ]  # fmt: skip
            print_table(("GPU", "TARGET", "CUS", "MEMORY", "NAME"), rows)
            say(f"\nTargets: {', '.join(detection.targets)}")
        if not saved:
            say(f"ROCm: {rocm.version or 'of unknown version'} at {rocm.path}" if rocm else "ROCm: none found")
        for note in detection.notes:
            say(note, status="warning")
        if detection.problem:
            say(f"{detection.problem.message}\n    fix: {detection.problem.fix}", status="error")
    return NotReady.exit_code if detection.problem else 0


@click.command()
@recipe_options
@until_option
@click.option(
    "--fix", is_flag=True, help="Fetch patchelf, clang, Bazel or a Python where one is missing. Needs no root."
)
@json_option
def doctor(until: StageName, fix: bool, as_json: bool, **options: Any) -> int:
    from workbench.adapters.host.tools import fetch_tools
    from workbench.base.process import PlainConsole
    from workbench.features.machine.service import examine

    home, recipe = Home(), recipe_from(options)
    with ProgressLine() as progress:
        checks, downloads = examine(home, recipe, until, progress)
        if fix and downloads:
            home.create()
            fetch_tools(home, downloads, PlainConsole(lambda text: say(text, err=True)))
            checks, _ = examine(home, recipe, until, progress)
    if as_json:
        print_json({"checks": checks})
    else:
        print_checks(checks)
    return NotReady.exit_code if any(check.level == Level.ERROR for check in checks) else 0


@click.command()
@recipe_options
@json_option
def image(as_json: bool, **options: Any) -> None:
    from workbench.adapters.host.containers import Engine
    from workbench.engine.planning.manylinux import make_image, manylinux_recipe
    from workbench.engine.runs.console import LogConsole

    home, recipe = Home(), recipe_from(options)
    home.create()
    wanted = manylinux_recipe(home, recipe)
    make_image(home, Engine(home), wanted, LogConsole(sys.stderr.buffer, lambda: False))
    print_json({"image": wanted.tag}) if as_json else say(wanted.tag)


@click.command()
@recipe_options
@click.option(
    "--report", "path", type=click.Path(path_type=Path), default="workbench-selftest.md", help="The new file to write."
)
def selftest(path: Path, **options: Any) -> int:
    """By default it tests AMD's published 0.10.2 wheels, then builds and tests that release. Allow it two hours.
    With no GPU, it compiles with the published wheels offline.
    """
    recipe = recipe_from(options, USUAL_RECIPE)
    if path.exists():
        raise BadInput(f"{path} already exists.", "Give another --report.")
    if runs_command(recipe):
        raise BadInput("A self-test runs tests, not a command.", "Give another recipe.")
    test = SelfTest(recipe, path)
    test.run()
    say(f"Wrote {path}. It describes this machine, so read it before you share it.")
    return test.exit_code
