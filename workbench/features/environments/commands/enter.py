"""Commands that run something on an environment's wheels, and that look into it."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.cli.completion import environment_names, run_names
from workbench.cli.github import github_option
from workbench.cli.output import json_option, print_json, print_table, say
from workbench.cli.recipe_options import F, TakesCommand, field_options, flags_from, recipe_from, until_option
from workbench.engine.recipe.fields import DEBUG_KEYS, keys_only_for
from workbench.features.launch.commands import detach_option, start, watch_option
from workbench.features.tour.commands import need_terminal

if TYPE_CHECKING:
    from workbench.adapters.envs.environment import Environment
    from workbench.base.process import Step
    from workbench.features.environments.interactive import Visit

env_option = click.option(
    "--env",
    "--into",
    "env_name",
    default="",
    metavar="NAME",
    help="An environment's name, or the Python that --into named. By default the one changed last.",
    shell_complete=lambda _context, _option, typed: environment_names(typed),
)


def visit_options(command: F) -> F:
    rebuild = click.option("--rebuild", is_flag=True, help="First build and install the environment's recipe again.")
    keys = ("backend", "gpus", "gfx", "topology", "gpu_spec", "set_env", *DEBUG_KEYS)
    return env_option(rebuild(field_options(keys)(command)))


def _enter(options: dict[str, Any], make_step: Callable[["Visit"], "Step"], *, holds_wheels: bool = True) -> int:
    from workbench.adapters.envs.environment import named_environment
    from workbench.adapters.envs.verify import find_damage
    from workbench.base.process import run_in_foreground
    from workbench.base.storage import locked
    from workbench.features.environments.interactive import Visit

    environment, command = named_environment(Home(), options["env_name"]), list(options.pop("command", ()))
    if options["rebuild"] and (code := _rebuild(environment)):
        return code
    if not _is_whole(environment, quickly=True, restore=False):
        return 1
    with locked(environment.visitors, shared=True) if holds_wheels else nullcontext():
        visit = Visit(environment, flags_from(options))
        step = make_step(visit)
        for warning in visit.warnings(command):
            say(warning, status="warning", err=True)
        code = run_in_foreground(step)
    for damage in find_damage(environment, quickly=True):
        say(f"{damage}. Restore it with: workbench verify --restore", status="warning", err=True)
    if visit.output.exists():
        say(f"Its dumps and traces are in {visit.output}", err=True)
    return code


def _rebuild(environment: "Environment") -> int:
    from contextlib import redirect_stdout

    if environment.state.recipe is None:
        raise BadInput(f"No run has filled '{environment.spec.name}'.", "Leave --rebuild out.")
    with redirect_stdout(sys.stderr):
        return start(environment.state.recipe, "install")


def _is_whole(environment: "Environment", *, quickly: bool, restore: bool, as_json: bool = False) -> bool:
    from workbench.adapters.envs.verify import find_damage
    from workbench.base.process import PlainConsole
    from workbench.engine.runs import switch

    name, found = environment.spec.name, find_damage(environment, quickly=quickly)
    for damage in found:
        say(str(damage), status="error", err=as_json or quickly)
    may_ask = not as_json and sys.stdin.isatty() and sys.stderr.isatty()
    restored = bool(found) and (restore or (may_ask and click.confirm(f"Restore '{name}'?", err=True)))
    if restored:
        switch.restore(environment, PlainConsole(lambda text: say(text, err=True)))
    elif found:
        say(f"Restore the wheels with: workbench verify --env {name} --restore", err=True)
    if as_json:
        print_json({"name": name, "wheels": environment.state.wheels, "problems": found, "restored": restored})
    return restored or not found


@click.command("exec", cls=TakesCommand)
@visit_options
def exec_(**options: Any) -> int:
    """Run a command in an environment, and exit as it does."""
    if not (command := list(options["command"])):
        raise BadInput("There is no command to run.", "Write it after two dashes: workbench exec -- python train.py")
    return _enter(options, lambda visit: visit.command(command))


@click.command()
@visit_options
def shell(**options: Any) -> int:
    """Open a shell in an environment, where pip and uv keep its wheels."""

    def step(visit: "Visit") -> "Step":
        say(f"This shell is in '{visit.environment.spec.name}'. exit leaves it.", err=True)
        return visit.shell()

    return _enter(options, step, holds_wheels=False)


@click.command(cls=TakesCommand)
@visit_options
@click.option("--test", "test_id", default="", metavar="ID", help="A test of the commit that was last tested there.")
def gdb(test_id: str, **options: Any) -> int:
    """Open gdb, or rocgdb, on a test or a command."""
    if bool(command := list(options["command"])) == bool(test_id):
        raise BadInput("Say what to debug.", "Give either --test ID or -- COMMAND.")
    need_terminal("workbench exec --backtrace -- COMMAND")
    say("Set your breakpoints, then type: run", err=True)
    return _enter(options, lambda visit: visit.debugger(command, test_id))


@click.command()
@env_option
@click.option("--restore", is_flag=True, help="Install the wheels again where they were changed.")
@json_option
def verify(env_name: str, restore: bool, as_json: bool) -> int:
    """Check the installed files against the environment's wheels."""
    from workbench.adapters.envs.environment import named_environment

    environment = named_environment(Home(), env_name)
    if not environment.state.wheels:
        raise BadInput(f"'{environment.spec.name}' has no wheels of ours.", "'workbench envs' lists the others.")
    is_whole = _is_whole(environment, quickly=False, restore=restore, as_json=as_json)
    if is_whole and not as_json:
        say(f"'{environment.spec.name}' has exactly its {len(environment.state.wheels)} wheels.", status="ok")
    return 0 if is_whole else 1


