"""The commands for XLA's tools and for clangd."""

import os
import sys
from contextlib import redirect_stdout
from typing import Any

import click

from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.text import counted
from workbench.base.vocabulary import Level, StageName
from workbench.cli.output import ProgressLine, json_option, print_json, say
from workbench.cli.recipe_options import TakesCommand, recipe_from, recipe_options
from workbench.cli.starting import follow_until_done, plan_with_progress
from workbench.engine.records.launcher import launcher_for
from workbench.engine.records.plan import stored_plan
from workbench.engine.runs.launch import start_run
from workbench.features.xla_tests.clangd import write_database
from workbench.features.xla_tests.model import ToolPlan
from workbench.features.xla_tests.service import run_tool


@click.command(cls=TakesCommand)
@click.argument("name")
@recipe_options
def tool(name: str, command: tuple[str, ...], **options: Any) -> int:
    """NAME is hlo-opt, run_hlo_module, hlo_runner, or any program's name or label. It gets all that follows --."""
    if not name.strip():
        raise BadInput("The tool has no name.", "Try: workbench tool hlo-opt -- --help")
    home = Home()
    recipe = recipe_from(options | {"xla_tool": name})
    if launcher_for(recipe).runs_elsewhere:
        raise BadInput("This command runs the tool here.", f"On a cluster, use: workbench run --xla-tool {name}")
    plan = plan_with_progress(home, recipe, StageName.BUILD)
    job = plan[ToolPlan].xla_tool
    assert job is not None
    if not os.path.exists(job.folder):
        folder = start_run(home, plan)
        # Standard output belongs to the tool.
        with redirect_stdout(sys.stderr):
            if exit_code := follow_until_done(folder, as_json=False, detach=False):
                return exit_code
        job = stored_plan(folder)[ToolPlan].xla_tool or job
    return run_tool(home, recipe, job, list(command))


@click.command()
@recipe_options
@json_option
def clangd(as_json: bool, **options: Any) -> None:
    """Give it the flags of your tests, such as --gfx, so that Bazel stays warm."""
    with ProgressLine() as progress:
        database = write_database(Home(), recipe_from(options), progress)
    for message in database.warnings:
        say(f"warning: {message}", err=True)
    if as_json:
        print_json(database)
    else:
        say(f"{database.file} has the commands for {counted(database.entries, 'file')}.", status=Level.OK)
