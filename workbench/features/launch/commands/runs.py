"""Commands that plan, start and stop runs."""

from typing import Any

import click

from workbench.base.errors import BadInput
from workbench.base.reports.blocks import Checks
from workbench.base.settings import Home
from workbench.base.vocabulary import StageName
from workbench.cli.completion import run_argument
from workbench.cli.github import github_option
from workbench.cli.output import json_option, print_json
from workbench.cli.recipe_options import (
    TakesCommand,
    detach_option,
    flags_from,
    key_options,
    recipe_from,
    recipe_options,
    until_option,
    watch_option,
)
from workbench.cli.reports import print_report
from workbench.cli.starting import follow_until_done, plan_with_progress, start
from workbench.engine.features import provider_of, workload_of
from workbench.engine.recipe.model import DEBUG_KEYS
from workbench.engine.records.folder import find_run
from workbench.engine.records.plan import Plan
from workbench.engine.runs.launch import start_run
from workbench.features.launch.report import plan_report
from workbench.features.launch.script import ScriptWriter
from workbench.features.launch.service import plan_rerun


@click.command(cls=TakesCommand)
@recipe_options
@until_option
@click.option("--script", is_flag=True, help="Print a shell script that does the same without the workbench.")
@json_option
def plan(until: StageName, script: bool, as_json: bool, **options: Any) -> None:
    home = Home()
    planned = plan_with_progress(home, recipe_from(options), until, reuse=not script)
    if script:
        _print_script(home, planned, as_json)
    elif as_json:
        print_json(planned)
    else:
        print_report(plan_report(planned))


def _print_script(home: Home, planned: Plan, as_json: bool) -> None:
    if provider_of(workload_of(planned.recipe)).unused_stages or planned.recipe.installed:
        raise BadInput("--script is for runs that install wheels.", "Without it, the plan lists the commands.")
    print_report([Checks(planned.errors)], err=True)
    script = ScriptWriter(home, planned).write()
    if as_json:
        print_json({"script": script})
    else:
        click.echo(script, nl=False)


@click.command(cls=TakesCommand)
@recipe_options
@until_option
@detach_option
@watch_option
@github_option
@json_option
def run(until: StageName, detach: bool, watch: bool, github: bool, as_json: bool, **options: Any) -> int:
    return start(recipe_from(options), until, detach=detach, watch=watch, github=github, as_json=as_json)


@click.command()
@run_argument
@click.option("--failed", is_flag=True, help="Only the tests that did not pass.")
@click.option("--test", "only_test", default="", metavar="ID", help="Only this test, as 'workbench results' names it.")
@click.option("--fix", is_flag=True, help="With the settings that 'workbench explain' names for its failure.")
@key_options(("xla_flag", "set_env", "gpus", "fresh", *DEBUG_KEYS))
@detach_option
@json_option
def rerun(name: str, failed: bool, only_test: str, fix: bool, detach: bool, as_json: bool, **options: Any) -> int:
    home = Home()
    folder = find_run(home, name)
    planned = plan_rerun(home, folder, only_failed=failed, only_test=only_test, with_fix=fix, flags=flags_from(options))
    return follow_until_done(start_run(home, planned), as_json=as_json, detach=detach)
