"""When an earlier run may stand for a cell."""

from itertools import islice
from pathlib import Path

import msgspec

from workbench.adapters.envs.environment import Environment, Installed, is_for_studies
from workbench.adapters.host.variables import repeatable
from workbench.base.redaction import public_json
from workbench.base.settings import Home
from workbench.base.storage import load
from workbench.base.vocabulary import Outcome, StageName, Status, stages_until
from workbench.engine.features import runs_command, workload_of
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.folder import RunFolder, list_runs
from workbench.engine.records.plan import Plan
from workbench.engine.records.record import Record
from workbench.features.jax_tests.model import JaxTestPlan
from workbench.features.jax_tests.service import unfinished_tests
from workbench.features.wheels.model import WheelsPlan

_RUNS_SEARCHED = 2000


def may_reuse(recipe: Recipe, until: StageName) -> bool:
    """Return whether a matrix of this recipe takes earlier runs at all.

    It does not when its runs read files that no record keeps, since those may have changed: a GPU's description, or
    whatever a command or an option of pytest names.
    """
    if recipe.fresh or recipe.gpu_spec:
        return False
    reads_users_files = runs_command(recipe) or workload_of(recipe).may_use_own_packages(recipe)
    return not (reads_users_files and until == StageName.TEST)


def reusable_runs(home: Home, recipe: Recipe, until: StageName) -> list[Record]:
    """Return the runs that have passed or may yet pass, newest first."""
    if not may_reuse(recipe, until):
        return []
    records = islice(list_runs(home), _RUNS_SEARCHED)
    return [record for record in records if record.is_live or _has_really_passed(record)]


def _has_really_passed(record: Record) -> bool:
    # A run in which every test was skipped once counted as a pass.
    tested_nothing = record.tests is not None and set(record.tests.by_outcome()) <= {Outcome.SKIPPED}
    return record.status == Status.PASSED and not tested_nothing


def stands_for(home: Home, record: Record, plan: Plan) -> bool:
    """Return whether an earlier run did just what `plan` would do, and its result still holds."""
    if record.until != plan.until or _question(record.recipe) != _question(plan.recipe):
        return False
    # A run from before variables were recorded is taken at its word, so that an earlier matrix can go on.
    if record.variables is not None and repeatable(record.variables) != repeatable(plan.variables):
        return False
    folder = RunFolder(home, record.id)
    earlier = load(folder.plan_file, Plan)
    if earlier is None or _inputs(earlier) != _inputs(plan):
        return False
    # Version 0.1.0 passed a run in which a whole file had vanished.
    if not record.is_live and unfinished_tests(folder, earlier):
        return False
    if not all(Path(wheel.file).exists() for wheel in record.wheels):
        return False
    return not _may_have_other_packages(folder, record, earlier)


def _question(recipe: Recipe) -> bytes:
    """Return the recipe without the keys that change no result. The backend stays: offline is no GPU's result."""
    env = "" if is_for_studies(recipe.env) else recipe.env
    return public_json(recipe.replace(env=env, fresh=False))


def _inputs(plan: Plan) -> dict[str, object]:
    """Return what the recipe's words resolved to."""
    tests = plan[JaxTestPlan].tests
    return {
        "trees": {name: (source.commit, source.tree) for name, source in plan.resolved.fetched().items()},
        "wheels": [wheel.key for wheel in plan[WheelsPlan].wheels],
        "rocm": plan.rocm_fingerprint,
        "python": plan.env.base.version,
        "image": plan.env.container.image if plan.env.container else None,
        "targets": plan.targets,
        "others": plan.other_inputs,
        "tests": tests.selection if tests else None,
        "known failures": tests.known_failures if tests else None,
    }


def _may_have_other_packages(folder: RunFolder, record: Record, plan: Plan) -> bool:
    """Return whether the run used an environment of the user's, and a package in it may have changed since."""
    if is_for_studies(plan.env.name) or StageName.INSTALL not in stages_until(plan.until):
        return False
    if not folder.packages.exists():
        # A live run has yet to install, and will find the packages as they are now.
        return not record.is_live
    environment = Environment(folder.home, plan.env)
    # Each run installs its own wheels, and their keys are compared.
    wheels = {wheel.name.package for wheel in (*record.wheels, *environment.state.wheels)}
    names_then = {line.partition("==")[0] for line in folder.packages.read_text().split()} - wheels
    now = {name: package for name, package in environment.packages().items() if name not in wheels}
    if names_then != set(now):
        return True
    # The time also tells a package that was built again under the same version.
    listed_at = folder.packages.stat().st_mtime
    return any(package.info.stat().st_mtime > listed_at or _is_editable(package) for package in now.values())


class _FolderInfo(msgspec.Struct):
    editable: bool = False


class _DirectUrl(msgspec.Struct):
    """The part of PEP 610's `direct_url.json` that says how a folder was installed."""

    dir_info: _FolderInfo = msgspec.field(default_factory=_FolderInfo)


def _is_editable(package: Installed) -> bool:
    """Return whether the package runs from its source folder, where it can change without an install."""
    try:
        origin = msgspec.json.decode((package.info / "direct_url.json").read_bytes(), type=_DirectUrl)
    except (OSError, msgspec.DecodeError):
        return False
    return origin.dir_info.editable
