"""Commands that plan, start and stop runs."""

import sys
import time
from typing import TYPE_CHECKING, Any

import click

from workbench.base.errors import BadInput, WorkbenchError
from workbench.base.settings import Home
from workbench.cli.completion import run_names
from workbench.cli.github import github_option, github_step
from workbench.cli.output import ProgressLine, json_option, print_checks, print_json, say
from workbench.cli.recipe_options import TakesCommand, recipe_from, recipe_options, until_option
from workbench.engine.recipe.model import Recipe

if TYPE_CHECKING:
    from workbench.engine.records.plan import Plan

detach_option = click.option("--detach", is_flag=True, help="Start it and return at once.")
run_argument = click.argument("name", metavar="RUN", shell_complete=run_names)


def _make_plan(home: Home, recipe: Recipe, until: str, *, reuse: bool = True) -> "Plan":
    from workbench.engine.planning.planner import make_plan

    with ProgressLine() as progress:
        return make_plan(home, recipe, until, progress, reuse=reuse)


@click.command(cls=TakesCommand)
@recipe_options
@until_option
@click.option("--script", is_flag=True, help="Print a shell script that does the same without the workbench.")
@json_option
def plan(until: str, script: bool, as_json: bool, **options: Any) -> None:
    """Show the commits, checks and exact commands of a run."""
    home = Home()
    made = _make_plan(home, recipe_from(options), until, reuse=not script)
    if script:
        from workbench.features.launch.script import ScriptWriter

        print_checks([check for check in made.checks if check.level == "error"], err=True)
        text = ScriptWriter(home, made).write()
        if as_json:
            print_json({"script": text})
        else:
            click.echo(text, nl=False)
    elif as_json:
        print_json(made)
    else:
        from workbench.engine.records.summary import plan_facts

        say("\n".join(f"{name:12}{value}" for name, value in plan_facts(made)) + "\n")
        print_checks(made.checks)
        say("\n" + "\n".join(f"# {step.stage}\n{step.shell_line()}" for step in made.steps))


watch_option = click.option("--watch", is_flag=True, help="Run again on every save in a working tree.")


@click.command(cls=TakesCommand)
@recipe_options
@until_option
@detach_option
@watch_option
@github_option
@json_option
def run(until: str, detach: bool, watch: bool, github: bool, as_json: bool, **options: Any) -> int:
    """Build, install, and run the tests or a command."""
    return start(recipe_from(options), until, detach=detach, watch=watch, github=github, as_json=as_json)


def start(
    recipe: Recipe,
    until: str,
    *,
    detach: bool = False,
    watch: bool = False,
    github: bool = False,
    as_json: bool = False,
) -> int:
    from workbench.cli.follow import attend
    from workbench.engine.runs.launch import start_run

    home = Home()
    if watch and detach:
        raise BadInput("--watch needs this terminal, so it can't go with --detach.", "Leave one out.")
    if watch:
        return _watch(home, recipe, until, as_json=as_json)
    with github_step(github):
        return attend(
            home, start_run(home, _make_plan(home, recipe, until)), as_json=as_json, detach=detach, github=github
        )


def _watch(home: Home, recipe: Recipe, until: str, *, as_json: bool) -> int:
    from workbench.cli.follow import follow_log, print_record
    from workbench.engine.runs.launch import cancel_run
    from workbench.engine.runs.watch import POLL_SECONDS, Watch

    watch = Watch(home, recipe, until)
    watch.poll()
    last_poll = time.monotonic()

    def is_unchanged() -> bool:
        nonlocal last_poll
        if time.monotonic() - last_poll < POLL_SECONDS:
            return True
        try:
            return watch.poll() is None
        except WorkbenchError as error:
            say(f"error: {error}", err=True)
            return True
        finally:
            last_poll = time.monotonic()

    try:
        while folder := watch.run:
            say(f"Run {folder.id}.", err=True)
            record = follow_log(folder, sys.stderr, is_unchanged)
            if record.is_live:
                say(f"A newer save replaces run {folder.id}.", err=True)
                continue
            if not as_json:
                print_record(home, record, as_json=False)
            say(f"Watching {' and '.join(str(checkout.path) for checkout in watch.checkouts)}. Ctrl+C stops.", err=True)
            while is_unchanged():
                time.sleep(POLL_SECONDS / 3)
    except KeyboardInterrupt:
        if watch.run:
            record = cancel_run(watch.run)
            if as_json:
                print_json(record)
    return 130


@click.command()
@run_argument
@click.option("--failed", is_flag=True, help="Only the tests that did not pass.")
@detach_option
@json_option
def rerun(name: str, failed: bool, detach: bool, as_json: bool) -> int:
    """Repeat a run with the very same sources, edits included."""
    from workbench.cli.follow import attend
    from workbench.engine.records.folder import find_run
    from workbench.engine.runs.launch import plan_rerun, start_run

    home = Home()
    made = plan_rerun(home, find_run(home, name), only_failed=failed)
    return attend(home, start_run(home, made), as_json=as_json, detach=detach)


@click.command()
@run_argument
@json_option
def wait(name: str, as_json: bool) -> int:
    """Wait for a run to end, and exit as it did."""
    from workbench.cli.follow import follow_log, print_record
    from workbench.engine.records.folder import find_run

    home = Home()
    record = follow_log(find_run(home, name), None)
    print_record(home, record, as_json=as_json)
    return record.exit_code


@click.command()
@run_argument
@json_option
def cancel(name: str, as_json: bool) -> None:
    """Stop a run. Bazel stays warm."""
    from workbench.engine.records.folder import find_run
    from workbench.engine.runs.launch import cancel_run

    record = cancel_run(find_run(Home(), name))
    ended = "is cancelled" if record.status == "cancelled" else f"had already ended: {record.status}"
    if as_json:
        print_json(record)
    else:
        say(f"Run {record.id} {ended}.")


COMMANDS = [plan, run, rerun, wait, cancel]
