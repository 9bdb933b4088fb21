"""Why the sides differ, from their first runs: inputs, kernels and HLO."""

import msgspec

from workbench.base.settings import Home
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record
from workbench.features.ab.model import Experiment, Explanation, Purpose, SideName
from workbench.features.ab.sides import side_recipe
from workbench.features.compare.changes import changed_files_between
from workbench.features.compare.programs import compare_programs
from workbench.features.compare.service import compiled_label, differences_in_inputs


def explain(home: Home, experiment: Experiment, purpose: Purpose) -> Explanation:
    """Compare each side's last run for this purpose."""
    records = {side: RunFolder(home, trial.run).record() for side, trial in experiment.latest(purpose).items()}
    programs = compare_programs(home, *records.values())
    a, b = (_as_asked_for(record, experiment, side) for side, record in records.items())
    # The wheels have rows of their own, and a lone program has a section.
    said_elsewhere = {f"package {wheel.name.package}" for wheel in (*a.wheels, *b.wheels)}
    if programs.hlo and a.compiled and len(a.compiled) == 1:
        said_elsewhere.add(compiled_label(a.compiled[0]))
    differences = [each for each in differences_in_inputs(home, a, b) if each.what not in said_elsewhere]
    return Explanation(differences=differences, files=changed_files_between(home, a, b), programs=programs)


def _as_asked_for(record: Record, experiment: Experiment, side: SideName) -> Record:
    """Return the record without the keys that the experiment added for its own ends."""
    return msgspec.structs.replace(record, recipe=side_recipe(experiment.recipe, side))
