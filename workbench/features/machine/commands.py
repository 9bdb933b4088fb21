"""Commands about this machine."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import click
import msgspec

from workbench.adapters.host.load import Load
from workbench.base.errors import NotReady
from workbench.base.process import PlainConsole
from workbench.base.reports.blocks import Checks
from workbench.base.settings import Home
from workbench.base.typed_files import read_typed_text
from workbench.base.vocabulary import Level, StageName
from workbench.cli.output import ProgressLine, json_option, print_json, say
from workbench.cli.recipe_options import recipe_from, recipe_options, until_option
from workbench.cli.reports import print_report
from workbench.features.machine import service
from workbench.features.machine.model import Hardware
from workbench.features.machine.report import hardware_report
from workbench.features.machine.selftest import USUAL_RECIPE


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
    hardware = service.hardware_in(_read_file_or_stdin(saved)) if saved else service.find_hardware()
    load = None if saved else service.measure_load(Home(), hardware.detection.gpus)
    if as_json:
        print_json(_hardware_json(hardware, load))
    else:
        print_report(hardware_report(hardware, load))
    return NotReady.exit_code if hardware.detection.problem else 0


def _hardware_json(hardware: Hardware, load: Load | None) -> dict[str, Any]:
    usages = dict(load.gpus) if load else {}
    listed = [msgspec.structs.asdict(gpu) | {"usage": usages.get(gpu)} for gpu in hardware.detection.gpus]
    added = {"gpus": listed, "rocm": hardware.rocm, "host": load.host if load else None}
    return msgspec.structs.asdict(hardware.detection) | added


def _read_file_or_stdin(path: Path) -> str:
    if path == Path("-"):
        return sys.stdin.buffer.read().decode(errors="replace")
    return read_typed_text(path, strict=False)


@click.command()
@recipe_options
@until_option
@click.option(
    "--fix", is_flag=True, help="Fetch patchelf, clang, Bazel or a Python where one is missing. Needs no root."
)
@json_option
def doctor(until: StageName, fix: bool, as_json: bool, **options: Any) -> int:
    home = Home()
    recipe = recipe_from(options)
    with ProgressLine() as progress:
        examination = service.examine(home, recipe, until, progress)
        if fix and examination.downloads:
            service.fetch_missing(home, examination.downloads, PlainConsole(partial(say, err=True)))
            examination = service.examine(home, recipe, until, progress)
    if as_json:
        print_json({"checks": examination.checks})
    else:
        print_report([Checks(examination.checks)])
    has_error = any(check.level == Level.ERROR for check in examination.checks)
    return NotReady.exit_code if has_error else 0


@click.command()
@recipe_options
@json_option
def image(as_json: bool, **options: Any) -> None:
    name = service.make_manylinux_image(Home(), recipe_from(options), sys.stderr.buffer)
    if as_json:
        print_json({"image": name})
    else:
        say(name)


@click.command()
@recipe_options
@click.option(
    "--report", "path", type=click.Path(path_type=Path), default=service.SELFTEST_FILE, help="The new file to write."
)
def selftest(path: Path, **options: Any) -> int:
    """By default it tests AMD's published 0.10.2 wheels, then builds and tests that release. Allow it two hours.
    With no GPU, it compiles with the published wheels offline.
    """
    return service.run_selftest(print_report, recipe_from(options, USUAL_RECIPE), path)
