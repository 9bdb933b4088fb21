"""The trace command."""

import click

from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.cli.output import json_option, print_json
from workbench.cli.reports import print_report
from workbench.features.trace.matching import compare_profiles
from workbench.features.trace.report import comparison_report, profile_report
from workbench.features.trace.service import profile_named


@click.command()
@click.argument("names", nargs=-1, required=True, metavar="RUN_OR_FILE [RUN_OR_FILE]", type=click.Path(readable=False))
@click.option("--module", default="", help="Only the kernels of the modules whose name holds this.")
@click.option(
    "--steps",
    type=click.IntRange(1, 10**9),
    multiple=True,
    metavar="N",
    help="The steps in the profile, if the count is wrong. Give it twice for two profiles that differ.",
)
@click.option("--top", type=click.IntRange(0), default=20, metavar="N", help="The rows to show: 20, or with 0 all.")
@click.option("--with-setup", is_flag=True, help="Also show the kernels that ran only outside the steps.")
@json_option
def trace(
    names: tuple[str, ...], module: str, steps: tuple[int, ...], top: int, with_setup: bool, as_json: bool
) -> None:
    """It takes a run that had --profile, a .xplane.pb, a .trace.json.gz, or a folder that holds them."""
    if len(names) > 2:
        raise BadInput("A comparison is of two profiles.", "Give one or two.")
    if len(steps) > len(names):
        raise BadInput("There are more --steps than profiles.", "Give it once, or once for each profile.")
    first = profile_named(Home(), names[0], module=module, steps=steps[0] if steps else None)
    if len(names) == 1:
        if as_json:
            print_json(first)
        else:
            print_report(profile_report(first, top or None, steps_only=not with_setup))
        return
    second = profile_named(Home(), names[1], module=module, steps=steps[-1] if steps else None)
    comparison = compare_profiles(first, second, steps_only=not with_setup)
    if as_json:
        print_json(comparison)
    else:
        print_report(comparison_report(first, second, comparison, top or None))
