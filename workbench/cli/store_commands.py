"""Commands about stored wheels and environments."""

import time
from pathlib import Path

import click

from workbench.cli.completion import environment_names
from workbench.cli.output import json_option, print_json, print_table, say
from workbench.cli.run_commands import run_argument
from workbench.errors import BadInput
from workbench.settings import Home, parse_size
from workbench.text import ago, size


@click.command()
@json_option
def wheels(as_json: bool) -> None:
    """List the stored wheels, and which environments use them."""
    import msgspec

    from workbench.runs.cleanup import wheel_users
    from workbench.wheels.store import Store

    home = Home()
    store, users = Store(home), wheel_users(home)
    entries = store.entries()
    if as_json:
        extra = [
            {"file": str(store.file(e)), "last_used": store.last_used(e), "envs": users.get(e.key, [])} for e in entries
        ]
        print_json([msgspec.structs.asdict(entry) | more for entry, more in zip(entries, extra, strict=True)])
    elif not entries:
        say("No wheels are stored yet. A run stores what it builds or downloads.")
    else:
        rows = [
            (
                e.title,
                size(e.size),
                e.run or "",
                ago(time.time() - store.last_used(e)),
                ", ".join(users.get(e.key, [])),
                e.origin,
            )
            for e in entries
        ]
        print_table(("WHEEL", "SIZE", "RUN", "USED", "ENVIRONMENTS", "FROM"), rows)


@click.command()
@json_option
def envs(as_json: bool) -> None:
    """List the environments, and the wheels in them."""
    from workbench.envs.environment import list_environments

    states = list_environments(Home())
    if as_json:
        print_json(
            [{"name": s.spec.name, "python": s.spec.python, "wheels": s.wheels, "previous": s.previous} for s in states]
        )
        return
    for state in states:
        say(f"{state.spec.name}  {state.spec.python}")
        say("\n".join(f"    {Path(wheel.file).name}  {wheel.sha256[:10]}" for wheel in state.wheels) or "    no wheels")
    if not states:
        say("There are no environments yet. A run makes one.")


@click.command()
@click.argument("env", shell_complete=lambda _context, _parameter, typed: environment_names(typed))
@click.argument("name", metavar="[RUN]", required=False)
@click.option("--back", is_flag=True, help="Roll back to the wheels that it had before.")
@click.option("--original", is_flag=True, help="Put back the packages that --into replaced in your own environment.")
@json_option
def switch(env: str, name: str | None, back: bool, original: bool, as_json: bool) -> None:
    """Give an environment an earlier run's wheels, without building."""
    from workbench.envs.environment import named_environment
    from workbench.process import PlainConsole
    from workbench.runs import switch as switching
    from workbench.runs.folder import find_run

    if back + original + bool(name) != 1:
        raise BadInput("Say which wheels to switch to.", "Give one of a run, --back and --original.")
    home = Home()
    environment, console = named_environment(home, env), PlainConsole(lambda text: say(text, err=True))
    if name:
        record = find_run(home, name).record()
        if not record.wheels:
            raise BadInput(f"Run {record.id} has no wheels.", "'workbench wheels' shows which runs built some.")
        switching.switch(environment, switching.over(environment, record.wheels), console, record.id)
    elif original:
        restored = switching.put_originals_back(environment, console)
        say(f"Put back: {', '.join(restored) or 'nothing, since it had none of these packages'}.", err=True)
    else:
        switching.roll_back(environment, console)
    now = environment.state.wheels
    listing = "".join(f"\n    {Path(wheel.file).name}  {wheel.sha256[:10]}" for wheel in now)
    if as_json:
        print_json({"name": env, "wheels": now})
    else:
        say(f"'{env}' now has:{listing or ' no wheels of ours'}")


@click.command()
@click.argument("wheel", type=click.Path(path_type=Path))
@json_option
def inspect(wheel: Path, as_json: bool) -> None:
    """Show a wheel's gfx targets, needed libraries and debug info."""
    from workbench.wheels.inspection import inspect_wheel

    found = inspect_wheel(wheel)
    if as_json:
        print_json(found)
        return
    say("\n  ".join([f"{found.name} {found.version}", *found.lines()]))


@click.command()
@click.option("--limit", metavar="SIZE", help="How much may stay, as in 50GB. By default the size_limit setting.")
@click.option("--dry-run", is_flag=True, help="Only say what would be removed.")
@json_option
def gc(limit: str | None, dry_run: bool, as_json: bool) -> None:
    """Free space: stored wheels and Bazel's caches, oldest use first."""
    from workbench.runs.cleanup import clean_up, plan_cleanup

    home = Home()
    allowed = parse_size(limit or home.settings.size_limit)
    if dry_run:
        cleanup = plan_cleanup(home, allowed)
    else:
        home.create()
        cleanup = clean_up(home, allowed, lambda item: say(f"Removing {item.label()}", err=as_json))
    if as_json:
        removed = [{"what": item.what, "size": item.size, "last_used": item.last_used} for item in cleanup.remove]
        print_json(
            {"limit": allowed, "size": cleanup.size, "freed": cleanup.freed, "dry_run": dry_run, "remove": removed}
        )
        return
    for item in cleanup.remove if dry_run else []:
        say(f"Would remove {item.label()}")
    say(cleanup.summary())


@click.command()
@run_argument
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@json_option
def export(name: str, folder: Path, as_json: bool) -> None:
    """Write a run's wheels, an index and its recipe, for colleagues."""
    from workbench.runs.export import export_run
    from workbench.runs.folder import find_run

    written = export_run(find_run(Home(), name), folder.expanduser().resolve())
    for warning in written.warnings:
        say(warning, status="warning", err=True)
    print_json(written) if as_json else say(
        f"Wrote {len(written.wheels)} wheels, their index and recipe.toml to {folder}."
    )


COMMANDS = [wheels, envs, switch, inspect, export, gc]
