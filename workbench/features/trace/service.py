"""Reading the profile that the user named: a file, a folder or a run."""

from pathlib import Path

from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.engine.records.folder import RunFolder, find_run
from workbench.features.trace.files import WHAT_IS_TAKEN, find_profiles
from workbench.features.trace.model import Profile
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
