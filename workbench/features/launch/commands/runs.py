"""Commands that plan, start and stop runs."""

from typing import Any

import click

from workbench.base.settings import Home
from workbench.base.vocabulary import Level, StageName, Status
from workbench.cli.github import github_option
from workbench.cli.output import json_option, print_checks, print_json, say
from workbench.cli.recipe_options import (
    TakesCommand,
    detach_option,
    recipe_from,
    recipe_options,
    run_argument,
    until_option,
    watch_option,
)
from workbench.cli.starting import plan_with_progress, start


@click.command(cls=TakesCommand)
@recipe_options
@until_option
@click.option("--script", is_flag=True, help="Print a shell script that does the same without the workbench.")
@json_option
def plan(until: StageName, script: bool, as_json: bool, **options: Any) -> None:
    home = Home()
    made = plan_with_progress(home, recipe_from(options), until, reuse=not script)
    if script:
        from workbench.features.launch.script import ScriptWriter

        print_checks([check for check in made.checks if check.level == Level.ERROR], err=True)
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
@detach_option
@json_option
def rerun(name: str, failed: bool, detach: bool, as_json: bool) -> int:
    from workbench.cli.follow import follow_until_done
    from workbench.engine.records.folder import find_run
    from workbench.engine.runs.launch import start_run
    from workbench.features.launch.service import plan_rerun

    home = Home()
    made = plan_rerun(home, find_run(home, name), only_failed=failed)
    return follow_until_done(home, start_run(home, made), as_json=as_json, detach=detach)


@click.command()
@run_argument
@json_option
def wait(name: str, as_json: bool) -> int:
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
    from workbench.engine.records.folder import find_run
    from workbench.engine.runs.launch import cancel_run

    record = cancel_run(find_run(Home(), name))
    ended = "is cancelled" if record.status == Status.CANCELLED else f"had already ended: {record.status}"
    if as_json:
        print_json(record)
    else:
        say(f"Run {record.id} {ended}.")
