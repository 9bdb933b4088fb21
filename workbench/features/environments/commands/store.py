"""Commands about stored wheels and environments."""

import time
from pathlib import Path

import click

from workbench.base.errors import BadInput
from workbench.base.settings import Home, parse_size
from workbench.base.storage import load_problems
from workbench.base.text import ago, size
from workbench.cli.completion import environment_names
from workbench.cli.output import json_option, print_json, say, warn_of_unreadable
from workbench.cli.reports import print_table


@click.command()
@json_option
def wheels(as_json: bool) -> None:
    import msgspec

    from workbench.adapters.store.wheels import Entry, Store
    from workbench.features.environments.cleanup import wheel_users

    home = Home()
    store, users = Store(home), wheel_users(home)
    entries = store.entries()
    warn_of_unreadable(load_problems(store.path.glob("[!.]*/entry.json"), Entry).values())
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
    from workbench.adapters.envs.environment import EnvState, list_environments

    home = Home()
    states = list_environments(home)
    warn_of_unreadable(load_problems(home.envs.glob("*/env.json"), EnvState).values())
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
    from workbench.adapters.envs.environment import named_environment
    from workbench.base.process import PlainConsole
    from workbench.engine.records.folder import find_run
    from workbench.engine.runs import switch as switching

    if back + original + bool(name) != 1:
        raise BadInput("Say which wheels to switch to.", "Give one of a run, --back and --original.")
    home = Home()
    environment, console = named_environment(home, env), PlainConsole(lambda text: say(text, err=True))
    if name:
        record = find_run(home, name).record()
        if not record.wheels:
            raise BadInput(f"Run {record.id} has no wheels.", "'workbench wheels' shows which runs built some.")
        switching.switch(environment, switching.merge_wheel_sets(environment, record.wheels), console, record.id)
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
    from workbench.adapters.wheels.inspection import inspect_wheel

    found = inspect_wheel(wheel)
    if as_json:
        print_json(found)
        return
    say("\n  ".join([f"{found.name} {found.version}", *found.lines()]))


@click.command()
@click.option("--limit", metavar="SIZE", help="How much may stay, as in 50GB. By default the size_limit setting.")
@click.option(
    "--runs-older-than",
    "days",
    metavar="DAYS",
    help="Also remove such runs, unless they are kept or a study uses them.",
)
@click.option("--dry-run", is_flag=True, help="Only say what would be removed.")
@json_option
def gc(limit: str | None, days: str | None, dry_run: bool, as_json: bool) -> None:
    from workbench.features.environments.cleanup import Item, clean_up, plan_cleanup
    from workbench.features.environments.leftovers import find_leftovers
    from workbench.features.environments.old_runs import days_ago, find_old_runs, remove_old_runs

    def announce(item: Item) -> None:
        say(f"{'Would remove' if dry_run else 'Removing'} {item.label()}", err=as_json)

    home = Home()
    allowed = parse_size(limit or home.settings.size_limit)
    before = None if days is None else days_ago(days)
    if dry_run:
        old = None if before is None else find_old_runs(home, before)
        cleanup = plan_cleanup(home, allowed)
    else:
        home.create()
        old = None if before is None else remove_old_runs(home, before, announce)
        cleanup = clean_up(home, allowed, announce)
    removed = [*(old.remove.values() if old else ()), *cleanup.remove]
    leftovers = find_leftovers(home)
    if as_json:
        print_json(
            {
                "limit": allowed,
                "size": cleanup.size,
                "freed": sum(item.size for item in removed),
                "dry_run": dry_run,
                "remove": [{"what": item.what, "size": item.size, "last_used": item.last_used} for item in removed],
                "runs": {"remove": list(old.remove), "stay": old.stay} if old else None,
                "rest": leftovers,
            }
        )
        return
    if dry_run:
        for item in removed:
            announce(item)
    if old:
        say(old.summary())
    say(cleanup.summary())
    if leftovers:
        say("\nThese go only when you ask:")
        say("\n".join(leftover.describe() for leftover in leftovers))
