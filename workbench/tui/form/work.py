"""The form's "Do" field: which workload a run has, or the stage at which it stops."""

from pathlib import Path

from workbench.base.vocabulary import StageName
from workbench.engine.features import WorkloadSpec, all_workloads, selected_workloads
from workbench.engine.recipe.keys import KEYS
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.reading import override
from workbench.engine.records.labels import ONLY_UNTIL
from workbench.tui.dialogs import Choice

# Its name among those of the recipe's keys.
WORK = "until"
WORK_LABEL = "Do"
WORK_HELP = "What the run does last. It can also stop after any earlier stage."


def _label_of(workload: WorkloadSpec) -> str:
    return f"Run {workload.title}"


def describe_work(recipe: Recipe, until: StageName) -> str:
    return _label_of(selected_workloads(recipe)[0]) if until == StageName.TEST else ONLY_UNTIL[until]


def work_choices() -> list[Choice]:
    """A choice's value is a workload's name or a stage's."""
    workloads = [Choice(workload.name, _label_of(workload)) for workload in all_workloads()]
    return workloads + [Choice(stage, ONLY_UNTIL[stage]) for stage in reversed(ONLY_UNTIL)]


def with_workload(recipe: Recipe, workload: WorkloadSpec) -> Recipe | None:
    """Return the recipe with this workload, or None if the user has to give its first key a value."""
    key = KEYS[workload.form_fields[0]]
    if workload in selected_workloads(recipe) or workload.is_selected is None:
        others = {name for other in all_workloads() for name in other.form_fields} - set(workload.form_fields)
        recipe = recipe.without(*others)
        if selected_workloads(recipe) == [workload]:
            return recipe
        # Two workloads share these keys, and their values select the other one.
        return recipe.without(*(name for name in workload.form_fields if KEYS[name].selects_workload))
    if not workload.usual_value:
        return None
    return override(recipe, {key.name: recipe.value(key.name) or workload.usual_value, **workload.also_sets}, Path())
