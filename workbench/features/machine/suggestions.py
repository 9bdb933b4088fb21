"""What this machine has, as values for the form to offer."""

import shutil

from workbench.adapters.host.pythons import own_python
from workbench.adapters.host.rocm import installed_rocms
from workbench.adapters.upstream.gfx import CARDS, FAMILIES, KIND
from workbench.base.settings import Home
from workbench.base.vocabulary import Backend
from workbench.engine.planning.machine import Machine
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.suggestions import Suggestion

_PYTHONS = ("3.11", "3.12", "3.13", "3.14")


def backends(_home: Home, _recipe: Recipe) -> list[Suggestion]:
    return [
        Suggestion(Backend.ROCM, "the AMD GPUs of this machine"),
        Suggestion(Backend.CPU, "the CPU, which says nothing about a GPU"),
        Suggestion(Backend.OFFLINE, "compile for an AMD GPU that is not here, and run nothing"),
    ]


def targets(home: Home, recipe: Recipe) -> list[Suggestion]:
    """Return the targets of this machine first, then the others, and then TheRock's families."""
    here = [gpu.target for gpu in Machine(home, recipe).detection.gpus]
    suggestions = []
    for target in dict.fromkeys([*here, *CARDS, *KIND]):
        count = f"{here.count(target)} here  " if target in here else ""
        suggestions.append(Suggestion(target, count + ", ".join(CARDS.get(target, ()))))
    return suggestions + [Suggestion(name.lower(), " ".join(members)) for name, members in FAMILIES.items()]


def gpus(home: Home, recipe: Recipe) -> list[Suggestion]:
    return [Suggestion(str(gpu.index), f"{gpu.target} {gpu.name}") for gpu in Machine(home, recipe).detection.gpus]


def rocms(_home: Home, _recipe: Recipe) -> list[Suggestion]:
    return [Suggestion(rocm.path, f"ROCm {rocm.version}") for rocm in installed_rocms()]


def pythons(_home: Home, _recipe: Recipe) -> list[Suggestion]:
    own = own_python()
    paths = {version: shutil.which(f"python{version}") or "" for version in _PYTHONS} | {own.version: own.path}
    return [Suggestion(version, path) for version, path in paths.items()]