@click.command()
@click.argument("words", nargs=-1, metavar="[RECIPE] [KEY=VALUE]...")
@field_options(keys_only_for(""))
@until_option
@detach_option
@watch_option
@github_option
@json_option
def maxtext(
    words: tuple[str, ...], until: str, detach: bool, watch: bool, github: bool, as_json: bool, **options: Any
) -> int:
    """Train briefly with MaxText, on synthetic data.

    Without a recipe or a choice of wheels, it takes the recipe of the environment that was changed last.
    """
    from workbench.adapters.envs.environment import list_environments, named_environment
    from workbench.engine.recipe.reading import override
    from workbench.features.maxtext.upstream import AUTO

    settings, files = [word for word in words if "=" in word], [word for word in words if "=" not in word]
    if len(files) > 1:
        raise BadInput(f"'{files[1]}' is neither the recipe nor KEY=VALUE.", "Name MaxText itself with --maxtext.")
    home, base = Home(), None
    if not files and not any(options[key] for key in ("jax", "xla", "build", "wheel", "prebuilt_version")):
        known = [state.spec.name for state in list_environments(home) if state.wheels]
        if options["into"] or (known and options["env"] in (None, *known)):
            base = named_environment(home, options["into"] or options["env"] or "").state.recipe
            # Those were for that one run.
            base = base and override(base, dict.fromkeys((*DEBUG_KEYS, "maxtext_option"), ""), Path.cwd())
    recipe = recipe_from(options | {"recipe_file": Path(files[0]) if files else None}, base)
    recipe = override(
        recipe, {"maxtext": recipe.maxtext or AUTO, "maxtext_option": [*recipe.maxtext_option, *settings]}, Path.cwd()
    )
    return start(recipe, until, detach=detach, watch=watch, github=github, as_json=as_json)


@click.command()
@click.argument("name", metavar="[RUN]", required=False, shell_complete=run_names)
@click.option("--pid", type=click.IntRange(2), help="A process that is no run's, such as one under exec.")
def stack(name: str | None, pid: int | None) -> None:
    """Print the native stacks of a run that seems to hang."""
    from workbench.adapters.host import debugger
    from workbench.adapters.host.rocm import find_rocm
    from workbench.engine.records.folder import find_run
    from workbench.engine.runs.stacks import ask_for_stacks

    if pid is None:
        say(ask_for_stacks(find_run(Home(), name or "last")))
        return
    if (program := debugger.find_debugger(find_rocm())) is None:
        raise debugger.no_debugger()
    if not (processes := debugger.family_of([pid])):
        raise BadInput(f"There is no process {pid}.", "Find it with ps.")
    say("\n\n".join(debugger.native_stacks(program, process) for process in processes))


@click.command()
@click.argument("names", nargs=-1, required=True, metavar="RUN_OR_DIR [RUN_OR_DIR]", shell_complete=run_names)
@click.option("--module", default="", help="Only the modules whose name holds this.")
@click.option("--pass", "stage", default="", help="Only the dumps whose name holds this.")
@json_option
def hlo(names: tuple[str, ...], module: str, stage: str, as_json: bool) -> None:
    """List or print a run's HLO dumps, or diff two runs' dumps."""
    from workbench.engine.records.folder import find_run
    from workbench.features.hlo.service import choose, diff_dumps, need_dumps

    if len(names) > 2:
        raise BadInput("A diff is of two runs.", "Give one or two.")
    labels = [name if Path(name).is_dir() and not name.isdecimal() else f"Run {name}" for name in names]
    folders = [Path(name) if name in labels else find_run(Home(), name).dumps for name in names]
    modules = [need_dumps(folder, label) for folder, label in zip(folders, labels, strict=True)]
    chosen = [choose(found, module, stage) for found in modules]
    if not any(chosen):
        raise BadInput("No dump has such a name.", f"'workbench hlo {names[0]}' lists them.")
    if len(names) == 2:
        lines = diff_dumps(chosen[0], chosen[1], (labels[0], labels[1]))
        print_json({"diff": lines}) if as_json else say("\n".join(lines) or "They differ in nothing but numbering.")
        return
    dumps = chosen[0] if stage else [dump for name, found in modules[0].items() if module in name for dump in found]
    if as_json:
        print_json([{"module": dump.module, "pass": dump.stage, "file": str(dump.path)} for dump in dumps])
    elif stage:
        say("\n".join(f"// {dump.module} {dump.stage}\n{dump.text()}" for dump in dumps))
    else:
        print_table(("MODULE", "PASS"), [(dump.module, dump.stage) for dump in dumps])


COMMANDS = [exec_, shell, verify, maxtext, gdb, stack, hlo]
