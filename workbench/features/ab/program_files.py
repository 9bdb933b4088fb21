"""The user's own files that a workload runs. Timings from before and after an edit of one must not be pooled."""

import os
from pathlib import Path

from workbench.base.errors import BadInput
from workbench.base.storage import file_sha256
from workbench.engine.recipe.model import Recipe
from workbench.features.ab.model import Experiment, SideName
from workbench.features.ab.sides import side_recipe

# A command's other files may well be those that it writes.
_SCRIPTS = (".py", ".sh")


def hash_program_files(recipe: Recipe) -> dict[str, str]:
    """Return the hash of each script, module and config that either side names, by its path."""
    paths = {path for side in SideName for path in _named_in(side_recipe(recipe, side))}
    return {path: file_sha256(Path(path)) for path in sorted(paths) if os.path.isfile(path)}


def _named_in(recipe: Recipe) -> list[str]:
    folder = recipe.value("command_dir") or os.getcwd()
    scripts = [word for word in recipe.value("command") if word.endswith(_SCRIPTS)]
    named = [*scripts, recipe.value("hlo"), recipe.value("maxtext_config")]
    return [os.path.normpath(os.path.join(folder, name)) for name in named if name]


def refuse_after_an_edit(experiment: Experiment) -> None:
    for path, earlier in experiment.program_files.items():
        if not os.path.isfile(path) or file_sha256(Path(path)) != earlier:
            fix = f"Start a new A/B. Or undo the edit, and go on with: workbench experiment {experiment.id} resume"
            raise BadInput(f"{path} has changed since the experiment began.", fix)
