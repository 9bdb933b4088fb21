"""Reading the profile that the user named: a file, a folder or a run."""

from pathlib import Path
from typing import NamedTuple

from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.typed_files import expand_path
from workbench.engine.records.folder import RunFolder, find_run
from workbench.engine.records.record import Record
from workbench.features.trace.files import WHAT_IS_TAKEN, find_profiles
from workbench.features.trace.matching import compare_profiles
from workbench.features.trace.model import Profile, ProfileComparison
from workbench.features.trace.reading import read_profile
from workbench.features.trace.scopes import with_scopes


def names_a_run(name: str) -> bool:
    return name.isdecimal() or (name.lower() == "last" and not Path(name).exists())


def profile_named(home: Home, name: str, *, module: str = "", steps: int | None = None) -> Profile:
    if names_a_run(name):
        run = find_run(home, name)
        return with_scopes(read_profile(_place_of_profile(run), module=module, steps=steps), run.dumps)
    if not name or not Path(name).exists():
        raise BadInput(f"There is no file or run '{name}'.", WHAT_IS_TAKEN)
    return read_profile(Path(name), module=module, steps=steps)


class Against(NamedTuple):
    """The profile that another is held against. This one is A, and the other is B."""

    label: str
    profile: Profile
    comparison: ProfileComparison


def read_against(home: Home, name: str, profile: Profile) -> Against:
    is_run = names_a_run(name)
    other = profile_named(home, name if is_run else expand_path(name, Path.cwd()))
    return Against(f"run {name}" if is_run else Path(name).name, other, compare_profiles(other, profile))


def read_runs(home: Home, runs: set[int]) -> tuple[Record, Profile, Against | None]:
    """Return what the page of kernels shows of one run, or of the later of two against the earlier."""
    *earlier, later = sorted(runs)
    profile = profile_named(home, str(later))
    against = read_against(home, str(earlier[0]), profile) if earlier else None
    return RunFolder(home, later).record(), profile, against


def _place_of_profile(run: RunFolder) -> Path:
    # A program that starts the profiler by itself, as MaxText can, may write anywhere in its run's folder.
    for place in (run.trace, run.path):
        if find_profiles(place).files:
            return place
    record = run.record()
    if not record.recipe.profile:
        fix = "Run it with --profile. In the app, that is Profile, under Debugging on Recipe (2)."
    elif record.is_live:
        fix = "A profile is written as its program ends, so wait for that."
    else:
        fix = "A profile is written as its program ends. This one compiled nothing with JAX, or was killed."
    raise BadInput(f"Run {run.id} has no profile.", fix)
