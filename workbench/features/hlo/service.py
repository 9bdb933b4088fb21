"""Finding the dumps that the user named, and choosing among them."""

from pathlib import Path

from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.engine.records.folder import find_run
from workbench.features.hlo.listing import dump_of_file, list_dumps
from workbench.features.hlo.model import AS_GIVEN, AS_OPTIMISED, Dump, DumpSet, Modules

_WHAT_IS_TAKEN = "Give a run that had --dump-hlo, a folder that --xla_dump_to filled, or one text file of it."


def find_dumps(home: Home, name: str) -> DumpSet:
    """Return the dumps in the file or the folder, or else of the run, that the user named."""
    path = Path(name)
    if path.is_file() and not name.isdecimal():
        return _one_file(path)
    if path.is_dir() and not name.isdecimal():
        dumps = DumpSet(name, path, list_dumps(path))
        fix = _WHAT_IS_TAKEN
    elif "/" in name or "." in name:
        raise BadInput(f"There is no file or folder '{name}'.", _WHAT_IS_TAKEN)
    else:
        run = find_run(home, name)
        dumps = DumpSet(f"Run {run.id}", run.dumps, list_dumps(run.dumps))
        fix = "Run it with --dump-hlo."
    if not dumps.modules:
        raise BadInput(f"{dumps.label} has no HLO dumps.", fix)
    return dumps


def _one_file(path: Path) -> DumpSet:
    with path.open("rb") as file:
        start = file.read(10_000)
    if not start.strip():
        raise BadInput(f"{path} is empty.", _WHAT_IS_TAKEN)
    if b"\0" in start or path.suffix == ".pb":
        raise BadInput(f"{path} is not text.", "Dump with --xla_dump_hlo_as_text.")
    dump = dump_of_file(path)
    return DumpSet(str(path), path, {dump.module: [dump]}, is_one_file=True)


def modules_like(modules: Modules, text: str) -> Modules:
    """Return the module of this very name, or else those whose names hold `text`."""
    if text in modules:
        return {text: modules[text]}
    return {name: dumps for name, dumps in modules.items() if text in name}


def select_stages(dumps: list[Dump], stage: str) -> list[Dump]:
    """Return one module's dumps of that stage. An exact name wins over names that only hold it.

    With no stage, return the program as given and as optimised.
    """
    if not stage:
        return [dump for dump in dumps if dump.stage in (AS_GIVEN, AS_OPTIMISED)]
    exact = [dump for dump in dumps if dump.stage == stage]
    return exact or [dump for dump in dumps if stage in dump.stage]
