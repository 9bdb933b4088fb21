"""A compilation database for clangd, from the commands that Bazel has for XLA's own workspace."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from workbench.adapters.bazel.slot import Slot
from workbench.adapters.host.tools import fetch_tools
from workbench.adapters.sources.remotes import ProgressCallback
from workbench.adapters.sources.repository import Repository
from workbench.adapters.sources.spec import parse_source
from workbench.adapters.sources.vault import Vault
from workbench.base.errors import BadInput, NotReady, WorkbenchError
from workbench.base.process import PlainConsole, capture
from workbench.base.settings import Home
from workbench.base.storage import try_lock, write_atomically
from workbench.base.typed_files import is_path
from workbench.base.vocabulary import StageName
from workbench.engine.planning.checks.overruling import refuse_unless_ready
from workbench.engine.planning.planner import make_plan
from workbench.engine.recipe.keys import KEYS
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.plan import Plan
from workbench.features.nodes.options import NodeOptions
from workbench.features.slurm.options import SlurmOptions
from workbench.features.wheels.build_stage import link_programs
from workbench.features.wheels.model import WheelsPlan
from workbench.features.xla_tests.model import WorkspacePlan
from workbench.features.xla_tests.upstream import Upstream
from workbench.features.xla_tests.workspace.stages import Starts

DATABASE = "compile_commands.json"
_EVERYTHING = "//xla/..."
# The start of a path that is Bazel's own, by itself or as the value of an option.
_BAZELS_PATH = re.compile(r"^(-I|-isystem|-iquote|-idirafter|-B|-[\w-]+=|)(bazel-out|external)(?=/)")
# Only gcc knows these, and clangd reports each as an error.
_NOT_FOR_CLANG = ("-fno-canonical-system-headers",)


class Database(msgspec.Struct):
    file: str
    entries: int
    warnings: list[str]


class _Action(msgspec.Struct):
    arguments: list[str] = []


class _Actions(msgspec.Struct):
    actions: list[_Action] = []


def write_database(home: Home, recipe: Recipe, progress: ProgressCallback) -> Database:
    """Write the database into the checkout that the recipe's XLA names. No other file there changes."""
    checkout = _checkout_of(recipe)
    choices = [name for name, key in KEYS.items() if key.selects_workload or key.owner in (SlurmOptions, NodeOptions)]
    # Which tests are named changes none of Bazel's options, and those of one package are quick to list.
    recipe = recipe.without(*choices, "keyword").replace(xla=str(checkout), test=["//xla:all"])
    plan = make_plan(home, recipe, StageName.BUILD, progress)
    refuse_unless_ready(plan)
    if plan.is_provisional or plan.rocm_to_set_up:
        raise NotReady("This recipe's image or ROCm is not set up yet.", "Run one of XLA's tests with it first.")
    section = plan[WheelsPlan]
    build = section.builds[0]
    warnings = []
    if not os.path.isdir(build.output_base):
        warnings.append("Nothing is built with these options yet, so generated headers are missing until a test runs.")
    fetch_tools(home, plan.downloads, PlainConsole(progress))
    with _leased(Slot(section.slot)):
        progress("Asking Bazel for the commands…")
        actions = _compile_actions(home, plan, warnings)
    root = _execution_root(Path(build.output_base))
    entries = _entries(actions, checkout, root)
    if not entries:
        raise WorkbenchError(f"Bazel has no command that compiles a file of {_EVERYTHING}.", "Check --xla.")
    write_atomically(checkout / DATABASE, msgspec.json.encode(entries))
    if Repository(checkout).ask("check-ignore", DATABASE) is None:
        warnings.append(f"This checkout does not ignore {DATABASE}, as upstream does. Add it to .git/info/exclude.")
    return Database(str(checkout / DATABASE), len(entries), warnings)


def _checkout_of(recipe: Recipe) -> Path:
    repo = parse_source(recipe.xla).repo
    top = Repository(Path(repo)).work_tree if is_path(repo) and os.path.isdir(repo) else None
    if top is None:
        raise BadInput("clangd needs a checkout of XLA to write into.", "Give its path: --xla ~/xla")
    return top


@contextmanager
def _leased(slot: Slot) -> Iterator[None]:
    if (lease := try_lock(slot.lock)) is None:
        holder = slot.lock.read_text().strip() or "another command"
        raise NotReady(f"XLA's build folder is in use by {holder}.", "Wait for it, or cancel it.")
    try:
        yield
    finally:
        os.close(lease)


def _compile_actions(home: Home, plan: Plan, warnings: list[str]) -> list[_Action]:
    section, vault = plan[WheelsPlan], Vault(home)
    ((folder, source),) = section.builds[0].checkouts.items()
    Starts(plan).forget_others()
    Slot(section.slot).stop_abandoned_build()
    link_programs(section)
    vault.keep(source, "refs/clangd")
    vault.check_out(source, Path(folder))
    # aquery has no filter for tags, and analysing a target for another vendor's GPUs fails.
    tags = "|".join(tag for tag in Upstream(vault.tree(source)).excluded_tags if tag.endswith("-only"))
    query = f'mnemonic(CppCompile, {_EVERYTHING} except attr(tags, "{tags}", {_EVERYTHING}))'
    options = ["--output=jsonproto", "--noinclude_artifacts", "--keep_going", "--curses=no", "--color=no"]
    step = plan[WorkspacePlan].workspace.call("aquery", options, [query])
    done = capture(step.command(), cwd=Path(step.cwd), env=step.environment())
    errors = re.findall(r"(?m)^ERROR: (.*)", done.stderr.decode(errors="replace"))
    try:
        actions = msgspec.json.decode(done.stdout, type=_Actions).actions
    except msgspec.DecodeError:
        actions = []
    if done.returncode and not actions:
        reason = errors[0] if errors else done.stderr.decode(errors="replace").strip()[-400:]
        raise WorkbenchError(f"Bazel could not list the commands: {reason}", "Mend that, and try again.")
    if done.returncode and errors:
        warnings.append(f"Some targets are left out, since Bazel can't analyse them: {errors[0]}")
    return actions


def _execution_root(output_base: Path) -> Path:
    """Its name is the workspace's, or _main under Bzlmod."""
    roots = sorted(output_base.glob("execroot/*/bazel-out"))
    return roots[0].parent if roots else output_base / "execroot/xla"


def _entries(actions: list[_Action], checkout: Path, root: Path) -> list[dict[str, object]]:
    """Return one entry for each file. A relative path then leads into the checkout, and Bazel's own are absolute."""
    # The execution root links only to the repositories that the last build used.
    places = {"bazel-out": root / "bazel-out", "external": root.parent.parent / "external"}
    entries: dict[str, dict[str, object]] = {}
    for action in actions:
        words = [word for word in action.arguments if word not in _NOT_FOR_CLANG]
        words = [_BAZELS_PATH.sub(lambda found: f"{found[1]}{places[found[2]]}", word) for word in words]
        if "-c" in words[:-1]:
            file = str(checkout / words[words.index("-c") + 1])
            entries.setdefault(file, {"directory": str(checkout), "file": file, "arguments": words})
    return list(entries.values())
