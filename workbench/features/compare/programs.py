"""What two runs compiled and where their time went, from the dumps and the profiles that they kept."""

from pathlib import Path

from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record
from workbench.features.compare.model import Programs
from workbench.features.hlo.comparing import compare_dumps
from workbench.features.trace.matching import compare_profiles
from workbench.features.trace.model import Profile
from workbench.features.trace.reading import read_profile
from workbench.features.trace.scopes import with_scopes


def compare_programs(home: Home, before: Record, after: Record) -> Programs:
    """A part is there if both runs were asked to keep it. A note says why one can't be read."""
    programs = Programs()
    old, new = (RunFolder(home, record.id) for record in (before, after))
    if before.recipe.profile and after.recipe.profile:
        try:
            programs.profile = compare_profiles(_profile_of(old), _profile_of(new))
        except BadInput as error:
            programs.notes.append(f"No kernels are compared. {error.message}")
    if before.recipe.dumps_hlo and after.recipe.dumps_hlo:
        try:
            programs.hlo = compare_dumps(_kept(old.dumps, old, "dump"), _kept(new.dumps, new, "dump"))
        except BadInput as error:
            programs.notes.append(f"No HLO dumps are compared. {error.message}")
    return programs


def _profile_of(folder: RunFolder) -> Profile:
    return with_scopes(read_profile(_kept(folder.trace, folder, "profile")), folder.dumps)


def _kept(path: Path, folder: RunFolder, noun: str) -> Path:
    if not path.exists():
        raise BadInput(f"Run {folder.id} left no {noun}.")
    return path
